"""The decorators that compile a function, and the place where compiled code is cached."""

import os
import re
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# The files whose functions or constants are compiled into code in other files.
_SHARED = (
    "simd/*",
    "core/strategy.py",
    "numerics/forest.py",
    "numerics/ordering.py",
    "metrics/mixed_columns.py",
    "quantized/*",
    "search/top_k.py",
)
_NAMED_TUPLE = re.compile(rb"^class \w+\(NamedTuple\):\n(?:(?: .*)?\n)*", re.MULTILINE)


def cache_name(service: Path) -> str:
    """Changes with what compiled code takes from other files: `_SHARED`, and named tuples.

    Numba can't even open a cache that mentions a named tuple which has since been renamed or moved.
    """
    digest = sha256()
    for path in sorted(service.rglob("*.py")):
        source = path.read_bytes()
        for part in [source] if any(map(path.match, _SHARED)) else _NAMED_TUPLE.findall(source):
            digest.update(bytes(path.relative_to(service)) + part)
    return digest.hexdigest()[:16]


CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("nearkin"))
CACHE /= cache_name(Path(__file__).parent.parent)
numba.config.CACHE_DIR = str(CACHE)


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For helpers of hot loops: always inlined, and unable to allocate or return an array.

    That spares the atomic reference counting of array arguments, which threads would fight over.
    """
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))
