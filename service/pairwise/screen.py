"""A shortlist of neighbours in a Euclidean space, from rows rounded to 16-bit integers.

Where an index prunes little, a search is bound by arithmetic, and small integers go four times as
fast as floats. Their distances, less the rounding, are lower bounds. The rows with the lowest
bounds are then measured exactly, and the bound of the last one shows whether any could be missing.
"""

import numpy as np

from service.arrays import Floats, Ints
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, Tiles, bind, emit, measure, pack, scratch_for
from service.compiled.lanes import WIDTH, Pointer, least_of, load, pointer, sqrt
from service.compiled.norms import SLACK
from service.compiled.words import short_products
from service.metrics.base import Metric
from service.pairwise.index import Index

# Rows no longer than this keep every coordinate within an int16 and every product within an int32.
_LONGEST = 32_000
_FEWEST_COLUMNS, _FEWEST_QUERIES, _FEWEST_ROWS_PER_NEIGHBOR = 12, 128, 100


def worth_screening(metric: Metric, index: Index, queries: int, k: int) -> bool:
    count, width = index.rows.shape
    enough = queries >= _FEWEST_QUERIES and count >= _FEWEST_ROWS_PER_NEIGHBOR * (k + 4)
    return metric.laws.euclidean_space and width >= _FEWEST_COLUMNS and enough


def lower_bound(
    x: Pointer, panel: Pointer, m: int, params: Pointer, _: Pointer, limit: float, out: Pointer
) -> int:
    """A row is its squared length, then its integers. `params`: the step, 1/step, the rounding."""
    products = short_products(pointer(x, 1), pointer(panel, WIDTH), m - 1)
    squares, reach = load(panel, 0) - 2 * products, limit * params[1] + params[2]
    if least_of(squares) > reach * reach * SLACK - x[0]:
        return 0
    return emit(out, (sqrt(squares + x[0]) - params[2]) * params[0], limit)


def rounded_leaves(index: Index, queries: Floats) -> Tiles | None:
    """Tiles that give lower bounds on Euclidean distance; None for rows of extreme size."""
    center = index.rows[:: max(1, len(index.rows) // 256)].mean(axis=0)
    step = _longest(index.rows, center) / _LONGEST
    if not 1e-140 < step < 1e140 or (
        queries is not index.rows and _longest(queries, center) > 1e140
    ):
        return None
    rows, rounding = _round(index.rows, center, step)
    own, own_rounding = (rows, rounding) if queries is index.rows else _round(queries, center, step)
    kernel = bind(lower_bound, [step, 1 / step, rounding + own_rounding + 1e-6])
    return Tiles(kernel, own, pack(rows[index.order], rows.shape[1]))


@compiled
def _longest(rows: Floats, center: Floats) -> float:
    longest = 0.0
    for row in rows:
        longest = max(longest, _squared_length(row, center))
    return float(np.sqrt(longest))


@compiled
def _squared_length(row: Floats, center: Floats) -> float:
    total = 0.0
    for column in range(len(row)):
        total += (row[column] - center[column]) ** 2
    return total


@compiled
def _round(rows: Floats, center: Floats, step: float) -> tuple[Floats, float]:
    """The packed rows, and the farthest that rounding moved one, in steps."""
    count, m = rows.shape
    packed, worst = np.zeros((count, 1 + (m + 3) // 4)), 0.0
    shorts = packed.view(np.int16)
    for row in range(count):
        # A query outside the rows' ball is drawn in to its surface, which is nearer to them all.
        scale = 1 / max(step, np.sqrt(_squared_length(rows[row], center)) / _LONGEST)
        squares, moved = 0.0, 0.0
        for column in range(m):
            exact = (rows[row, column] - center[column]) * scale
            whole = np.rint(exact)
            shorts[row, 4 + column] = np.int16(whole)
            squares += whole * whole
            moved += (whole - exact) ** 2
        packed[row, 0], worst = squares, max(worst, moved)
    return packed, float(np.sqrt(worst))


@compiled
def measure_shortlists(
    kernel: Kernel, rows: Floats, queries: Floats, order: Ints, found: Ints, distances: Floats
) -> None:
    """Replace each shortlist's bounds with exact distances, and sort it again."""
    scratch, out = scratch_for(kernel), np.empty(WIDTH)
    m = rows.shape[1]
    panel = np.zeros((1, m, WIDTH))
    for slot in range(len(order)):
        listed, lengths = found[slot], distances[slot]
        size = np.sum(listed >= 0)
        for first in range(0, size, WIDTH):
            lanes = min(WIDTH, size - first)
            # Eight columns at a time, so that a wide panel is written within the cache.
            for left in range(0, m, 8):
                for lane in range(lanes):
                    source, target = pointer(rows, listed[first + lane] * m), pointer(panel, lane)
                    for column in range(left, min(left + 8, m)):
                        target[column * WIDTH] = source[column]
            measure(kernel, queries, order[slot], panel, 0, scratch, np.inf, out)
            # The list is nearly sorted already, which suits insertion.
            for lane in range(lanes):
                place, entry = first + lane, (out[lane], listed[first + lane])
                while place and entry < (lengths[place - 1], listed[place - 1]):
                    lengths[place], listed[place] = lengths[place - 1], listed[place - 1]
                    place -= 1
                lengths[place], listed[place] = entry
