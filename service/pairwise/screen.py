"""Exact neighbours in a Euclidean space, from a shortlist among rows rounded to integers.

With more than a few columns a search is bound by arithmetic, and 16-bit integers go four times as
fast as floats. Their distances, less the rounding, are lower bounds. The rows with the lowest
bounds are then measured exactly, and the bound of the next one shows whether any could be missing.
"""

from typing import NamedTuple

import numpy as np

from service.arrays import Flags, Floats, Ints
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, gather, measure, scratch_for
from service.compiled.lanes import WIDTH
from service.compiled.norms import SLACK
from service.context import Context
from service.pairwise.blocks import blocks
from service.pairwise.index import Index
from service.pairwise.rounded import grid_for, round_rows
from service.pairwise.sweep import NO_ROW, sweep

_FEWEST_COLUMNS, _FEWEST_QUERIES, _FEWEST_ROWS_PER_NEIGHBOR = 9, 128, 100


class Screened(NamedTuple):
    found: Ints
    distances: Floats
    doubtful: Flags
    """The queries whose lists may lack a row, and so need the plain search."""


def worth_screening(index: Index, queries: int, k: int) -> bool:
    count, width = index.rows.shape
    enough = queries >= _FEWEST_QUERIES and count >= _FEWEST_ROWS_PER_NEIGHBOR * (k + 4)
    # Boxes prune better than balls, and cope with a column more for each doubling of the rows.
    wide = width >= max(_FEWEST_COLUMNS, count.bit_length() - 6)
    return index.metric.laws.euclidean_space and wide and enough


def screen(
    index: Index, queries: Floats, order: Ints, k: int, radius: float, own: bool, context: Context
) -> Screened | None:
    """As `search`, for `queries[order]`. None when the rows are too large or small to round."""
    rows, grid = index.rows, grid_for(index.rows, queries)
    if grid is None:
        return None
    plain, angular = context.unmetered(), index.metric.laws.center == "direction"
    rounded = round_rows(rows, index.order, grid, plain)
    asking = rounded if own and len(order) == len(rows) else round_rows(queries, order, grid, plain)
    # Between unit rows, an angular distance is half the squared Euclidean one.
    steps = ((2 * radius) ** 0.5 if angular else radius) * SLACK / grid.step + grid.rounding
    listed = k + 3 + k // 8 + int(grid.rounding / 3)
    keys = sweep(asking, rounded, listed, steps, own, context)
    found, distances = np.full((len(order), k), -1), np.full((len(order), k), np.inf)
    unlisted, kernel = np.empty(len(order)), index.metric.kernel()

    def settle(block: tuple[int, int]) -> None:
        part = slice(*block)
        answers = found[part], distances[part], unlisted[part]
        _settle(kernel, rows, queries, order[part], keys[part], grid.rounding, radius, *answers)

    plain.each(settle, blocks(len(order), 1e-9 * k * (rows.shape[1] + 10)))
    unlisted = np.maximum(unlisted - grid.rounding, 0) * grid.step
    unlisted = unlisted**2 / 2 if angular else unlisted
    last = np.minimum(distances[:, -1], radius)
    return Screened(found, distances, (unlisted <= last * SLACK) & (unlisted < np.inf))


@compiled
def _settle(
    kernel: Kernel,
    rows: Floats,
    queries: Floats,
    order: Ints,
    keys: Ints,
    rounding: float,
    radius: float,
    found: Ints,
    distances: Floats,
    unlisted: Floats,
) -> None:
    """Measure the shortlisted rows that may be among the nearest, and keep those that are.

    `unlisted` gets the fewest steps that any other rounded row is away.
    """
    scratch, out, (m, k) = scratch_for(kernel), np.empty(WIDTH), (rows.shape[1], found.shape[1])
    panel, chosen = np.zeros((1, m, WIDTH)), np.empty(keys.shape[1], np.int64)
    for slot in range(len(order)):
        listed, nearest, lengths = keys[slot], found[slot], distances[slot]
        far, size = (np.sqrt(2.0 * (listed[k - 1] >> 32) + 2) + 2 * rounding) ** 2 / 2, 0
        while size < len(listed) and listed[size] & NO_ROW != NO_ROW and listed[size] >> 32 <= far:
            size += 1
        bound = listed[min(size, len(listed) - 1)]
        unlisted[slot] = np.inf if bound & NO_ROW == NO_ROW else np.sqrt(2.0 * max(bound >> 32, 0))
        for place in range(size):
            chosen[place] = listed[place] & NO_ROW
        for first in range(0, size, WIDTH):
            lanes = min(WIDTH, size - first)
            gather(rows, chosen[first:size], lanes, panel)
            measure(kernel, queries, order[slot], panel, 0, scratch, np.inf, out)
            # The shortlist is nearly in order already, which suits insertion.
            for lane in range(lanes):
                place, entry = min(first + lane, k), (out[lane], chosen[first + lane])
                if entry[0] > radius:
                    continue
                while place and entry < (lengths[place - 1], nearest[place - 1]):
                    if place < k:
                        lengths[place], nearest[place] = lengths[place - 1], nearest[place - 1]
                    place -= 1
                if place < k:
                    lengths[place], nearest[place] = entry
