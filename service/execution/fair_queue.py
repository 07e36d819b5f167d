"""A limited number of slots, shared fairly among owners."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import count

from service.core.errors import BusyError, OverShareError


class FairQueue:
    """A free slot goes to the owner that holds the fewest. Among equals, requests go ahead of
    jobs, and then the owners take turns."""

    def __init__(self, slots: int, *, keeps_spare: bool = False) -> None:
        """With `keeps_spare`, the last free slot goes only to an owner that holds none."""
        self._slots, self._keeps_spare = slots, keeps_spare
        self._held = Counter[str]()
        self._waiting: dict[asyncio.Event, tuple[str, bool]] = {}
        self._last_turn = Counter[str]()
        self._turns = count(1)

    def resize(self, slots: int) -> None:
        self._slots = slots
        self._hand_out()

    @asynccontextmanager
    async def slot(self, owner: str, *, is_job: bool = False) -> AsyncIterator[None]:
        granted = asyncio.Event()
        self._waiting[granted] = owner, is_job
        self._hand_out()
        try:
            await granted.wait()
            yield
        finally:
            if self._waiting.pop(granted, None) is None:
                self._held[owner] -= 1
                self._hand_out()

    def _hand_out(self) -> None:
        def rank(waiter: asyncio.Event) -> tuple[int, bool, int]:
            owner, is_job = self._waiting[waiter]
            return self._held[owner], is_job, self._last_turn[owner]

        while self._waiting and (free := self._slots - self._held.total()) > 0:
            first = min(self._waiting, key=rank)
            owner, _ = self._waiting[first]
            if self._keeps_spare and free == 1 and self._held[owner]:
                return
            del self._waiting[first]
            self._held[owner] += 1
            self._last_turn[owner] = next(self._turns)
            first.set()


class Allowance:
    """A bound on what may be waiting. With several owners, none can use it up: each is refused
    once it holds as much as is still free."""

    def __init__(self, limit: int, what: str, *, is_shared: bool) -> None:
        self._limit, self._what, self._is_shared = limit, what, is_shared
        self._held = Counter[str]()

    @contextmanager
    def hold(self, owner: str, amount: int = 1) -> Iterator[None]:
        self._held[owner] += amount
        try:
            self.check(owner, amount=amount)
            yield
        finally:
            self._held[owner] -= amount

    def check(self, owner: str, besides: Counter[str] | None = None, amount: int = 1) -> None:
        """Refuse the `amount` just taken. `besides` is what the owners hold by other means."""
        held = self._held + besides if besides else self._held
        free = self._limit - held.total()
        if free < 0:
            raise BusyError(f"The server has too many {self._what}. Try again shortly.")
        if self._is_shared and held[owner] - amount >= free + amount:
            raise OverShareError(
                f"This key has its share of the {self._what}. Try again when some have finished."
            )
