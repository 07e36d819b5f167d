"""What the API runs its work on, and the choice of where each request runs."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self
from uuid import uuid4

from service import warmup
from service.core.cost import Cost
from service.core.errors import BusyError, NearkinError
from service.core.messages import Reply, Submission
from service.core.settings import Settings
from service.jobs.background import in_background
from service.jobs.jobs import Jobs
from service.jobs.keeper import Keeper
from service.jobs.local import QuickLane, ThreadPool
from service.jobs.order import Order
from service.storage.library import Library
from service.storage.spool import Spool

if TYPE_CHECKING:
    from service.jobs.pool import DaskPool

CHEAP_SECONDS = 0.1
"""Work that plans to take less runs in the API process."""
_OVERFLOW_SECONDS = 1.0
"""Work up to this runs there too, one at a time, rather than wait behind busy workers."""
_PROBE_SECONDS = 4


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.library = Library(settings.storage)
        self._settings, self._spool = settings, Spool(self.library.store)
        self._quick = QuickLane(self.library, settings.limits)
        self._overflow = asyncio.Lock()
        self._pending: dict[str, int] = {}
        """The size of each synchronous request that is with the pool."""
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        settings = self._settings
        self._pool: ThreadPool | DaskPool
        if settings.workers == 0 and settings.scheduler is None:
            self._pool, warming = ThreadPool(settings, self.library), []
        else:
            from service.jobs import pool

            self._pool, warming = pool.DaskPool(settings, self._spool), [self._warm_up()]
        self._keeper = Keeper(settings, self._spool, self._compute)
        self.jobs = Jobs(settings, self._spool, self._keeper, self._check, self._pool.progress)
        self._stack.callback(self._quick.close)
        await self._stack.enter_async_context(self._pool)
        self._stack.push_async_callback(self._keeper.close)
        await self._stack.enter_async_context(in_background(*self._keeper.rounds(), *warming))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def run(self, submission: Submission) -> Reply:
        """Answer a synchronous request. Cancelling the caller stops the work."""
        reply = await self._compute(Order(uuid4().hex, submission))
        assert reply is not None
        return reply

    async def readiness(self) -> dict[str, bool]:
        pool, database, storage = await asyncio.gather(
            self._pool.readiness(),
            _succeeds(self._keeper.use(lambda ledger: ledger.find(workflow_ids=["none"]))),
            _succeeds(asyncio.to_thread(self.library.store.check)),
        )
        return pool | {"database": database, "storage": storage}

    async def _check(self, submission: Submission) -> None:
        await self._quick.attempt("", submission, seconds=0)

    async def _compute(self, order: Order) -> Reply | None:
        ticket, submission = order.ticket, order.submission
        answer = submission and await self._quick.attempt(ticket, submission, CHEAP_SECONDS)
        if submission and isinstance(answer, Cost) and await self._may_overflow(answer):
            async with self._overflow:
                answer = await self._quick.attempt(ticket, submission, _OVERFLOW_SECONDS)
        if isinstance(answer, Reply):
            return answer
        if submission and not order.durable:
            self._admit(ticket, submission.size)
        try:
            return await self._pool.run(order)
        finally:
            self._pending.pop(ticket, None)

    async def _may_overflow(self, cost: Cost) -> bool:
        is_short = cost.seconds < _OVERFLOW_SECONDS
        return is_short and await self._pool.is_full() and not self._overflow.locked()

    def _admit(self, ticket: str, size: int) -> None:
        """Each waiting request holds its body, so their number and their bytes are bounded."""
        settings = self._settings
        if (
            len(self._pending) >= settings.max_pending_requests
            or sum(self._pending.values(), size) > 2 * settings.max_body_bytes
        ):
            raise BusyError(
                "Too much heavy work is waiting (NEARKIN_MAX_PENDING_REQUESTS). Try again shortly, "
                "or send `Prefer: respond-async`."
            )
        self._pending[ticket] = size

    async def _warm_up(self) -> None:
        """Load the kernels for cheap work, once that can't delay readiness."""
        while not all((await self.readiness()).values()):
            await asyncio.sleep(1)
        if warmup.is_compiled():
            await asyncio.to_thread(warmup.compile_kernels)


async def _succeeds(probe: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(probe, _PROBE_SECONDS)
    except (NearkinError, OSError):
        return False
    return True
