"""Dask's scheduler, extended to know what each worker is computing and to stop it."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import distributed
from distributed.scheduler import TaskState

from service.jobs.network import WithoutWebPort

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 0.9
"""How long unwanted work has to reach a checkpoint, before its process is killed."""


@dataclass
class _Run:
    key: str
    ticket: str | None
    """None for a part of another worker's request."""
    started: float = field(default_factory=monotonic)
    progress: float = 0.0
    over: bool = False


class Scheduler(WithoutWebPort, distributed.Scheduler):
    def __init__(self, **options: Any) -> None:
        super().__init__(dashboard=False, **options)
        self._runs: dict[str, _Run] = {}
        """The latest run of each worker, by its address."""
        self.handlers |= {
            "nearkin_report": self._report,
            "nearkin_runs": self._describe_runs,
            "nearkin_capacity": self._capacity,
            "nearkin_claim": self._claim,
            "nearkin_excuse": self._excuse,
        }

    def is_rootish(self, ts: TaskState) -> bool:
        """Dask holds only such tasks back until a worker is free."""
        return True

    async def remove_worker(self, address: str, *, expected: bool = False, **options: Any) -> Any:
        """Dask blames a worker's death on the task sent to it, even one that had not begun."""
        run = self._runs.get(address)
        is_suspect = run is not None and not run.over and self._is_wanted(address, run)
        return await super().remove_worker(address, expected=expected or not is_suspect, **options)

    def _excuse(self, worker: str) -> None:
        """The worker is being shut down, which is no fault of its task."""
        if run := self._runs.get(worker):
            run.over = True

    def _report(
        self, worker: str, key: str, ticket: str | None, progress: float, over: bool
    ) -> dict[str, int]:
        """Hear from a running task, and tell it how things stand."""
        run = self._runs.get(worker)
        if run is None or run.key != key:
            run = self._runs[worker] = _Run(key, ticket)
            self._ongoing_background_tasks.call_soon(self._watch, worker, run)
        run.progress, run.over = progress, run.over or over
        if not self._is_wanted(worker, run):
            return {"wanted": False}
        neighbours = self.host_info[self.workers[worker].host]["addresses"]
        return {
            "wanted": True,
            "sharers": sum(bool(self.workers[address].processing) for address in neighbours),
            "workers": len(self.running),
        }

    def _is_wanted(self, worker: str, run: _Run) -> bool:
        state = self.workers.get(worker)
        return state is not None and self.tasks.get(run.key) in state.processing

    async def _watch(self, worker: str, run: _Run) -> None:
        """Dask leaves a cancelled task running, and some library calls have no checkpoint."""
        while not run.over and self._is_wanted(worker, run):
            await asyncio.sleep(0.1)
        await asyncio.sleep(_GRACE_SECONDS)
        if self._runs.get(worker) is not run:
            return
        del self._runs[worker]
        if not run.over and worker in self.workers:
            logger.info("restarting a worker whose work is no longer wanted")
            nanny = self.rpc(self.workers[worker].nanny)
            await self.remove_worker(worker, stimulus_id=run.key, close=False)
            with suppress(OSError):
                await nanny.nearkin_halt(worker=worker)

    def _describe_runs(self, tickets: Sequence[str]) -> dict[str, tuple[float, float]]:
        """The progress and the seconds so far of those tickets that have started."""
        return {
            run.ticket: (run.progress, monotonic() - run.started)
            for worker, run in self._runs.items()
            if run.ticket in tickets and run.ticket and (run.over or self._is_wanted(worker, run))
        }

    def _capacity(self) -> dict[str, int]:
        return {"workers": len(self.running), "free": len(self.idle_task_count)}

    def _claim(self, keys: Sequence[str], client: str) -> str | None:
        """Withdraw one of these tasks that no worker has started, for the caller to run itself."""
        started = {run.key for worker, run in self._runs.items() if worker in self.workers}
        open_tasks = [
            task
            for key in keys
            if (task := self.tasks.get(key))
            and task.state not in ("memory", "erred")
            and not (task.processing_on and key in started)
        ]
        if not open_tasks:
            return None
        key = str(min(open_tasks, key=lambda task: task.processing_on is not None).key)
        self.client_releases_keys([key], client)
        return key
