"""Runs this process's share of the jobs, and looks after the ledger.

DBOS calls `_perform` for each new or recovered job. The rounds stop what was cancelled through
another replica, restart what a dead replica left, and remove what has expired.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from datetime import UTC, datetime
from threading import Lock
from time import monotonic, time
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from service.core.errors import BusyError, NearkinError
from service.core.messages import Reply
from service.core.settings import Settings
from service.jobs.local import SMALL_BYTES
from service.jobs.order import SHUTTING_DOWN, Order
from service.jobs.record import Failure, Record
from service.storage.spool import Spool

if TYPE_CHECKING:
    from service.jobs.ledger import Ledger

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_ANSWER_SECONDS = 30
_CANCEL_SECONDS = 0.5
_ORPHAN_SECONDS = 5
"""Longer than a live replica takes to reconnect after the database restarts."""
_SWEEP_SECONDS = 3600


class Keeper:
    def __init__(
        self, settings: Settings, spool: Spool, compute: Callable[[Order], Awaitable[Reply | None]]
    ) -> None:
        self._settings, self._spool, self._compute = settings, spool, compute
        self._loop = asyncio.get_running_loop()
        # Its own threads, so that a database that hangs holds up nothing else.
        self._executor = futures.ThreadPoolExecutor(4, thread_name_prefix="ledger")
        self._ledger: Ledger | None = None
        self._lock, self._closed = Lock(), False
        self._running: dict[str, futures.Future[Failure | None]] = {}
        self._unattended: dict[str, float] = {}

    async def use(self, action: Callable[["Ledger"], Answer]) -> Answer:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await self._loop.run_in_executor(self._executor, self._use, action)
        except TimeoutError:
            raise BusyError("The database of jobs doesn't answer. Try again shortly.") from None

    def _use(self, action: Callable[["Ledger"], Answer]) -> Answer:
        # Importing DBOS takes most of a second, which the server needn't wait for.
        from service.jobs.ledger import Ledger

        with self._lock:
            if self._closed:
                raise BusyError(SHUTTING_DOWN)
            self._ledger = self._ledger or Ledger(self._settings, self._perform, self._tidy)
        with self._ledger.opened() as ledger:
            return action(ledger)

    async def close(self) -> None:
        """Jobs in hand stay on record as unfinished, for the next start or another replica."""
        with self._lock:
            self._closed = True
        for key in list(self._running):
            self.stop(key)
        self._executor.shutdown(wait=False, cancel_futures=True)
        if self._ledger is not None:
            await asyncio.to_thread(self._ledger.close)

    def stop(self, key: str) -> None:
        if work := self._running.get(key):
            work.cancel()

    def remove(self, ledger: "Ledger", records: list[Record]) -> None:
        # Files first: on a full disk, the database needs the space that they free.
        for record in records:
            self._spool.drop(record.ticket)
        if records:
            ledger.delete([record.key for record in records])

    def has_expired(self, record: Record) -> bool:
        ttl = self._settings.result_ttl_seconds
        return record.finished is not None and record.finished + ttl <= time()

    def _perform(self, key: str, entry: dict[str, Any]) -> Failure | None:
        self.stop(key)
        work = self._running[key] = asyncio.run_coroutine_threadsafe(self._work(entry), self._loop)
        try:
            if self._closed:
                work.cancel()
            return work.result()
        except futures.CancelledError:
            # Not an Exception, so DBOS records no outcome.
            raise asyncio.CancelledError from None
        finally:
            if self._running.get(key) is work:
                del self._running[key]

    async def _work(self, entry: dict[str, Any]) -> Failure | None:
        ticket, spool = entry["ticket"], self._spool
        while True:
            try:
                # Finished but not recorded, as after a crash or in a restored backup.
                if await asyncio.to_thread(spool.has_reply, ticket):
                    return None
                small = entry["size"] <= SMALL_BYTES
                submission = await asyncio.to_thread(spool.request, ticket) if small else None
                if reply := await self._compute(Order(ticket, submission, durable=True)):
                    await asyncio.to_thread(spool.put_reply, ticket, reply, durable=True)
                return None
            except BusyError:
                await asyncio.sleep(1)  # An accepted job outlasts an outage.
            except NearkinError as error:
                return {"status": error.status, "detail": str(error)}
            except Exception as error:
                # DBOS would log and store the text, which may quote a table.
                logger.error("unexpected error", exc_info=error)
                return {"status": 500, "detail": "This is a fault in Nearkin. The log has it."}

    def _tidy(self, ticket: str) -> None:
        with suppress(BusyError):
            self._spool.drop_request(ticket)

    def rounds(self) -> list[Coroutine[Any, Any, NoReturn]]:
        return [
            self._repeat(self._stop_unwanted, _CANCEL_SECONDS, lambda: bool(self._running)),
            self._repeat(self._restart_unattended, _ORPHAN_SECONDS / 2),
            self._repeat(self._expire, min(self._settings.result_ttl_seconds, 60)),
            self._repeat(self._sweep, _SWEEP_SECONDS),
        ]

    async def _repeat(
        self,
        chore: Callable[["Ledger"], None],
        seconds: float,
        is_due: Callable[[], bool] = lambda: True,
    ) -> NoReturn:
        settings = self._settings
        # Without workers and without earlier jobs, DBOS can wait for the first one.
        eager = settings.workers != 0 or settings.database_url or settings.database_file.exists()
        while True:
            if is_due() and (not self._ledger.is_displaced if self._ledger else eager):
                try:
                    await self.use(chore)
                except NearkinError as error:
                    logger.warning("jobs can't be looked after: %s", error.__cause__ or error)
                except Exception:
                    logger.exception("unexpected error")
            await asyncio.sleep(seconds)

    def _stop_unwanted(self, ledger: "Ledger") -> None:
        running = dict(self._running)
        ours = {record.key for record in ledger.live() if record.replica == ledger.replica}
        for key in running.keys() - ours:
            running[key].cancel()

    def _restart_unattended(self, ledger: "Ledger") -> None:
        live = {record.key: record for record in ledger.live()}
        others = ledger.replicas() - {ledger.replica}
        # One of our own is unattended when its outcome could not be written, as on a full disk.
        self._unattended = {
            key: self._unattended.get(key, monotonic())
            for key, record in live.items()
            if record.replica and record.replica not in others and key not in self._running
        }
        for key, since in list(self._unattended.items()):
            if monotonic() - since >= _ORPHAN_SECONDS:
                del self._unattended[key]
                ledger.restart(live[key])

    def _expire(self, ledger: "Ledger") -> None:
        before = datetime.fromtimestamp(max(0, time() - self._settings.result_ttl_seconds), UTC)
        self.remove(
            ledger, list(filter(self.has_expired, ledger.find(end_time=before.isoformat())))
        )

    def _sweep(self, ledger: "Ledger") -> None:
        settings = self._settings
        in_transit = settings.max_wait_seconds + 3 * settings.time_limit_seconds + _SWEEP_SECONDS
        self._spool.sweep(in_transit, keep={record.ticket for record in ledger.find()})
