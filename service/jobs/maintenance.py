"""Chores that repeat: stop what was cancelled through another replica, restart what a dead replica
left, and remove what has expired."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container, Coroutine
from datetime import UTC, datetime
from functools import partial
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
        # Without workers and without earlier jobs, DBOS can wait for the first one.
        self._is_eager = bool(
            settings.workers != 0 or settings.database_url or settings.database_file.exists()
        )

    def chores(self) -> list[Coroutine[Any, Any, NoReturn]]:
        ttl = self._settings.result_ttl_seconds
        return [
            _repeat(self._stop_if_unwanted, _CANCEL_SECONDS),
            _repeat(partial(self._with_table, self._restart_unattended), _ORPHAN_SECONDS / 2),
            _repeat(partial(self._with_table, self._expire), min(ttl, 60)),
            _repeat(self._sweep, _SWEEP_SECONDS),
        ]

    async def _with_table(self, chore: Callable[["JobTable"], None]) -> None:
        table = self._runner.table
        if not table.is_displaced if table else self._is_eager:
            await self._runner.use(chore)

    async def _stop_if_unwanted(self) -> None:
        if self._runner.running:
            await self._with_table(self._stop_unwanted)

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

    async def _sweep(self) -> None:
        settings = self._settings
        in_transit = settings.max_wait_seconds + 3 * settings.time_limit_seconds + _SWEEP_SECONDS

        def sweep(keep: Container[str]) -> None:
            self._spool.sweep(in_transit, keep)

        if self._is_eager or settings.database_file.exists():
            await self._with_table(lambda table: sweep({record.ticket for record in table.find()}))
        else:  # There has been no job, but a request that was no job leaves files in a crash too.
            await asyncio.to_thread(sweep, ())


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> NoReturn:
    while True:
        try:
            await chore()
        except NearkinError as error:
            logger.warning("jobs can't be looked after: %s", error.__cause__ or error)
        except Exception:
            logger.exception("unexpected error")
        await asyncio.sleep(seconds)
