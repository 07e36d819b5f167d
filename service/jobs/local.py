"""Work on threads of the API process: what is cheap, and with `workers=0` everything."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Self, TypeVar
from urllib.parse import parse_qsl

from schemas.limits import Limits
from service.core.context import CORES
from service.core.cost import Cost
from service.core.errors import BusyError, CancelledError, TooLargeError
from service.core.messages import Reply, Submission
from service.core.settings import Settings
from service.intake.documents import gunzip
from service.jobs.hosts import RunningHost
from service.jobs.order import Order, carry_out, out_of_time, plan
from service.storage.library import Library
from service.tables.read.files import is_columnar

Answer = TypeVar("Answer")

SMALL_BYTES = 2**18
"""The largest request that the API process reads itself."""
# A few bytes can unpack into a large table or name a stored one, which these limits catch.
_SMALL_LIMITS = {"max_body_bytes": 2**21, "max_cells": 250_000, "max_columns": 2_000}
_MAX_WAITING = 1024
_FORM = re.compile(rb"\w+=")

_computing: set[RunningHost] = set()


class _ThreadHost(RunningHost):
    def threads(self) -> int:
        return max(1, CORES // max(1, len(_computing)))


class _QuickHost(_ThreadHost):
    def native_threads(self) -> int:
        """Waking BLAS or OpenMP threads on busy cores costs more than cheap work gains."""
        return 1


async def _on_thread(
    executor: ThreadPoolExecutor, host: RunningHost, work: Callable[[], Answer]
) -> Answer:
    def run() -> Answer:
        _computing.add(host)
        try:
            host.begin()
            return work()
        finally:
            _computing.discard(host)

    try:
        return await asyncio.get_running_loop().run_in_executor(executor, run)
    except asyncio.CancelledError:
        host.stop = CancelledError("Nobody is waiting for the answer.")
        raise


def _has_columnar_file(submission: Submission, limits: Limits) -> bool:
    """A damaged Parquet or Arrow file can abort its native reader, and the process with it."""
    uploads = filter(None, (submission.body, *submission.files))
    contents = [gunzip(upload.content, limits) for upload in uploads]
    # A table may also be the value of a field, in the query or in a form sent as the body.
    forms = [content.decode(errors="replace") for content in contents if _FORM.match(content)]
    fields = chain(submission.params, *map(parse_qsl, forms))
    return any(map(is_columnar, chain(contents, (text.encode() for _, text in fields))))


class QuickLane:
    """Plans small requests, and runs the cheap ones in the same hop to a thread."""

    def __init__(self, library: Library, limits: Limits) -> None:
        self._library = library
        lowered = {name: low for name, low in _SMALL_LIMITS.items() if low < getattr(limits, name)}
        self._limits = limits.model_copy(update=lowered)
        self._real = [f"NEARKIN_{name.upper()}" for name in vars(limits) if name not in lowered]
        self._executor = ThreadPoolExecutor(max(4, CORES), thread_name_prefix="quick")
        self._waiting = 0

    async def attempt(
        self, ticket: str, submission: Submission, seconds: float
    ) -> Reply | Cost | None:
        """The reply if it takes under `seconds`, else its cost, or None if a worker must read it.

        Raises what planning refuses.
        """
        if submission.size > SMALL_BYTES:
            return None
        if self._waiting >= _MAX_WAITING:
            raise BusyError("The server has too many requests waiting. Try again shortly.")
        host, library = _QuickHost(), self._library.for_request(ticket, self._limits.max_cells)

        def run_if_cheap() -> Reply | Cost | None:
            if _has_columnar_file(submission, self._limits):
                return None
            work = plan(submission, library, self._limits, host)
            return work.run().whole() if work.cost.seconds < seconds else work.cost

        self._waiting += 1
        try:
            return await _on_thread(self._executor, host, run_if_cheap)
        except TooLargeError as error:
            # A refusal names its setting. One that was lowered here is for a worker to judge.
            if any(setting in str(error) for setting in self._real):
                raise
            return None
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class ThreadPool:
    """Takes the place of `pool.DaskPool`. Its work stops only at checkpoints."""

    def __init__(self, settings: Settings, library: Library) -> None:
        self._library = library
        self._limits, self._time_limit = settings.limits, settings.time_limit_seconds
        self._executor = ThreadPoolExecutor(max(2, CORES), thread_name_prefix="heavy")
        self._hosts: dict[str, RunningHost] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    async def run(self, order: Order) -> Reply:
        loop, host = asyncio.get_running_loop(), _ThreadHost()
        self._hosts[order.ticket] = host

        def work() -> Reply:
            loop.call_soon_threadsafe(clock.reschedule, loop.time() + self._time_limit)
            return carry_out(order, self._library, self._limits, host).whole()

        try:
            async with asyncio.timeout(None) as clock:
                return await _on_thread(self._executor, host, work)
        except TimeoutError:
            raise out_of_time(self._time_limit) from None
        finally:
            self._hosts.pop(order.ticket, None)

    async def progress(self, tickets: list[str]) -> dict[str, float]:
        running = {ticket: host for ticket, host in self._hosts.items() if host in _computing}
        return {ticket: running[ticket].progress for ticket in tickets if ticket in running}

    async def is_full(self) -> bool:
        return len(self._hosts) >= max(2, CORES)

    async def readiness(self) -> dict[str, bool]:
        return {}
