"""A shortlist of neighbours in a Euclidean space, from rows rounded to 16-bit integers.

With more than a few columns a search is bound by arithmetic, and small integers go four times as
fast as floats. Their distances, less the rounding, are lower bounds.
"""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.rounded import grid_for, round_rows
from service.geometry.search.shortlist import Shortlist
from service.geometry.search.sweep import NO_ROW, sweep
from service.simd.jit import compiled
from service.simd.norms import SLACK

_FEWEST_COLUMNS, _FEWEST_QUERIES, _FEWEST_ROWS_PER_NEIGHBOR = 9, 32, 4
# With fewer cells than these, rounding and settling take longer than they save.
_FEWEST_QUERY_CELLS, _FEWEST_CELLS, _CELLS_PER_NEIGHBOR = 4000, 20_000, 250


def worth_screening(index: Index, queries: int, k: int) -> bool:
    count, width = len(index.rows), index.rows.width
    enough = (
        queries >= max(_FEWEST_QUERIES, _FEWEST_QUERY_CELLS / width)
        and count >= _FEWEST_ROWS_PER_NEIGHBOR * (k + 4)
        and count * width >= _FEWEST_CELLS + _CELLS_PER_NEIGHBOR * k
    )
    # Boxes prune better than balls, and cope with a column more for each doubling of the rows.
    wide = width >= max(_FEWEST_COLUMNS, count.bit_length() - 6)
    return index.metric.laws.euclidean_space and wide and enough


def screen(
    index: Index, queries: Rows, order: Ints, k: int, radius: float, own: bool, context: Context
) -> Shortlist | None:
    """For `queries[order]`. None when the rows are too large or small to round."""
    rows, grid = index.rows.whole(), grid_for(index.rows.whole(), queries.whole())
    if grid is None:
        return None
    plain, angular = context.unmetered(), index.metric.laws.center == "direction"
    rounded = round_rows(rows, index.order, grid, plain)
    asking = rounded if own else round_rows(queries.whole(), order, grid, plain)
    # Between unit rows, an angular distance is half the squared Euclidean one.
    steps = ((2 * radius) ** 0.5 if angular else radius) * SLACK / grid.step + grid.rounding
    listed = k + 3 + k // 8 + int(grid.rounding / 3)
    keys = sweep(asking, rounded, listed, steps, context)[: len(order)]
    unlisted = np.maximum(_to_rows(keys, k, grid.rounding) - grid.rounding, 0) * grid.step
    return Shortlist(keys, unlisted**2 / 2 if angular else unlisted)


@compiled
def _to_rows(keys: Ints, k: int, rounding: float) -> Floats:
    """Replace each key with its row, or with -1 if it is clearly not among the k nearest.

    Returns the fewest steps that any row not kept is away.
    """
    unlisted = np.empty(len(keys))
    for slot, line in enumerate(keys):
        far, size = (np.sqrt(2.0 * (line[k - 1] >> 32) + 2) + 2 * rounding) ** 2 / 2, 0
        while size < len(line) and line[size] & NO_ROW != NO_ROW and line[size] >> 32 <= far:
            size += 1
        bound = line[min(size, len(line) - 1)]
        unlisted[slot] = np.inf if bound & NO_ROW == NO_ROW else np.sqrt(2.0 * max(bound >> 32, 0))
        for place in range(len(line)):
            line[place] = line[place] & NO_ROW if place < size else -1
    return unlisted
