"""Nearest neighbours in a table as it was sent, where a row may occur many times.

An index can't prune among equally distant rows, because any of them might have the lowest number.
So the search runs on the distinct rows, and each neighbour is then replaced with its copies.
"""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import Neighbors, nearest
from service.geometry.search.top_k import finish, push
from service.metrics.base import Metric
from service.simd.jit import compiled


def nearest_rows(
    metric: Metric, rows: Rows, queries: Rows | None, k: int, context: Context
) -> Neighbors:
    """The k rows nearest to each query, or without `queries` the k others nearest to each row.

    Equally distant rows come in the order of the table.
    """
    own, (positions, counts) = queries is None, rows.distinct()[1:]
    if len(counts) == len(rows):
        return nearest(
            Index(metric, rows), rows if queries is None else queries, k, context, own=own
        )
    # Numbered by their first copies, the k nearest distinct rows hold all of the k nearest rows.
    firsts = np.sort(np.unique(positions, return_index=True)[1])
    groups = np.argsort(positions[firsts])[positions]
    copies = np.argsort(groups, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(groups)))
    distinct = rows.take(firsts)
    asking, depth = distinct if queries is None else queries, min(k, len(distinct) - own)
    found = nearest(Index(metric, distinct), asking, depth, context, own=own)
    # A row finds itself among its copies, so it needs one more.
    shape = len(asking), k + own
    out = Neighbors(np.full(shape, -1), np.full(shape, np.inf))
    context.unmetered().each(
        lambda block: _expand(found, own, copies, starts, out, *block),
        blocks(len(asking), 2e-8 * k),
    )
    return _without_self(out.indices[groups], out.distances[groups]) if own else out


@compiled
def _expand(
    found: Neighbors, own: bool, copies: Ints, starts: Ints, out: Neighbors, start: int, stop: int
) -> None:
    """Distinct row i occurs as the rows copies[starts[i]:starts[i + 1]], which are rising."""
    for query in range(start, stop):
        rows, distances = out.indices[query], out.distances[query]
        for place in range(-1 if own else 0, found.indices.shape[1]):
            group = query if place < 0 else found.indices[query, place]
            distance = 0.0 if place < 0 else found.distances[query, place]
            for row in copies[starts[group] : starts[group + 1]]:
                if not push(rows, distances, row, distance):
                    break
        finish(rows, distances)


def _without_self(indices: Ints, distances: Floats) -> Neighbors:
    """Drop each row from its own list, or the last entry from a list that doesn't hold it."""
    kept = indices != np.arange(len(indices))[:, None]
    kept[kept.all(axis=1), -1] = False
    return Neighbors(indices[kept].reshape(len(kept), -1), distances[kept].reshape(len(kept), -1))
