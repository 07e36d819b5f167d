"""Exact neighbours from a shortlist, which lower bounds on the distances picked."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.simd.jit import compiled
from service.simd.kernel import Kernel, gather, measure, scratch_for
from service.simd.lanes import WIDTH
from service.simd.norms import SLACK


class Shortlist(NamedTuple):
    rows: Ints
    """A line per query, roughly nearest first, and ending in -1 where it has room."""
    unlisted: Floats
    """No other row within the radius is nearer than this."""


def settle(
    index: Index,
    queries: Rows,
    order: Ints,
    shortlist: Shortlist,
    k: int,
    radius: float,
    context: Context,
) -> tuple[Ints, Floats, Flags]:
    """The k nearest listed rows of `queries[order]`, and the queries that may have nearer ones."""
    listed, unlisted = shortlist
    found, distances = np.full((len(order), k), -1), np.full((len(order), k), np.inf)
    # The last query's rows may stay in spare lanes only where they can't sway a last digit.
    table = (
        index.metric.kernel(),
        index.rows.whole(),
        queries.whole(),
        not index.metric.laws.euclidean_space,
    )

    def run(block: tuple[int, int]) -> None:
        part = slice(*block)
        _measure_listed(*table, order[part], listed[part], radius, found[part], distances[part])

    seconds = max(listed.shape[1], WIDTH) * (index.metric.pair_seconds + 3e-10 * queries.width)
    context.each(run, blocks(len(order), seconds))
    last = np.minimum(distances[:, -1], radius)
    return found, distances, (unlisted <= last * SLACK) & (unlisted < np.inf)


@compiled
def _measure_listed(
    kernel: Kernel,
    rows: Floats,
    queries: Floats,
    fill_panel: bool,
    order: Ints,
    listed: Ints,
    radius: float,
    found: Ints,
    distances: Floats,
) -> None:
    scratch, out, k = scratch_for(kernel), np.empty(WIDTH), found.shape[1]
    panel = np.zeros((1, rows.shape[1], WIDTH))
    for slot in range(len(order)):
        chosen, nearest, lengths, size = listed[slot], found[slot], distances[slot], 0
        while size < len(chosen) and chosen[size] >= 0:
            size += 1
        for first in range(0, size, WIDTH):
            lanes = min(WIDTH, size - first)
            gather(rows, chosen[first:size], WIDTH if fill_panel else lanes, panel)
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
