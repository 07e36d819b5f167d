"""Times Nearkin beside its peers, on the same input."""

import ctypes
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Event, Thread
from typing import Any

import psutil

Run = Callable[[], Any]

_TIMING_SECONDS, _TURN_SECONDS = 0.3, 0.25
# OpenMP and TBB threads spin for a while after a call, which would slow the next contender.
_SETTLE_SECONDS = 0.2


@dataclass(frozen=True)
class Case:
    work: str
    data: str
    ours: Run
    peers: dict[str, Run] = field(default_factory=dict)
    agrees: Callable[[Any, Any], bool] | None = None
    """Whether our answer equals a peer's, or is as good."""
    target: float | None = None
    """The speed-up wanted over the fastest peer."""
    qualifies: Callable[[Any, Any], bool] = lambda ours, theirs: True
    """Whether a peer's answer is good enough for its time to count. If none is, all count."""
    budget: float | None = None
    """For work with no peer, the seconds that it may take."""
    note: Callable[[Any], str] | None = None
    """What to show of our answer beside the target, such as its quality."""
    warm_up: Run | None = None
    """Loads and compiles slow peers on a small input, in place of an untimed run of each."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    answer: Any


def measure(run: Run, warm: bool) -> Timing:
    """The best time of as many runs as fit `_TIMING_SECONDS`, and the memory that one run adds.

    Unless it is `warm`, a first run that may compile or load code is left out.
    """
    time.sleep(_SETTLE_SECONDS)
    if not warm:
        run()
    with _PeakMemory() as memory:
        start = time.perf_counter()
        answer = run()
        times = [time.perf_counter() - start]
    # Sampling the memory slows that run a little, so any but a long one is repeated.
    fewest = 3 if times[0] < 0.5 else 2 if times[0] < 1 else 1
    while len(times) < 200 and (sum(times) < _TIMING_SECONDS or len(times) < fewest):
        times.append(_timed(run))
    return Timing(min(times), memory.peak, answer)


def in_turns(contenders: list[tuple[Run, Timing]]) -> list[Timing]:
    """Time them again by turns, so that a slow spell of a shared machine doesn't fall on one."""
    timings = [timing for _, timing in contenders]
    if max(timing.seconds for timing in timings) < 1:
        for at, (run, _) in enumerate(contenders):
            time.sleep(_SETTLE_SECONDS)
            times = [_timed(run)]
            while sum(times) < _TURN_SECONDS:
                times.append(_timed(run))
            timings[at] = replace(timings[at], seconds=min(timings[at].seconds, *times))
    return timings


def _timed(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


class _PeakMemory:
    """Samples the resident size of this process and its children, above where it started."""

    def __enter__(self) -> "_PeakMemory":
        gc.collect()
        # Memory that glibc kept from an earlier run would hide what this one needs.
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
        self._processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        self._start, self.peak, self._done = self._resident(), 0, Event()
        self._sampler = Thread(target=self._sample)
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()

    def _resident(self) -> int:
        return sum(each.memory_info().rss for each in self._processes if each.is_running())

    def _sample(self) -> None:
        while True:
            finished = self._done.wait(0.005)
            self.peak = max(self.peak, self._resident() - self._start)
            if finished:
                return
