"""What the heavy lane runs on."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from service.core.cores import CORES
from service.core.messages import Reply
from service.execution.fair_queue import FairQueue
from service.execution.processes import Processes, Run
from service.execution.protocol import Compute, Order

DEFAULT_WORKERS = min(max(CORES, 2), 8)


@dataclass(frozen=True)
class Running:
    owner: str
    progress: float


class Pool:
    """Compute processes of this machine's own. `DaskPool` reaches them through Dask instead."""

    def __init__(self) -> None:
        self.queue = FairQueue(DEFAULT_WORKERS)
        self.clocks: dict[str, asyncio.Timeout] = {}
        """By ticket, for the orders that hold a slot. Expiring one sends it back to the queue."""
        self._processes = Processes(background=True)
        self._runs: dict[str, tuple[str, Run]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._processes.close()

    async def run(self, order: Order) -> Reply | None:
        """None means that the reply is in the spool."""
        run = Run.within(order.limits)
        self._runs[order.ticket] = order.owner, run
        try:
            reply: Reply | None = await self._processes.run(Compute(order), run)
            return reply
        finally:
            del self._runs[order.ticket]

    def running(self) -> Mapping[str, Running]:
        """What is being computed, for any replica: by ticket, the oldest first."""
        return {ticket: Running(owner, run.progress) for ticket, (owner, run) in self._runs.items()}

    async def preempt(self, ticket: str) -> None:
        """Stop this work, for its dispatcher to queue again."""
        if (clock := self.clocks.get(ticket)) and not clock.expired():
            clock.reschedule(0)

    async def check_reachable(self) -> None:
        """Raise if waiting for a worker is pointless."""

    def readiness(self) -> dict[str, bool]:
        return {}
