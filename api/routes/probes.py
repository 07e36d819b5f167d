"""What an orchestrator and a monitor ask."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.exposition import choose_encoder

from schemas.base import Schema
from service.core.errors import BusyError, NearkinError

router = APIRouter(tags=["service"])

_COUNT_SECONDS = 4


class Health(Schema):
    status: Literal["ok"]


class Readiness(Health):
    checks: dict[str, bool]
    """The parts that were checked."""


@router.get("/healthz", summary="Whether the process is alive")
async def health() -> Health:
    return Health(status="ok")


@router.get("/readyz", summary="Whether it can take work", responses={503: {}})
async def readiness(request: Request) -> Readiness:
    checks: dict[str, bool] = await request.app.state.runtime.readiness()
    if failing := [part for part, works in checks.items() if not works]:
        raise BusyError(f"Not ready: {', '.join(failing)}.")
    return Readiness(status="ok", checks=checks)


@router.get("/metrics", summary="Figures for Prometheus", response_class=PlainTextResponse)
async def prometheus(request: Request) -> Response:
    state, current = request.app.state, CollectorRegistry()
    jobs = Gauge("nearkin_jobs", "Unfinished jobs, of all replicas", ["status"], registry=current)
    # The other figures matter most when the database is down.
    with suppress(NearkinError, TimeoutError):
        counts = await asyncio.wait_for(state.runtime.jobs.counts(), _COUNT_SECONDS)
        for status, count in counts.items():
            jobs.labels(status).set(count)
    current.register(state.registry)
    encode, media_type = choose_encoder(", ".join(request.headers.getlist("accept")))
    return Response(await asyncio.to_thread(encode, current), media_type=media_type)
