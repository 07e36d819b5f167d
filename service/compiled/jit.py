"""The decorators that compile a function, and the place where compiled code is cached."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("nearkin"))
CACHE /= sha256(_sources).hexdigest()[:16]
numba.config.CACHE_DIR = str(CACHE)


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For helpers of hot loops: always inlined, and unable to allocate or return an array.

    That spares the atomic reference counting of array arguments, which threads would fight over.
    """
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))
