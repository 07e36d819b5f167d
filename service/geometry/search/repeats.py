"""Nearest neighbours in a table as it was sent, where a row may occur many times.

An index can't prune among equally distant rows, because any of them might have the lowest number.
So the search runs on the distinct rows, and each neighbour is then replaced with its copies.
"""

import numpy as np

from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import Neighbors, nearest
from service.geometry.search.top_k import finish, push
from service.metrics.base import Metric
from service.simd.jit import compiled


class TableIndex:
    def __init__(
        self, metric: Metric, rows: Rows, *, approximate: bool = False, reused: bool = False
    ) -> None:
        self.rows = rows
        # Each row's place in the index, or None when the index holds the rows as they are.
        self._groups: Ints | None = None
        distinct, positions, counts = rows.distinct()
        if approximate:
            self._groups = positions
        elif len(counts) == len(rows):
            distinct = rows
        else:
            # Numbered by their first copies, the k nearest distinct rows hold the k nearest rows.
            firsts = np.sort(np.unique(positions, return_index=True)[1])
            self._groups, distinct = np.argsort(positions[firsts])[positions], rows.take(firsts)
        self.index = Index(metric, distinct, approximate=approximate, reused=reused)
        if self._groups is not None:
            self._copies = np.argsort(self._groups, kind="stable")
            self._starts = np.append(0, np.cumsum(np.bincount(self._groups)))

    def nearest(
        self, queries: Rows | None, k: int, context: Context, radius: float = np.inf
    ) -> Neighbors:
        """The k rows nearest to each query, or without `queries` the k others nearest to each row.

        Equally distant rows come in the order of the table.
        """
        own, index, groups = queries is None, self.index, self._groups
        asking, depth = index.rows if queries is None else queries, min(k, len(index.rows) - own)
        found = nearest(index, asking, depth, context, radius=radius, own=own)
        if groups is None:
            return found
        lists = groups if own else np.arange(len(asking))
        out = Neighbors(np.empty((len(lists), k), np.int64), np.empty((len(lists), k)))
        context.unmetered().each(
            lambda block: _expand(found, lists, own, self._copies, self._starts, out, *block),
            blocks(len(lists), 2e-8 * k),
        )
        return out


def nearest_rows(
    metric: Metric, rows: Rows, queries: Rows | None, k: int, context: Context
) -> Neighbors:
    return TableIndex(metric, rows).nearest(queries, k, context)


@compiled
def _expand(
    found: Neighbors,
    lists: Ints,
    own: bool,
    copies: Ints,
    starts: Ints,
    out: Neighbors,
    start: int,
    stop: int,
) -> None:
    """Fills each query's line of `out` from the line of `found` that `lists` gives it.

    Distinct row i occurs as the rows copies[starts[i]:starts[i + 1]], which are rising.
    """
    for query in range(start, stop):
        line, rows, distances = lists[query], out.indices[query], out.distances[query]
        rows[:], distances[:] = -1, np.inf
        # A row's own copies come first.
        for place in range(-1 if own else 0, found.indices.shape[1]):
            group = line if place < 0 else found.indices[line, place]
            distance = 0.0 if place < 0 else found.distances[line, place]
            if group < 0:
                break
            for at in range(starts[group], starts[group + 1]):
                is_self = own and copies[at] == query
                if not is_self and not push(rows, distances, copies[at], distance):
                    break
        finish(rows, distances)
