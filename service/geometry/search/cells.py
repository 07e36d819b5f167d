"""Approximate neighbours under any metric, from an inverted file (IVF) with spilling.

The rows are cut into about √n cells, each around a centre. A row is listed in its *home*, the
nearest cell, and in the next nearest ones. A query is measured against the rows listed in its home.
The true neighbours of one sample of queries show how widely rows must be listed; those of a
second sample measure the recall.

Where rows with codes are their own queries, they are *paired*: a pair is measured once, for both
its rows, in the home of the one that is nearer to its centre. That takes far fewer listings too,
since an outlying row is about as near to a central row's cell as to its own.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.matrix import cross_matrix
from service.geometry.quantized.keys import EMPTY, NO_ROW
from service.geometry.rows import Rows
from service.geometry.search.code_scans import paired_keys
from service.geometry.search.exact import Neighbors
from service.geometry.search.index import Index, spatial_order
from service.geometry.search.subsets import SubsetSearch
from service.metrics.base import Metric
from service.numerics.sparse import group_sums
from service.simd.norms import SLACK

FEWEST_ROWS = 4096
# The index's boxes prune well enough in this many dimensions.
_FEW_DIMENSIONS = 6
_RECALL = 0.955
# The share of true neighbours that each limit on listing may lose: at first, and on a second try.
_LOSSES = (0.015, 0.003)
_SAMPLE_QUERIES, _PLANNING_NEIGHBORS = 160, 5
_TRAINING_ROWS_PER_CELL, _TRAINING_STEPS = 24, 3
# Listing stops at this many cells a row, or more if the pairs stay within the budget.
_ALWAYS_ALLOWED, _BUDGET_PAIRS = 32, 2e10
# With more than this share of all the pairs to measure, the exact search is as quick. It measures
# half of them where rows are paired.
_LARGEST_SHARE, _LARGEST_PAIRED_SHARE = 0.4, 0.3
_BLOCK_ROWS = 4096


class _Spill(NamedTuple):
    """A row is listed in the cells that are within both limits."""

    cells: int
    ratio: float
    """Of the distance to a cell's centre over that to the nearest centre."""


def is_worthwhile(metric: Metric, queries: int, rows: int, k: int) -> bool:
    """Whether cells could be much quicker than the exact search."""
    pruned = metric.monotone and metric.dimensions <= _FEW_DIMENSIONS
    large = rows >= FEWEST_ROWS and queries >= max(FEWEST_ROWS // 4, 4 * isqrt(rows))
    return large and 128 * k <= rows and not pruned and metric.storage.kind != "sparse"


def typical_pairs(queries: int, rows: int) -> float:
    return float((rows + 10 * queries) * rows**0.5 + 2 * _SAMPLE_QUERIES * rows)


def search(
    index: Index, queries: Rows, k: int, own: bool, context: Context
) -> tuple[Neighbors, float] | None:
    """The neighbours and their measured recall. None if the rows have too little structure."""
    rows, plain = index.rows, context.unmetered()
    table = SubsetSearch.of(index, queries, plain)
    listing = table if own else SubsetSearch.of(index, rows, plain)
    centers = _centers(listing, min(isqrt(len(rows)), len(rows) // (8 * k)), plain)
    # Cells that are near each other list the same rows, and in turn they find those in the cache.
    centers = centers.take(spatial_order(index.metric, centers))
    sample = context.rng(1).permutation(len(queries))[: 2 * _SAMPLE_QUERIES]
    truth = table.find(sample, None, k, context.stage(0.05, 0.15), own=own)
    planning, judging = slice(0, None, 2), slice(1, None, 2)
    paired = own and table.codes is not None
    asked = queries.take(sample[planning])
    ranks, ratios = _needs(index, centers, asked, truth.indices[planning], paired, plain)
    most = max(_ALWAYS_ALLOWED, int(_BUDGET_PAIRS * len(centers) / len(queries) / len(rows)))
    for attempt, loss in enumerate(_LOSSES):
        stage = plain if attempt else context.stage(0.15, 1)
        rank, ratio = np.quantile([ranks, ratios], 1 - loss, axis=1, method="higher")
        spill = _Spill(min(int(rank) + 1, most), ratio * 1.001)
        homes, listed = _list_rows(listing.among(centers, plain), spill, stage.stage(0, 0.2))
        if not own:
            to_centers, asking = table.among(centers, plain), np.arange(len(queries))
            homes = to_centers.find(asking, None, 1, plain, roughly=True).indices[:, 0]
        if paired:
            places = [np.flatnonzero(homes[cell] == number) for number, cell in enumerate(listed)]
            cells = list(zip(listed, places, strict=True))
            pairs = sum((len(cell) - members).sum() for cell, members in cells)
        else:
            pairs = np.bincount(homes, minlength=len(centers)) @ [len(cell) for cell in listed]
        if pairs > (_LARGEST_PAIRED_SHARE if paired else _LARGEST_SHARE) * len(queries) * len(rows):
            return None
        found = Neighbors(np.empty((len(homes), k), np.int64), np.empty((len(homes), k)))
        asking, scanning = np.arange(len(homes)), stage.stage(0.2, 1)
        if paired:
            asking, scanning = _pair_rows(table, cells, found, scanning), plain
        _search_cells(table, asking, homes, listed, own, found, scanning)
        # A row as near as the last true neighbour is as good as one.
        hits = found.distances[sample[judging]] <= truth.distances[judging, -1:] * SLACK
        if hits.mean() >= _RECALL or spill.cells == most:
            break
    return found, float(hits.mean())


def _centers(table: SubsetSearch, count: int, context: Context) -> Rows:
    """Random rows, moved by a few steps of k-means on a sample where rows have means."""
    drawn = context.rng(0).permutation(len(table.rows))[: _TRAINING_ROWS_PER_CELL * count]
    centers, laws = Rows(table.rows.read(drawn[:count])), table.metric.laws
    if laws.encoding != "numeric":
        return centers
    values = table.rows.read(drawn)
    for _ in range(_TRAINING_STEPS):
        homes = table.among(centers, context).find(drawn, None, 1, context, roughly=True)[0][:, 0]
        sums, sizes = (
            group_sums(values, homes, len(centers)),
            np.bincount(homes, None, len(centers)),
        )
        divisors = np.linalg.norm(sums, axis=1) if laws.center == "direction" else sizes
        if divisors.any():
            centers = Rows(sums[divisors > 0] / divisors[divisors > 0, None])
    return centers


def _needs(
    index: Index, centers: Rows, queries: Rows, neighbors: Ints, paired: bool, context: Context
) -> tuple[Floats, Floats]:
    """For some of the queries' true neighbours, the least `_Spill` that finds each."""
    spaced = neighbors[:, :: -max(1, neighbors.shape[1] // _PLANNING_NEIGHBORS)]
    hosts, distances = (
        cross_matrix(index.metric, Rows(rows.read(slice(None))), centers, context)
        for rows in (queries, index.rows.take(spaced.ravel()))
    )
    hosts = np.repeat(hosts, spaced.shape[1], axis=0)
    if paired:
        swap = hosts.min(axis=1) > distances.min(axis=1)
        hosts[swap], distances[swap] = distances[swap], hosts[swap]
    needed = distances[np.arange(len(distances)), hosts.argmin(axis=1)]
    nearest = distances.min(axis=1)
    with np.errstate(all="ignore"):
        ratios = np.where(needed > nearest, needed / nearest, 1)
    return (distances <= needed[:, None]).sum(axis=1) - 1.0, np.minimum(ratios, 1e300)


def _list_rows(
    to_centers: SubsetSearch, spill: _Spill, context: Context
) -> tuple[Ints, list[Ints]]:
    """Each row's home, and the rows listed in each cell, from the most central to the least."""
    count, inner = len(to_centers.queries), context.single()
    homes, from_home = np.empty(count, np.int64), np.empty(count)

    def list_block(start: int) -> Ints:
        rows = np.arange(start, min(start + _BLOCK_ROWS, count))
        cells, distances = to_centers.find(rows, None, spill.cells, inner, roughly=True)
        homes[rows], from_home[rows] = cells[:, 0], distances[:, 0]
        keys: Ints = cells * count + rows[:, None]
        return keys[distances / spill.ratio <= distances[:, :1]]

    parts = context.each(list_block, range(0, count, _BLOCK_ROWS))
    by_rank, shifts = np.argsort(from_home, stable=True), np.empty(count, np.int64)
    shifts[by_rank] = np.arange(count) - by_rank
    for part in parts:
        part += shifts[part % count]  # A key now holds its row's rank.
    keys = np.concatenate(parts)
    parts.clear()
    keys.sort()
    starts = np.searchsorted(keys, count * np.arange(1, len(to_centers.rows)))
    return homes, [by_rank[cell % count] for cell in np.split(keys, starts)]


def _pair_rows(
    table: SubsetSearch, cells: list[tuple[Ints, Ints]], found: Neighbors, context: Context
) -> Ints:
    """Fills `found`, except for the rows that it returns: those with a short or blurred list."""
    assert table.codes is not None
    codes = table.codes[0]
    keys = paired_keys(codes, cells, found.indices.shape[1], context.stage(0, 0.8))
    settled = (keys[:, -1] != EMPTY) & (codes.squares(keys[:, -1]) >= codes.blur)
    # The rows of a cell share their neighbours, which then stay in the cache.
    order = np.concatenate([rows[places] for rows, places in cells])
    order = order[settled[order]]

    def measure(block: slice, _: Context) -> None:
        rows = order[block]
        found.indices[rows], found.distances[rows] = table.measure(rows, keys[rows] & NO_ROW)

    table.in_blocks(measure, len(order), context.stage(0.8, 1))
    return np.flatnonzero(~settled)


def _search_cells(
    table: SubsetSearch,
    queries: Ints,
    homes: Ints,
    listed: list[Ints],
    own: bool,
    found: Neighbors,
    context: Context,
) -> None:
    """Fills `found` for these queries, by an exact search of the rows listed in their homes."""
    order, inner = queries[np.argsort(homes[queries], stable=True)], context.single()
    asking = np.split(order, np.searchsorted(homes[order], np.arange(1, len(listed))))
    k = found.indices.shape[1]

    def search_cell(part: tuple[Ints, Ints | None]) -> None:
        found.indices[part[0]], found.distances[part[0]] = table.find(*part, k, inner, own=own)

    # The queries of a cell that lists too few rows are measured against every row.
    full = [(one, rows) for one, rows in zip(asking, listed, strict=True) if len(rows) > k]
    short = [one for one, rows in zip(asking, listed, strict=True) if len(rows) <= k]
    parts = [(np.concatenate([order[:0], *short]), None), *full]
    context.each(search_cell, [part for part in parts if len(part[0])])
