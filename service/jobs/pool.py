"""The API's side of Dask: a client of the given scheduler, or of one that it starts itself."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from concurrent.futures import CancelledError as LostFutureError
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, NoReturn, Self
from uuid import uuid4

from distributed import Client, KilledWorker

from service.core.context import CORES
from service.core.errors import BusyError, NearkinError
from service.core.messages import Reply
from service.core.settings import Settings
from service.jobs import network, task
from service.jobs.background import in_background
from service.jobs.node import keep_worker
from service.jobs.order import INLINE_BYTES, Order, killed_its_workers, out_of_time
from service.jobs.scheduler import Scheduler
from service.storage.secret import cluster_secret
from service.storage.spool import Spool

logger = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_ANSWER_SECONDS = 3
_UNREACHABLE = "The scheduler can't be reached. Try again shortly."


class DaskPool:
    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings, self._spool = settings, spool
        self._shared = settings.storage, settings.limits, settings.scheduler is not None
        self._client: Client | None = None
        self._connected = asyncio.Event()
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        """Returns before the workers are up, so that small requests are answered meanwhile."""
        network.configure()
        enter, settings = self._stack.enter_async_context, self._settings
        secret: Callable[[], str]
        if settings.scheduler:
            address = network.tls_address(settings.scheduler)
            secret = partial(cluster_secret, settings)
        else:
            secret = partial(str, secrets.token_hex(32))
            own = await enter(
                Scheduler(host=_LOOPBACK, port=0, security=network.security(secret()))
            )
            address = own.address
            count = settings.workers or min(max(CORES, 2), 8)
            await enter(
                in_background(*(keep_worker(address, secret, _LOOPBACK) for _ in range(count)))
            )
        await enter(in_background(self._stay_connected(address, secret)))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def _stay_connected(self, address: str, secret: Callable[[], str]) -> NoReturn:
        while True:
            try:
                security = network.security(await asyncio.to_thread(secret))
                client = Client(address, security=security, asynchronous=True, set_as_default=False)
                async with AsyncExitStack() as stack:
                    # Before it connects, so that it is closed if that fails or is cancelled.
                    await stack.push_async_exit(client)
                    self._client, link = client, client.scheduler_comm
                    self._connected.set()
                    # Dask's own reconnection gives up after a while, so start afresh instead.
                    while client.scheduler_comm is link and client.status == "running":
                        await asyncio.sleep(0.5)
            except Exception as error:
                logger.warning("not connected to the scheduler: %s", error)
                await asyncio.sleep(1)
            finally:
                self._connected.clear()

    async def run(self, order: Order) -> Reply | None:
        """None means that a job's reply is in the spool. Cancelling the caller stops the work."""
        ticket, submission = order.ticket, order.submission
        if order.durable:
            return await self._compute(replace(order, submission=None))
        spooled = submission is not None and submission.size > INLINE_BYTES
        try:
            if submission and spooled:
                await asyncio.to_thread(self._spool.put_request, ticket, submission, durable=False)
                order = replace(order, submission=None)
            if reply := await self._compute(order):
                return reply
            spooled = True
            return await asyncio.to_thread(self._spool.reply, ticket)
        finally:
            if spooled:
                with suppress(BusyError):
                    await asyncio.to_thread(self._spool.drop, ticket)

    async def _compute(self, order: Order) -> Reply | None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._connected.wait(), _ANSWER_SECONDS)
        # A key of its own for each attempt, or Dask would resume one that is being stopped.
        future = self._live_client().submit(
            task.run_order,
            order,
            *self._shared,
            key=f"request-{uuid4().hex}",
            priority=0 if order.durable else 1,
            fifo_timeout="0ms",
        )
        answer, limit = asyncio.ensure_future(future), asyncio.create_task(self._time(order))
        try:
            await asyncio.wait((answer, limit), return_when=asyncio.FIRST_COMPLETED)
            outcome: Reply | NearkinError | None = (answer if answer.done() else limit).result()
        except KilledWorker:
            raise killed_its_workers() from None
        except (LostFutureError, OSError) as error:
            raise BusyError(_UNREACHABLE) from error
        finally:
            answer.cancel()
            limit.cancel()
            future.release()
        if isinstance(outcome, NearkinError):
            raise outcome
        return outcome

    async def _time(self, order: Order) -> NearkinError:
        """Return once the order has waited for a worker, or has computed, for too long."""
        limit, wait = self._settings.time_limit_seconds, self._settings.max_wait_seconds
        queued, elapsed, started = monotonic(), 0.0, False
        while elapsed < limit:
            await asyncio.sleep(min(limit - elapsed, wait))
            with suppress(BusyError):
                runs = await self._ask("nearkin_runs", tickets=[order.ticket])
                _, elapsed = runs.get(order.ticket, (0.0, 0.0))
                started |= bool(runs)
            if not (started or order.durable) and monotonic() - queued >= wait:
                return BusyError(
                    f"No worker was free for {wait:g} s. Try again, or send "
                    "`Prefer: respond-async` to wait as a job."
                )
        return out_of_time(limit)

    async def progress(self, tickets: list[str]) -> dict[str, float]:
        """That of the tickets which some worker is computing, whichever replica sent them."""
        with suppress(BusyError):
            runs = await self._ask("nearkin_runs", tickets=tickets)
            return {ticket: progress for ticket, (progress, _) in runs.items()}
        return {}

    async def is_full(self) -> bool:
        with suppress(BusyError):
            return not (await self._ask("nearkin_capacity"))["free"]
        return True

    async def readiness(self) -> dict[str, bool]:
        with suppress(BusyError):
            workers = (await self._ask("nearkin_capacity"))["workers"]
            return {"scheduler": True, "workers": workers > 0}
        return {"scheduler": False, "workers": False}

    def _live_client(self) -> Client:
        if self._client is None or self._client.status != "running":
            raise BusyError(_UNREACHABLE)
        return self._client

    async def _ask(self, question: str, **details: Any) -> Any:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await getattr(self._live_client().scheduler, question)(**details)
        except (OSError, RuntimeError) as error:
            raise BusyError(_UNREACHABLE) from error
