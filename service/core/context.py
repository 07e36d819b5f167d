"""What running code is given besides its input: seed, limits, warnings, progress and cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import numpy as np

from schemas.limits import Limits
from schemas.warnings import ResultWarning, WarningCode
from service.core.cores import CORES

Shared = TypeVar("Shared")
Part = TypeVar("Part")
Answer = TypeVar("Answer")

_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="kernel")


@lru_cache
def _seed_sequence(*entropy: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(entropy)


class Host:
    """Where a task runs. This one is the calling process; a compute process refines it."""

    def threads(self) -> int:
        """How many threads the task may use right now."""
        return CORES

    def checkpoint(self, progress: float | None) -> None:
        """Take note of progress from 0 to 1. Any thread may call."""

    def workers(self) -> int:
        """How many processes `spread` can reach. It is called only when there are several."""
        return 1

    def remembered(self, name: str, compute: Callable[[], Answer]) -> Answer:
        """The answer of a step that a job need not repeat when it restarts. Any thread may call."""
        return compute()

    def spread(
        self,
        function: Callable[[Shared, Part, "Context"], Answer],
        shared: Shared,
        parts: Sequence[Part],
        context: "Context",
    ) -> list[Answer]:
        """Run the parts one after another."""
        size = len(parts)
        return [
            function(shared, part, context.stage(done / size, (done + 1) / size))
            for done, part in enumerate(parts)
        ]


@dataclass(frozen=True)
class Context:
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    host: Host = field(default_factory=Host)
    warnings: list[ResultWarning] = field(default_factory=list)
    span: tuple[float, float] | None = (0.0, 1.0)
    """The part of the whole task's progress that this context covers, if it reports any."""
    alone: bool = False
    """Set inside one of several parallel parts, which must not fan out again."""

    def rng(self, *stream: int) -> np.random.Generator:
        """A generator that depends only on the seed and `stream`, not on what ran before."""
        return np.random.Generator(np.random.PCG64(_seed_sequence(self.seed, *stream)))

    def warn(self, code: WarningCode, message: str) -> None:
        warning = ResultWarning(code=code, message=message)
        if warning not in self.warnings:
            self.warnings.append(warning)

    def quiet(self) -> "Context":
        """For trial fits, whose warnings don't describe the answer."""
        return replace(self, warnings=[])

    def checkpoint(self, done: float | None = None) -> None:
        """Report the share of this stage that is done."""
        if done is None or self.span is None:
            self.host.checkpoint(None)
        else:
            self.host.checkpoint(self.span[0] + done * (self.span[1] - self.span[0]))

    def stage(self, start: float, end: float) -> "Context":
        """The context of a step that takes this one's progress from `start` to `end`."""
        self.checkpoint(start)
        if self.span is None:
            return self
        low, high = self.span
        return replace(self, span=(low + start * (high - low), low + end * (high - low)))

    def unmetered(self) -> "Context":
        """The context of a repeated step, whose own progress would run back and forth."""
        return replace(self, span=None)

    def single(self) -> "Context":
        """The context of one of several parallel parts: one thread, and no progress of its own."""
        return replace(self, span=None, alone=True)

    @property
    def threads(self) -> int:
        return 1 if self.alone else self.host.threads()

    @property
    def workers(self) -> int:
        return 1 if self.alone else self.host.workers()

    def each(self, function: Callable[[Part], Answer], parts: Iterable[Part]) -> list[Answer]:
        """Map over this process's threads, with a checkpoint before each part."""
        items = list(parts)
        answers: list[Any] = [None] * len(items)
        tickets, failures = count(), list[BaseException]()

        def drain() -> None:
            try:
                while not failures and (position := next(tickets)) < len(items):
                    self.checkpoint(position / len(items))
                    answers[position] = function(items[position])
            except BaseException as error:
                failures.append(error)

        # The caller works too, so a pool that is busy with other requests delays nobody.
        helpers = [_POOL.submit(drain) for _ in range(min(self.threads, len(items)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        try:
            if failures:
                raise failures[0]
        finally:
            failures.clear()  # They refer to this frame, and that cycle would hold its arrays.
        return answers

    def spread(
        self,
        function: Callable[[Shared, Part, "Context"], Answer],
        shared: Shared,
        parts: Sequence[Part],
    ) -> list[Answer]:
        """Map over the cluster's workers, or run here in turn when there is only one.

        Arguments and answers may cross machines, so `function` is a module-level one.
        """
        host = self.host if len(parts) > 1 and self.workers > 1 else Host()
        return host.spread(function, shared, parts, self)
