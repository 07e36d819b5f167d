"""A Dask worker: one slot, whose task it hands to a compute process and reports on.

Failures are returned, not raised: Dask would log their text, which may quote a table.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

import distributed
from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm.addressing import get_address_host

from service.core.background import in_background
from service.core.errors import BusyError, NearkinError
from service.execution.dask import network
from service.execution.processes import Processes, Run, killed_repeatedly
from service.execution.protocol import Compute, Offer, Order, Part

logger = logging.getLogger(__name__)

REPORT_TOPIC = "nearkin-progress"
"""Its events are (ticket, owner, progress), with None for the progress once the work has ended."""

_REPORT_SECONDS = 0.2
# Below every request: the worker that owns the parts gets through them without help.
_PART_PRIORITY = -(10**6)
_LOST = "The worker lost its scheduler. Try again shortly."


async def keep_joined(link: network.Link, processes: Processes) -> NoReturn:
    """Keep one worker joined to the scheduler, through restarts of either."""
    while True:
        try:
            # So that a worker that has joined is one that can answer.
            await processes.warm_up()
            async with (
                link.client() as client,
                link.worker(_Supervisor(processes, client, link.is_remote)) as worker,
            ):
                await worker.finished()
        except Exception as error:
            logger.warning("no worker has joined the scheduler: %s", error.__cause__ or error)
            await asyncio.sleep(1)


async def run(key: str, task: Compute) -> object:
    return await _supervisor().run(key, task)


async def _run_part(key: str, index: int, order: Order, work: bytes) -> object:
    return await _supervisor().run(key, Part(order, work, index))


def _supervisor() -> "_Supervisor":
    supervisor = get_worker().plugins[_Supervisor.name]
    assert isinstance(supervisor, _Supervisor)
    return supervisor


class _Supervisor(WorkerPlugin):
    name = "nearkin"

    def __init__(self, processes: Processes, client: Client, is_remote: bool) -> None:
        self._processes, self._client, self._is_remote = processes, client, is_remote
        self._running: dict[str, asyncio.Task[Any]] = {}

    def setup(self, worker: distributed.Worker) -> None:
        self._worker = worker

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Left to itself, Dask lets a task that nobody wants run to its end."""
        if finish == "released" and key in self._running:
            self._running[key].cancel()

    async def run(self, key: str, task: Compute | Part) -> object:
        if self._worker.state.tasks[key].state == "cancelled":  # Just before it began.
            return None
        work = self._running[key] = asyncio.create_task(self._compute(task))
        try:
            await asyncio.wait([work])
            return None if work.cancelled() else work.result()
        except NearkinError as error:
            return type(error)(*error.args)
        finally:
            self._running.pop(key).cancel()

    async def _compute(self, task: Compute | Part) -> object:
        order = task.order
        run = Run.within(order.limits)
        run.share_out = partial(self._share_out, replace(order, submission=None))

        def publish(progress: float | None) -> None:
            if isinstance(task, Compute):
                self._worker.log_event(REPORT_TOPIC, (order.ticket, order.owner, progress))

        async def look_around() -> None:
            # On one machine, threads share a request's work better than workers do.
            if self._is_remote:
                with suppress(BusyError):
                    tasks = await self._tasks_by_worker()
                    run.neighbours = sum(bool(tasks[each]) for each in tasks if self._is_near(each))
                    run.workers = len(tasks) if isinstance(task, Compute) else 1

        async def keep_reporting() -> NoReturn:
            while True:
                await asyncio.sleep(_REPORT_SECONDS)
                publish(run.progress)
                await look_around()

        publish(0)
        try:
            await look_around()
            async with in_background(keep_reporting()):
                return await self._processes.run(task, run)
        finally:
            publish(None)

    async def _share_out(
        self, order: Order, offer: Offer, do_here: Callable[[int], Awaitable[None]]
    ) -> dict[int, bytes]:
        """Offer the parts to the other workers, and take back any that none has started.

        This worker thus waits only for parts that are running, so requests can't deadlock.
        """
        name, indices = uuid4().hex, range(1, offer.parts)
        keys, answers = [f"part-{name}-{index}" for index in indices], {}
        futures = []
        try:
            [work] = futures = await self._client.scatter(
                [offer.work], workers=[self._worker.address], hash=False
            )
            parts = self._client.map(
                _run_part, keys, indices, key=keys, priority=_PART_PRIORITY, order=order, work=work
            )
            futures += parts
            waiting = dict(zip(indices, parts, strict=True))
            await do_here(0)
            while waiting:
                started = {key for keys in (await self._tasks_by_worker()).values() for key in keys}
                for index in [index for index, part in waiting.items() if part.done()]:
                    answers[index] = await waiting.pop(index)
                    if isinstance(answers[index], NearkinError):
                        raise answers[index]
                if untaken := [index for index, part in waiting.items() if part.key not in started]:
                    waiting.pop(untaken[-1]).release()
                    await do_here(untaken[-1])
                elif waiting:
                    await asyncio.sleep(0.01)
        except KilledWorker:
            raise killed_repeatedly() from None
        except (OSError, distributed.client.FutureCancelledError) as error:
            raise BusyError(_LOST) from error
        finally:
            for future in futures:
                future.release()
        return answers

    def _is_near(self, address: str) -> bool:
        here = self._worker.address
        return address != here and get_address_host(address) == get_address_host(here)

    async def _tasks_by_worker(self) -> dict[str, Sequence[str]]:
        try:
            return dict(await self._client.processing())
        except (OSError, RuntimeError) as error:
            raise BusyError(_LOST) from error
