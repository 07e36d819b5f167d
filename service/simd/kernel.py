"""How a metric's kernel is written, compiled and called.

    def kernel(x, panel, m, params, scratch, limit, out) -> int

`x[c]` is column c of one row, and `load(panel, c)` that column of 32 others. The kernel ends in
`return emit(out, distances, limit)`, which stores the 32 distances and returns a bit for each one
that is at most `limit`. It may return 0 early, storing nothing, once it knows that none is.
A distance may depend on the other 31 rows in its last digits, by far less than `norms.SLACK`.

Only rows of the table that the metric was fitted on, and centres of them, go into panels. New
rows are always `x`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic

from service.core.arrays import Floats, Ints
from service.simd.jit import compiled, inlined
from service.simd.lanes import (
    QUAD,
    WIDTH,
    Lanes,
    Pointer,
    bits,
    least_of,
    pointer,
    store,
    transpose,
)

KernelFunction = Callable[[Pointer, Pointer, int, Pointer, Pointer, float, Pointer], int]

_GATHERED_COLUMNS = 64
_FLOATS = types.CPointer(types.float64)
_SIGNATURE = types.int64(_FLOATS, _FLOATS, types.int64, _FLOATS, _FLOATS, types.float64, _FLOATS)


class Kernel(NamedTuple):
    """A kernel ready to call. The address holds only in this process."""

    address: int
    params: Floats
    scratch: int
    """How many runs of 32 floats it needs to work in."""


class Tiles(NamedTuple):
    """Two sets of rows in the form that a kernel measures."""

    kernel: Kernel
    queries: Floats
    panels: Floats


@cache
def _compile(function: KernelFunction) -> Any:
    return cfunc(_SIGNATURE, cache=True, error_model="numpy")(function)


def bind(function: KernelFunction, params: Any = (), scratch: int = 0) -> Kernel:
    return Kernel(_compile(function).address, np.array(params, dtype=np.float64), scratch)


@intrinsic  # type: ignore[untyped-decorator]
def call(_: Any, address: Any, arguments: Any) -> Any:
    """call(address, (x, panel, m, params, scratch, limit, out)): run the kernel found there."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = [context.get_value_type(kind) for kind in _SIGNATURE.args]
        function = builder.inttoptr(values[0], ir.FunctionType(ir.IntType(64), kinds).as_pointer())
        return builder.call(function, [builder.extract_value(values[1], i) for i in range(7)])

    return types.int64(types.int64, types.Tuple(_SIGNATURE.args)), generate


@inlined
def emit(out: Pointer, distances: Lanes, limit: float) -> int:
    store(out, 0, distances)
    # Gathering the bits is slow next to a short kernel, so the usual two answers go without.
    if limit == np.inf:
        return (1 << WIDTH) - 1
    within: int = bits(distances <= limit) if least_of(distances) <= limit else 0
    return within


@inlined
def measure(
    kernel: Kernel,
    rows: Floats,
    row: int,
    panels: Floats,
    panel: int,
    scratch: Floats,
    limit: float,
    out: Pointer,
) -> int:
    """Run the kernel on one of `rows` and one of `panels`; `out` is a pointer or an array."""
    m = panels.shape[1]
    x, block = pointer(rows, row * rows.shape[1]), pointer(panels, panel * m * WIDTH)
    params, space = pointer(kernel.params, 0), pointer(scratch, 0)
    within: int = call(kernel.address, (x, block, m, params, space, limit, pointer(out, 0)))
    return within


@compiled
def scratch_for(kernel: Kernel) -> Floats:
    """Working space for one thread."""
    return np.empty(kernel.scratch * WIDTH)


@compiled
def pack(rows: Floats, columns: int) -> Floats:
    """The first `columns` of the rows as panels. Spare lanes repeat the last row."""
    return pack_chosen(rows, columns, np.arange(len(rows)))


@compiled
def pack_chosen(rows: Floats, columns: int, chosen: Ints) -> Floats:
    panels, rows = np.empty((-(-len(chosen) // WIDTH), columns, WIDTH)), np.ascontiguousarray(rows)
    for panel in range(len(panels)):
        gather(rows, chosen[panel * WIDTH :], WIDTH, panels[panel:])
    return panels


@inlined
def gather(rows: Floats, chosen: Ints, lanes: int, panel: Floats) -> None:
    """Fill at least `lanes` of a panel with chosen C-ordered rows. Spare lanes repeat the last."""
    m, last, stride = panel.shape[1], len(chosen) - 1, rows.shape[1]
    # Some columns at a time, so that a wide panel is written within the cache.
    for left in range(0, m, _GATHERED_COLUMNS):
        right = min(left + _GATHERED_COLUMNS, m)
        for lane in range(0, lanes, QUAD):
            a = pointer(rows, chosen[np.uint64(min(lane, last))] * stride)
            b = pointer(rows, chosen[np.uint64(min(lane + 1, last))] * stride)
            c = pointer(rows, chosen[np.uint64(min(lane + 2, last))] * stride)
            d = pointer(rows, chosen[np.uint64(min(lane + 3, last))] * stride)
            for at in range(left, right - QUAD + 1, QUAD):
                target = pointer(panel, at * WIDTH + lane)
                transpose(target, pointer(a, at), pointer(b, at), pointer(c, at), pointer(d, at))
            for at in range(right - right % QUAD, right):
                target = pointer(panel, at * WIDTH + lane)
                target[0], target[1], target[2], target[3] = a[at], b[at], c[at], d[at]
