"""Re-ranking: exact neighbours from a shortlist that was picked by lower bounds."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.top_k import finish, push
from service.simd.jit import compiled
from service.simd.kernel import Kernel, gather, measure, scratch_for
from service.simd.lanes import WIDTH
from service.simd.norms import SLACK


class Shortlist(NamedTuple):
    rows: Ints
    """A line per query, roughly nearest first, and ending in -1 where it has room."""
    unlisted: Floats
    """No other row within the radius is nearer than this."""


def rerank(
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
    # Spare lanes still hold an earlier query's rows. Outside a Euclidean space those could change
    # a last digit, so there the whole panel is filled.
    fill_panel = not index.metric.laws.euclidean_space
    table = index.metric.kernel(), index.rows.whole(), queries.whole(), fill_panel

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
    scratch, out = scratch_for(kernel), np.empty(WIDTH)
    panel = np.zeros((1, rows.shape[1], WIDTH))
    for slot in range(len(order)):
        chosen, nearest, lengths, size = listed[slot], found[slot], distances[slot], 0
        while size < len(chosen) and chosen[size] >= 0:
            size += 1
        for first in range(0, size, WIDTH):
            lanes = min(WIDTH, size - first)
            gather(rows, chosen[first:size], WIDTH if fill_panel else lanes, panel)
            measure(kernel, queries, order[slot], panel, 0, scratch, np.inf, out)
            for lane in range(lanes):
                if out[lane] <= radius:
                    push(nearest, lengths, chosen[first + lane], out[lane])
        finish(nearest, lengths)
