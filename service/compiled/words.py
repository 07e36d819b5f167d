"""Kernels' arithmetic on columns that hold packed integers in the place of floats."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from service.compiled.lanes import LANES, WIDTH, call_llvm, primitive, run_at

_INT16, _INT32, _INT64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)


def _pick(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(places))(places))


def _add_neighbors(builder: Any, vector: Any) -> Any:
    even, odd = (list(range(first, vector.type.count, 2)) for first in (0, 1))
    return builder.add(_pick(builder, vector, even), _pick(builder, vector, odd))


def _short_products(builder: Any, x: Any, panel: Any, words: Any) -> Any:
    shorts, wide = ir.VectorType(_INT16, 4 * WIDTH), ir.VectorType(_INT32, 4 * WIDTH)
    sums = cgutils.alloca_once_value(builder, ir.VectorType(_INT32, 2 * WIDTH)(None))
    with cgutils.for_range(builder, words) as loop:
        word = builder.load(builder.gep(x, [loop.index]))
        own = _pick(builder, builder.bitcast(word, ir.VectorType(_INT16, 4)), [0, 1, 2, 3] * WIDTH)
        others = builder.bitcast(builder.load(run_at(builder, panel, loop.index), align=8), shorts)
        # In this form LLVM finds the processor's multiply-and-add for 16-bit integers.
        products = builder.mul(builder.sext(own, wide), builder.sext(others, wide))
        builder.store(builder.add(builder.load(sums), _add_neighbors(builder, products)), sums)
    totals = _add_neighbors(builder, builder.load(sums))
    return builder.sitofp(totals, ir.VectorType(ir.DoubleType(), WIDTH))


def _common_bits(builder: Any, x: Any, panel: Any, words: Any) -> Any:
    longs = ir.VectorType(_INT64, WIDTH)
    sums = cgutils.alloca_once_value(builder, longs(None))
    with cgutils.for_range(builder, words) as loop:
        word = builder.bitcast(builder.load(builder.gep(x, [loop.index])), ir.VectorType(_INT64, 1))
        others = builder.bitcast(builder.load(run_at(builder, panel, loop.index), align=8), longs)
        both = builder.and_(_pick(builder, word, [0] * WIDTH), others)
        counts = call_llvm(builder, f"ctpop.v{WIDTH}i64", longs, both)
        builder.store(builder.add(builder.load(sums), counts), sums)
    totals = builder.trunc(builder.load(sums), ir.VectorType(_INT32, WIDTH))
    return builder.sitofp(totals, ir.VectorType(ir.DoubleType(), WIDTH))


common_bits = primitive(LANES, _common_bits)
"""common_bits(x, panel, words): how many bits are set in both rows, of 64 in each column."""
short_products = primitive(LANES, _short_products)
"""short_products(x, panel, words): dot products of rows that hold four int16 in each column."""
