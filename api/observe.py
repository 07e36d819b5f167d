"""What is recorded about each request: an id, a log line and Prometheus figures.

Both name the route's template, never the path or the query, which hold ids and option values.
"""

import logging
import re
import secrets
from asyncio import CancelledError
from http import HTTPMethod
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api import logs
from api.problems import problem

logger = logging.getLogger(__name__)

_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_SECONDS = (0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)
_POLLED = ("/healthz", "/readyz", "/metrics")
_CLIENT_LEFT = 499


class Observe:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        ProcessCollector(registry=registry)
        self.active = Gauge("nearkin_requests_active", "Requests in progress", registry=registry)
        self.answered = Counter(
            "nearkin_requests", "Requests ended", ["method", "route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "nearkin_request_seconds", "Time taken", ["route"], buckets=_SECONDS, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _USABLE_ID.fullmatch(offered) else secrets.token_hex(8)
        started, status = perf_counter(), _CLIENT_LEFT

        async def send_stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        token = logs.request_id.set(request_id)
        self.active.inc()
        try:
            await self.app(scope, receive, send_stamped)
        except ClientDisconnect:
            pass
        except CancelledError:
            # Uvicorn cancels what is still running when its time to shut down is up.
            if status == _CLIENT_LEFT:
                await problem(503, "The server is shutting down.")(scope, receive, send_stamped)
            raise
        except Exception:
            logger.exception("unexpected error")
            if status == _CLIENT_LEFT:
                detail = f"This is a fault in Nearkin. Its log has it under request {request_id}."
                await problem(500, detail)(scope, receive, send_stamped)
        finally:
            self.active.dec()
            self._record(scope, status, perf_counter() - started)
            logs.request_id.reset(token)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self.answered.labels(method, route, status).inc()
        self.seconds.labels(route).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1e3, 1)}
        level = logging.DEBUG if route in _POLLED and status == 200 else logging.INFO
        logger.log(level, "request", extra={"fields": fields})
