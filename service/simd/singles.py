"""The squared distance to a scaled float32 row, which is widened in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from service.core.arrays import Floats, Singles
from service.simd.jit import inlined
from service.simd.lanes import broadcast, call_llvm, primitive, run_at

# A whole `Lanes` of sums would leave no registers for the widening.
_RUN = 16
_WIDE, _NARROW = (ir.VectorType(kind, _RUN) for kind in (ir.DoubleType(), ir.FloatType()))


def _sum_runs(builder: Any, doubles: Any, singles: Any, runs: Any, scale: Any) -> Any:
    squares, scales = cgutils.alloca_once_value(builder, _WIDE(0)), broadcast(builder, scale, _WIDE)
    with cgutils.for_range(builder, runs) as loop:
        wide = builder.load(run_at(builder, doubles, loop.index, _WIDE), align=8)
        narrow = builder.load(run_at(builder, singles, loop.index, _NARROW), align=4)
        # Not fused, so that a row is at exactly 0 from its own float64 form.
        gap = builder.fsub(wide, builder.fmul(builder.fpext(narrow, _WIDE), scales))
        added = call_llvm(builder, f"fmuladd.v{_RUN}f64", _WIDE, gap, gap, builder.load(squares))
        builder.store(added, squares)
    name, zero = f"vector.reduce.fadd.v{_RUN}f64", _WIDE.element(0)
    return call_llvm(builder, name, zero.type, zero, builder.load(squares), fastmath=("reassoc",))


_squares_of_runs = primitive(types.float64, _sum_runs)


@inlined
def squared_distance_to_singles(row: Floats, singles: Singles, scale: float) -> float:
    """Over the columns of `singles`."""
    runs = len(singles) // _RUN
    total: float = _squares_of_runs(row, singles, runs, scale)
    for column in range(runs * _RUN, len(singles)):
        total += (row[np.uint64(column)] - singles[np.uint64(column)] * scale) ** 2
    return total
