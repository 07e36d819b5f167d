"""Chooses each request's lane, and shares the lanes among owners."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from math import inf
from time import monotonic
from typing import Any, NoReturn, Self
from uuid import uuid4

from service.core.background import in_background, uninterrupted
from service.core.cores import CORES
from service.core.errors import BusyError, OutOfMemoryError, OutOfTimeError
from service.core.messages import Reply, Submission
from service.core.settings import Settings
from service.execution.fair_queue import Allowance, FairQueue
from service.execution.pool import Pool
from service.execution.processes import Processes, Run
from service.execution.protocol import INLINE_BYTES, Compute, Fingerprint, Order, Verdict
from service.storage.accounts import owner_tag
from service.storage.spool import Spool

_SMALL_BYTES = 2**18
"""A larger request goes straight to the heavy lane."""
_CHEAP_SECONDS = 0.5
"""The quick lane runs what plans to take less."""
_QUICK_SECONDS, _QUICK_BYTES = 3, 2**29
"""Plans can be wrong. Past this budget the work is stopped, and starts again in the heavy lane."""
_MAX_SMALL_REQUESTS = 1024
_WATCH_SECONDS = 0.25
_STOPPING_SECONDS = 2
"""How long workers on other machines may go on writing for work that was stopped."""
_PREEMPT_SECONDS = 2
"""How long an owner with no worker waits before it takes one from an owner with several."""


class Dispatcher:
    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings, self._spool = settings, spool
        self._storage, self._limits = settings.storage, settings.limits
        self._processes = Processes(background=False)
        self._queue = FairQueue(max(4, CORES), keeps_spare=settings.has_several_owners)
        self._fingerprints = FairQueue(2, keeps_spare=settings.has_several_owners)
        self._stack = AsyncExitStack()
        self._removals: set[asyncio.Task[None]] = set()
        if settings.workers == 0 and settings.scheduler is None:
            self.pool = Pool()
        else:
            from service.execution.dask.pool import DaskPool  # Slow to import.

            self.pool = DaskPool(settings)
        # Each waiting request holds its body, so their number and their bytes are bounded.
        self._small, self._heavy, self._heavy_bytes = (
            Allowance(limit, what, is_shared=settings.has_several_owners)
            for limit, what in (
                (_MAX_SMALL_REQUESTS, "small requests waiting"),
                (settings.max_pending_requests, "heavy requests (NEARKIN_MAX_PENDING_REQUESTS)"),
                (2 * settings.max_body_bytes, "large bodies waiting"),
            )
        )

    async def __aenter__(self) -> Self:
        self._stack.callback(self._processes.close)
        await self._stack.enter_async_context(in_background(self._warm_up()))
        await self._stack.enter_async_context(self.pool)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()
        for task in self._removals:
            task.cancel()

    def order(self, ticket: str, owner: str, size: int, **more: Any) -> Order:
        return Order(ticket, owner, size, self._storage, self._limits, **more)

    async def answer(self, submission: Submission) -> Reply:
        """Answer a synchronous request. Cancelling the caller stops the work."""
        order = self._order_of(submission)
        try:
            reply = await self._answer(order)
            if reply.is_download:
                attach = partial(self._spool.with_download, order.ticket, reply, once=True)
                return await asyncio.to_thread(attach)
            return reply
        except BaseException:
            self.abandon(order.ticket)
            raise
        finally:
            if submission.spooled:
                await self._drop(self._spool.drop_request, order.ticket)

    def abandon(self, ticket: str) -> None:
        """Remove the files of work that has failed or been stopped for good."""

        async def remove() -> None:
            await self._drop(self._spool.abandon, ticket)
            await asyncio.sleep(_STOPPING_SECONDS)
            await self._drop(self._spool.abandon, ticket)

        self._removals.add(task := asyncio.create_task(remove()))
        task.add_done_callback(self._removals.discard)

    async def _answer(self, order: Order) -> Reply:
        with self._small.hold(order.owner):
            answer = await self._try_quickly(order, _CHEAP_SECONDS)
        if answer is Verdict.HEAVY:
            with self._heavy.hold(order.owner), self._heavy_bytes.hold(order.owner, order.size):
                await self.pool.check_reachable()
                async with self._spooled_if_large(order) as sent:
                    answer = await self._run_heavy(sent)
        if answer is not None:
            return answer
        try:
            return await asyncio.to_thread(self._spool.reply, order.ticket)
        finally:
            await self._drop(self._spool.drop, order.ticket)

    async def run_job(self, order: Order) -> None:
        """The request is in the spool, and the reply is left there."""
        if await self._try_quickly(order, _CHEAP_SECONDS) is Verdict.HEAVY:
            await self._run_heavy(order)

    async def check(self, submission: Submission) -> None:
        """Raise what planning refuses, if the request is small enough to plan at once."""
        order = self._order_of(submission)
        with self._small.hold(order.owner):
            await self._try_quickly(order, 0)

    async def fingerprint(self, submission: Submission) -> str:
        """In a queue of its own: it may unpack a large body, but must not wait for a worker."""
        order = self._order_of(submission)
        run = Run.within(order.limits)
        with self._small.hold(order.owner), self._heavy_bytes.hold(order.owner, order.size):
            async with self._fingerprints.slot(order.owner), self._spooled_if_large(order) as sent:
                return str(await self._processes.run(Fingerprint(sent), run))

    def readiness(self) -> dict[str, bool]:
        return self.pool.readiness() | {"processes": self._processes.can_start}

    def _order_of(self, submission: Submission) -> Order:
        owner = owner_tag(submission.owner)
        ticket = submission.spooled or uuid4().hex
        return self.order(ticket, owner, submission.size, submission=submission)

    @asynccontextmanager
    async def _spooled_if_large(self, order: Order) -> AsyncIterator[Order]:
        if order.submission is None or order.submission.spooled or order.size <= INLINE_BYTES:
            yield order
            return
        try:
            put = partial(self._spool.put_request, order.ticket, order.submission, durable=False)
            await uninterrupted(asyncio.to_thread(put))
            yield replace(order, submission=None)
        finally:
            await self._drop(self._spool.drop_request, order.ticket)

    async def _drop(self, drop: Callable[[str], None], ticket: str) -> None:
        with suppress(BusyError):  # The hourly sweep gets what stays behind.
            await asyncio.to_thread(drop, ticket)

    async def _warm_up(self) -> NoReturn:
        while True:
            if not self._processes.can_start:
                with suppress(BusyError):
                    await self._processes.warm_up()
            await asyncio.sleep(1)

    async def _try_quickly(self, order: Order, cheaper_than: float) -> Reply | Verdict | None:
        if order.size > _SMALL_BYTES:
            return Verdict.HEAVY
        seconds, memory = self._limits.time_limit_seconds, self._limits.max_memory_bytes
        run = Run(min(seconds, _QUICK_SECONDS), min(memory, _QUICK_BYTES))
        try:
            async with self._queue.slot(order.owner, is_job=order.durable):
                task = Compute(order, cheaper_than)
                answer: Reply | Verdict | None = await self._processes.run(task, run)
            return answer
        except OutOfTimeError:
            if run.seconds == seconds:
                raise
        except OutOfMemoryError:
            if run.memory == memory:
                raise
        return Verdict.HEAVY

    async def _run_heavy(self, order: Order) -> Reply | None:
        pool, wait = self.pool, inf if order.durable else self._settings.max_wait_seconds
        has_given_up = False

        async def watch(clock: asyncio.Timeout) -> None:
            """The work waits for a worker at first, and again if it loses the one it had."""
            nonlocal has_given_up
            since = asked = monotonic()
            while (now := monotonic()) - since < wait:
                if order.ticket in pool.running():
                    since = asked = now
                elif now - asked >= _PREEMPT_SECONDS:
                    asked = now
                    await self._make_room(order.owner)
                await asyncio.sleep(min(_WATCH_SECONDS, wait / 2))
            has_given_up = True
            clock.reschedule(0)

        while not has_given_up:
            # The clock also expires when the work is preempted, and it then queues again.
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(None) as clock,
                    in_background(watch(clock)),
                    pool.queue.slot(order.owner, is_job=order.durable),
                ):
                    pool.clocks[order.ticket] = clock
                    try:
                        return await pool.run(order)
                    finally:
                        del pool.clocks[order.ticket]
        raise BusyError(
            f"No worker was free for {wait:g} s. Try again, or send `Prefer: respond-async` to "
            "wait as a job."
        )

    async def _make_room(self, owner: str) -> None:
        """For an owner with no worker, stop one piece of work of an owner with several."""
        running = self.pool.running()
        held = Counter(work.owner for work in running.values())
        if not held[owner] and max(held.values(), default=0) > 1:
            [(greediest, _)] = held.most_common(1)
            tickets = [ticket for ticket, work in running.items() if work.owner == greediest]
            # The newest loses the least by starting again.
            await self.pool.preempt(tickets[-1])
