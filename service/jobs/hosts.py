"""The host of a running request: it can be stopped, and it keeps to its share of the cores."""

import threading
from copy import copy

from service.core.context import CORES, Host
from service.core.errors import NearkinError
from service.core.native import allow_native_threads


class RunningHost(Host):
    """Other threads set `stop` and `sharers`, and read `progress`; checkpoints wait for nothing."""

    def __init__(self) -> None:
        self.stop: NearkinError | None = None
        self.sharers = 1
        """How many requests are computing on this machine, this one included."""
        self.progress = 0.0
        self._thread: int | None = None

    def begin(self) -> None:
        """Call on the thread that does the work."""
        self._thread = threading.get_ident()
        self.checkpoint(None)

    def threads(self) -> int:
        return max(1, CORES // self.sharers)

    def native_threads(self) -> int:
        """How many threads BLAS and OpenMP may use."""
        return self.threads()

    def checkpoint(self, progress: float | None) -> None:
        if self.stop is not None:
            # A copy: kept here, its traceback would keep the stopped work's arrays alive.
            raise copy(self.stop)
        if progress is not None and progress > self.progress:
            self.progress = progress
        if threading.get_ident() == self._thread:
            allow_native_threads(self.native_threads())
