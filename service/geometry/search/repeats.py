"""Nearest neighbours in a table as it was sent, where a row may occur many times.

An index can't prune among equally distant rows, because any of them might have the lowest number.
So the search runs on the distinct rows, and each neighbour is then replaced with its copies.
"""

import numpy as np

from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.exact import without_self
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
        # A row finds itself among its copies, so it needs one more.
        shape = len(asking), k + own
        out = Neighbors(np.full(shape, -1), np.full(shape, np.inf))
        context.unmetered().each(
            lambda block: _expand(found, own, self._copies, self._starts, out, *block),
            blocks(len(asking), 2e-8 * k),
        )
        if own:
            out = Neighbors(out.indices[groups], out.distances[groups])
        return without_self(out, np.arange(len(groups))) if own else out


def nearest_rows(
    metric: Metric, rows: Rows, queries: Rows | None, k: int, context: Context
) -> Neighbors:
    return TableIndex(metric, rows).nearest(queries, k, context)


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
            if group < 0:
                break
            for row in copies[starts[group] : starts[group + 1]]:
                if not push(rows, distances, row, distance):
                    break
        finish(rows, distances)
