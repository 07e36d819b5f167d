"""Kernels' arithmetic on columns that hold packed bits in the place of floats."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from service.simd.lanes import LANES, WIDTH, call_llvm, primitive, run_at, shuffle

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _common_bits(builder: Any, x: Any, panel: Any, words: Any) -> Any:
    longs = ir.VectorType(_INT64, WIDTH)
    sums = cgutils.alloca_once_value(builder, longs(None))
    with cgutils.for_range(builder, words) as loop:
        word = builder.bitcast(builder.load(builder.gep(x, [loop.index])), ir.VectorType(_INT64, 1))
        others = builder.bitcast(builder.load(run_at(builder, panel, loop.index), align=8), longs)
        both = builder.and_(shuffle(builder, word, [0] * WIDTH), others)
        counts = call_llvm(builder, f"ctpop.v{WIDTH}i64", longs, both)
        builder.store(builder.add(builder.load(sums), counts), sums)
    totals = builder.trunc(builder.load(sums), ir.VectorType(_INT32, WIDTH))
    return builder.sitofp(totals, ir.VectorType(ir.DoubleType(), WIDTH))


common_bits = primitive(LANES, _common_bits)
"""common_bits(x, panel, words): how many bits are set in both rows, of 64 in each column."""
