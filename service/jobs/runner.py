"""Runs the jobs that DBOS gives this process: new ones, and those recovered after a crash."""

import asyncio
import logging
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from service.core.errors import SHUTTING_DOWN, BusyError, NearkinError
from service.core.settings import Settings
from service.execution.dispatcher import Dispatcher
from service.jobs.record import Failure, Record, tag_of
from service.storage.spool import Spool

if TYPE_CHECKING:
    from service.jobs.job_table import JobTable

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_ANSWER_SECONDS = 30


class Runner:
    def __init__(self, settings: Settings, spool: Spool, dispatcher: Dispatcher) -> None:
        self._settings, self._spool, self._dispatcher = settings, spool, dispatcher
        self._loop = asyncio.get_running_loop()
        # Its own threads, so that a database that hangs holds up nothing else.
        self._executor = futures.ThreadPoolExecutor(4, thread_name_prefix="jobs")
        self._lock, self._closed = Lock(), False
        self.table: JobTable | None = None
        """None until its first use."""
        self.running: dict[str, futures.Future[Failure | None]] = {}

    async def use(self, action: Callable[["JobTable"], Answer]) -> Answer:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await self._loop.run_in_executor(self._executor, self._use, action)
        except TimeoutError:
            raise BusyError("The database of jobs doesn't answer. Try again shortly.") from None

    def _use(self, action: Callable[["JobTable"], Answer]) -> Answer:
        # Importing DBOS takes most of a second, which the server needn't wait for.
        from service.jobs.job_table import JobTable

        with self._lock:
            if self._closed:
                raise BusyError(SHUTTING_DOWN)
            self.table = self.table or JobTable(self._settings, self._perform, self._tidy)
        with self.table.opened() as table:
            return action(table)

    async def close(self) -> None:
        """Jobs in hand stay on record as unfinished, for the next start or another replica."""
        with self._lock:
            self._closed = True
        for key in list(self.running):
            self.stop(key)
        self._executor.shutdown(wait=False, cancel_futures=True)
        if self.table is not None:
            await asyncio.to_thread(self.table.close)

    def stop(self, key: str) -> None:
        if work := self.running.get(key):
            work.cancel()

    def remove(self, table: "JobTable", records: list[Record]) -> None:
        # Files first: on a full disk, the database needs the space that they free.
        for record in records:
            self._spool.drop(record.ticket)
        if records:
            table.delete([record.key for record in records])

    def _perform(self, key: str, entry: dict[str, Any]) -> Failure | None:
        self.stop(key)
        work = asyncio.run_coroutine_threadsafe(self._work(key, entry), self._loop)
        self.running[key] = work
        try:
            if self._closed:
                work.cancel()
            return work.result()
        except futures.CancelledError:
            # Not an Exception, so DBOS records no outcome.
            raise asyncio.CancelledError from None
        finally:
            if self.running.get(key) is work:
                del self.running[key]

    async def _work(self, key: str, entry: dict[str, Any]) -> Failure | None:
        order = self._dispatcher.order(entry["ticket"], tag_of(key), entry["size"], durable=True)
        while True:
            try:
                # It may be finished but not recorded, as after a crash or in a restored backup.
                if not await asyncio.to_thread(self._spool.has_reply, order.ticket):
                    await self._dispatcher.run_job(order)
                return None
            except BusyError:
                await asyncio.sleep(1)  # An accepted job outlasts an outage.
            except NearkinError as error:
                self._dispatcher.abandon(order.ticket)
                return {"status": error.status, "detail": str(error)}
            except Exception as error:
                self._dispatcher.abandon(order.ticket)
                # DBOS would log and store the text, which may quote a table.
                logger.error("unexpected error", exc_info=error)
                return {"status": 500, "detail": "This is a fault in Nearkin. The log has it."}

    def _tidy(self, ticket: str) -> None:
        with suppress(BusyError):
            self._spool.drop_request(ticket)
