"""How many threads BLAS and OpenMP may use."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from service.core.cores import CORES


class _Setting(threading.local):
    """OpenMP's limit belongs to the thread that sets it."""

    allowed = CORES
    single = False
    applied: tuple[int, int] | None = None


_setting = _Setting()


def allow_native_threads(threads: int) -> None:
    _setting.allowed = threads
    # An import may load a new library.
    state = limit, modules = 1 if _setting.single else threads, len(sys.modules)
    if _setting.applied != state:
        _setting.applied = state
        _libraries(modules).limit(limits=limit)


@contextmanager
def one_native_thread() -> Iterator[None]:
    """For small products between threaded kernels: BLAS's idle threads would spin on the cores."""
    before, _setting.single = _setting.single, True
    try:
        allow_native_threads(_setting.allowed)
        yield
    finally:
        _setting.single = before
        allow_native_threads(_setting.allowed)


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only when `modules` has changed."""
    return ThreadpoolController()
