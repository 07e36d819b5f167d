"""Euclidean distances between rows of 16-bit integers, a tile of 4 by 16 at a time.

A row is a run of int32 words: half its squared length, then two coordinates in each word. A panel
holds 16 rows, word by word. Each load then serves several rows, and the 64 sums fit in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from service.core.arrays import Words
from service.simd.jit import inlined
from service.simd.lanes import broadcast, call_llvm, primitive, run_at, shuffle

TILE_ROWS, TILE_LANES = 4, 16

_INT16, _INT32, _INT64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_WORDS = ir.VectorType(_INT32, TILE_LANES)


def _line(builder: Any, memory: Any, line: Any) -> Any:
    return builder.gep(builder.bitcast(memory, _WORDS.as_pointer()), [line])


def _repeated(builder: Any, memory: Any, offset: Any) -> Any:
    return broadcast(builder, builder.load(builder.gep(memory, [offset])), _WORDS)


def _extreme(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed(symbol, a, b), a, b)


def _pair_products(builder: Any, a: Any, b: Any) -> Any:
    """In this form LLVM finds the processor's multiply-and-add for 16-bit integers."""
    shorts, wide = (ir.VectorType(kind, 2 * TILE_LANES) for kind in (_INT16, _INT32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, shorts), wide) for v in (a, b)))
    even, odd = (shuffle(builder, products, range(first, wide.count, 2)) for first in (0, 1))
    return builder.add(even, odd)


def _tile(builder: Any, rows: Any, panel: Any, words: Any) -> list[Any]:
    starts = [builder.mul(words, _INT64(row)) for row in range(TILE_ROWS)]
    dots = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in starts]
    with cgutils.for_range(builder, words, start=_INT64(1)) as loop:
        others = builder.load(_line(builder, panel, loop.index), align=4)
        for start, dot in zip(starts, dots, strict=True):
            own = _repeated(builder, rows, builder.add(start, loop.index))
            builder.store(builder.add(builder.load(dot), _pair_products(builder, own, others)), dot)
    lengths = builder.load(_line(builder, panel, _INT64(0)), align=4)
    return [
        builder.sub(builder.add(lengths, _repeated(builder, rows, start)), builder.load(dot))
        for start, dot in zip(starts, dots, strict=True)
    ]


def _half_squares(builder: Any, rows: Any, panel: Any, words: Any, out: Any) -> Any:
    for row, halves in enumerate(_tile(builder, rows, panel, words)):
        builder.store(halves, _line(builder, out, _INT64(row)), 4)
    return cgutils.voidptr_t(None)


def _run_products(builder: Any, one: Any, other: Any, runs: Any) -> Any:
    dots = cgutils.alloca_once_value(builder, _WORDS(None))
    with cgutils.for_range(builder, runs) as loop:
        pair = (builder.load(_line(builder, row, loop.index), align=4) for row in (one, other))
        builder.store(builder.add(builder.load(dots), _pair_products(builder, *pair)), dots)
    total = call_llvm(builder, f"vector.reduce.add.v{TILE_LANES}i32", _INT32, builder.load(dots))
    return builder.sext(total, _INT64)


def _two_nearest(builder: Any, rows: Any, count: Any, panel: Any, words: Any, out: Any) -> Any:
    best, second, winner = (cgutils.alloca_once_value(builder, _WORDS(2**31 - 1)) for _ in range(3))
    with cgutils.for_range_slice(builder, _INT64(0), count, _INT64(TILE_ROWS)) as (first, _):
        tile = _tile(builder, builder.gep(rows, [builder.mul(first, words)]), panel, words)
        for row, halves in enumerate(tile):
            least = builder.load(best)
            loser = _extreme(builder, ">", halves, least)
            number = builder.add(
                broadcast(builder, builder.trunc(first, _INT32), _WORDS), _WORDS(row)
            )
            wins = builder.icmp_signed("<", halves, least)
            builder.store(builder.select(wins, number, builder.load(winner)), winner)
            builder.store(_extreme(builder, "<", loser, builder.load(second)), second)
            builder.store(_extreme(builder, "<", halves, least), best)
    singles = ir.VectorType(ir.FloatType(), TILE_LANES)

    def root(halves: Any) -> Any:
        half = builder.sitofp(_extreme(builder, ">", halves, _WORDS(0)), singles)
        return call_llvm(builder, f"sqrt.v{TILE_LANES}f32", singles, builder.fadd(half, half))

    lines = (
        builder.sitofp(builder.load(winner), singles),
        root(builder.add(builder.load(best), _WORDS(1))),
        root(builder.load(second)),
    )
    for line, values in enumerate(lines):
        builder.store(values, run_at(builder, out, _INT64(line), singles), 4)
    return cgutils.voidptr_t(None)


def _within(builder: Any, tile: Any, row_limits: Any, lane_limits: Any) -> Any:
    mask, lanes = _INT64(0), builder.load(_line(builder, lane_limits, _INT64(0)), align=4)
    for row in range(TILE_ROWS):
        limits = _extreme(builder, ">", _repeated(builder, row_limits, _INT64(row)), lanes)
        values = builder.load(_line(builder, tile, _INT64(row)), align=4)
        near = builder.bitcast(builder.icmp_signed("<=", values, limits), ir.IntType(TILE_LANES))
        mask = builder.or_(mask, builder.shl(builder.zext(near, _INT64), _INT64(row * TILE_LANES)))
    return mask


half_squares = primitive(types.none, _half_squares)
"""half_squares(rows, panel, words, tile): d²/2 for each pair, or up to 1 less, from rounding."""
two_nearest = primitive(types.none, _two_nearest)
"""two_nearest(rows, count, panel, words, out): three lines of float32, with for each lane the
nearest of `count` rows, the most that it is away, and the least that any other is."""
within = primitive(types.int64, _within)
"""within(tile, row_limits, lane_limits): a bit for each pair within its row's or lane's limit."""
word_pointer = primitive(types.CPointer(types.int32), lambda ir_, memory, at: ir_.gep(memory, [at]))
"""word_pointer(memory, offset): as `lanes.pointer`, for words."""
_dot_of_runs = primitive(types.int64, _run_products)


@inlined
def half_square(one: Words, other: Words) -> int:
    """What `half_squares` gives, for a single pair of rows."""
    runs = (len(one) - 1) // TILE_LANES
    dot = _dot_of_runs(word_pointer(one, 1), word_pointer(other, 1), runs)
    for word in range(1 + runs * TILE_LANES, len(one)):
        a, b = one[np.uint64(word)], other[np.uint64(word)]
        dot += np.int16(a) * np.int16(b) + (a >> 16) * (b >> 16)
    return int(one[0] + other[0] - dot)
