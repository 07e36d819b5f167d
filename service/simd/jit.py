"""The decorators that compile a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from service.core.cache_folder import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

numba.config.CACHE_DIR = str(cache_folder())


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For helpers of hot loops: always inlined, and unable to allocate or return an array.

    That spares the atomic reference counting of array arguments, which threads would fight over.
    """
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))
