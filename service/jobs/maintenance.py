"""Chores that repeat: stop what was cancelled through another replica, restart what a dead replica
left, and remove what has expired."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from time import monotonic, time
from typing import TYPE_CHECKING, Any, NoReturn

from service.core.errors import NearkinError
from service.core.settings import Settings
from service.jobs.runner import Runner
from service.storage.spool import Spool

if TYPE_CHECKING:
    from service.jobs.job_table import JobTable

logger = logging.getLogger(__name__)

_CANCEL_SECONDS = 0.5
_ORPHAN_SECONDS = 5
"""Longer than a live replica takes to reconnect after the database restarts."""
_SWEEP_SECONDS = 3600


class Maintenance:
    def __init__(self, settings: Settings, spool: Spool, runner: Runner) -> None:
        self._settings, self._spool, self._runner = settings, spool, runner
        self._unattended: dict[str, float] = {}

    def chores(self) -> list[Coroutine[Any, Any, NoReturn]]:
        return [
            self._repeat(self._stop_unwanted, _CANCEL_SECONDS, lambda: bool(self._runner.running)),
            self._repeat(self._restart_unattended, _ORPHAN_SECONDS / 2),
            self._repeat(self._expire, min(self._settings.result_ttl_seconds, 60)),
            self._repeat(self._sweep, _SWEEP_SECONDS),
        ]

    async def _repeat(
        self,
        chore: Callable[["JobTable"], None],
        seconds: float,
        is_due: Callable[[], bool] = lambda: True,
    ) -> NoReturn:
        settings, runner = self._settings, self._runner
        # Without workers and without earlier jobs, DBOS can wait for the first one.
        eager = settings.workers != 0 or settings.database_url or settings.database_file.exists()
        while True:
            if is_due() and (not runner.table.is_displaced if runner.table else eager):
                try:
                    await runner.use(chore)
                except NearkinError as error:
                    logger.warning("jobs can't be looked after: %s", error.__cause__ or error)
                except Exception:
                    logger.exception("unexpected error")
            await asyncio.sleep(seconds)

    def _stop_unwanted(self, table: "JobTable") -> None:
        running = dict(self._runner.running)
        ours = {record.key for record in table.live() if record.replica == table.replica}
        for key in running.keys() - ours:
            running[key].cancel()

    def _restart_unattended(self, table: "JobTable") -> None:
        live = {record.key: record for record in table.live()}
        others = table.replicas() - {table.replica}
        # One of our own is unattended when its outcome could not be written, as on a full disk.
        self._unattended = {
            key: self._unattended.get(key, monotonic())
            for key, record in live.items()
            if record.replica and record.replica not in others and key not in self._runner.running
        }
        for key, since in list(self._unattended.items()):
            if monotonic() - since >= _ORPHAN_SECONDS:
                del self._unattended[key]
                table.restart(live[key])

    def _expire(self, table: "JobTable") -> None:
        ttl = self._settings.result_ttl_seconds
        old = table.find(end_time=datetime.fromtimestamp(max(0, time() - ttl), UTC).isoformat())
        self._runner.remove(table, [record for record in old if record.has_expired(ttl)])

    def _sweep(self, table: "JobTable") -> None:
        settings = self._settings
        in_transit = settings.max_wait_seconds + 3 * settings.time_limit_seconds + _SWEEP_SECONDS
        self._spool.sweep(in_transit, keep={record.ticket for record in table.find()})
