"""The API's side of Dask: a client of the given scheduler, or of one that it starts itself."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import CancelledError as LostFutureError
from contextlib import AsyncExitStack, suppress
from time import monotonic
from typing import Any, NoReturn, Self
from uuid import uuid4

from distributed import Client, KilledWorker

from service.core.background import in_background
from service.core.errors import BusyError, NearkinError
from service.core.messages import Reply
from service.core.settings import Settings
from service.execution.dask import network, worker
from service.execution.pool import DEFAULT_WORKERS, Pool, Running
from service.execution.processes import killed_repeatedly
from service.execution.protocol import Compute, Order

logger = logging.getLogger(__name__)

_ANSWER_SECONDS, _LOST_SECONDS = 3, 20
_SILENT_SECONDS = 3
"""Work that has not been reported for this long went down with its worker."""
_PREEMPT_TOPIC = "nearkin-preempt"


class DaskPool(Pool):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings, self._stack = settings, AsyncExitStack()
        self._client: Client | None = None
        self._connected, self._workers = asyncio.Event(), 0
        self._reports: dict[str, tuple[float, Running]] = {}
        self.queue.resize(0)

    async def __aenter__(self) -> Self:
        """Returns before the workers are up."""
        network.configure()
        enter, settings = self._stack.enter_async_context, self._settings
        self._stack.callback(self._processes.close)
        if settings.scheduler:
            link = network.Link.remote(settings)
        else:
            link = network.Link((await enter(network.Scheduler(protocol="inproc"))).address)
            count = settings.workers or DEFAULT_WORKERS
            workers = [worker.keep_joined(link, self._processes) for _ in range(count)]
            await enter(in_background(*workers))
        await enter(in_background(self._stay_connected(link)))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def _stay_connected(self, link: network.Link) -> NoReturn:
        while True:
            try:
                async with link.client() as client:
                    client.subscribe_topic(worker.REPORT_TOPIC, self._on_report)
                    client.subscribe_topic(_PREEMPT_TOPIC, self._on_preempt)
                    self._client, comm = client, client.scheduler_comm
                    # Dask's own reconnection gives up after a while, so start afresh instead.
                    while client.scheduler_comm is comm and client.status == "running":
                        self._workers = len(
                            await asyncio.wait_for(client.nthreads(), _LOST_SECONDS)
                        )
                        self.queue.resize(self._workers)
                        self._connected.set()
                        await asyncio.sleep(0.5 if self._workers else 0.05)
            except Exception as error:
                logger.warning("not connected to the scheduler: %s", error)
            finally:
                self._connected.clear()
            await asyncio.sleep(1)

    async def _on_report(self, event: tuple[float, Any]) -> None:
        ticket, owner, progress = event[1]
        if progress is None:
            self._reports.pop(ticket, None)
        else:
            self._reports[ticket] = monotonic(), Running(owner, progress)

    async def _on_preempt(self, event: tuple[float, Any]) -> None:
        await super().preempt(event[1])

    async def run(self, order: Order) -> Reply | None:
        await self.check_reachable()
        assert self._client is not None
        # This orders the work of different replicas as each one's own queue would.
        held = sum(work.owner == order.owner for work in self.running().values())
        # A key of its own for each attempt, or Dask would resume one that is being stopped.
        key = f"request-{uuid4().hex}"
        future = self._client.submit(
            worker.run,
            key,
            Compute(order),
            key=key,
            priority=-2 * held - order.durable,
            fifo_timeout="0ms",
        )
        try:
            outcome: Reply | NearkinError | None = await future
        except KilledWorker:
            raise killed_repeatedly() from None
        except (LostFutureError, OSError) as error:
            raise _unreachable() from error
        finally:
            future.release()
        if isinstance(outcome, NearkinError):
            raise outcome
        return outcome

    def running(self) -> Mapping[str, Running]:
        since = monotonic() - _SILENT_SECONDS
        self._reports = {key: report for key, report in self._reports.items() if report[0] > since}
        return {ticket: work for ticket, (_, work) in self._reports.items()}

    async def preempt(self, ticket: str) -> None:
        """Whichever replica sent the work hears this, and withdraws it."""
        if self._client is not None and self._connected.is_set():
            with suppress(OSError, RuntimeError):
                await self._client.log_event(_PREEMPT_TOPIC, ticket)

    async def check_reachable(self) -> None:
        if not self._connected.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._connected.wait(), _ANSWER_SECONDS)
        if self._client is None or self._client.status != "running":
            raise _unreachable()

    def readiness(self) -> dict[str, bool]:
        is_connected = self._connected.is_set()
        return {"scheduler": is_connected, "workers": is_connected and self._workers > 0}


def _unreachable() -> BusyError:
    return BusyError("The scheduler can't be reached. Try again shortly.")
