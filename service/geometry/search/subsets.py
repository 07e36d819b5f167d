"""Exact search of some of the rows for some of the queries, with no float64 copy of either.

In a Euclidean space the rows' 16-bit codes give a shortlist, which is measured exactly. Other
metrics, and queries that a shortlist leaves in doubt, read a block of rows at a time.
"""

from dataclasses import dataclass

import numpy as np

from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.quantized.candidates import shortlist_length, to_rows
from service.geometry.rows import Rows
from service.geometry.search import exact
from service.geometry.search.codes import ROW_BITS, Codes, nearest_keys
from service.geometry.search.exact import Neighbors, best_of, stacked, without_self
from service.geometry.search.index import Index
from service.metrics.base import Metric
from service.simd.norms import SLACK

_BLOCK_CELLS = 1 << 22
_BLOCK_QUERIES = 512


@dataclass(frozen=True)
class SubsetSearch:
    metric: Metric
    rows: Rows
    queries: Rows
    codes: tuple[Codes, Codes] | None
    """Of the rows and of the queries."""

    @staticmethod
    def of(index: Index, queries: Rows, context: Context) -> "SubsetSearch":
        codes, pair = index.codes(context), None
        if codes is not None:
            pair = codes, codes if queries is index.rows else codes.like(queries, context)
        return SubsetSearch(index.metric, index.rows, queries, pair)

    def among(self, rows: Rows, context: Context) -> "SubsetSearch":
        """The same queries among other rows within the table's range, such as its centres."""
        codes = self.codes and (self.codes[1].like(rows, context), self.codes[1])
        return SubsetSearch(self.metric, rows, self.queries, codes)

    def find_all(self, k: int, own: bool, context: Context) -> Neighbors:
        return self.find(np.arange(len(self.queries)), None, k, context, own=own)

    def find(
        self,
        asking: Ints,
        among: Ints | None,
        k: int,
        context: Context,
        *,
        own: bool = False,
        roughly: bool = False,
    ) -> Neighbors:
        """The k nearest of the rows `among` (or of all) for the queries `asking`.

        With `own`, no query finds the row of its own number. `roughly` lets codes have the last
        word, at about four correct digits.
        """
        among = np.arange(len(self.rows)) if among is None else among
        size = _BLOCK_QUERIES if self.codes else max(1, _BLOCK_CELLS // self.queries.width)
        parts = [asking[start : start + size] for start in range(0, len(asking), size)]
        shared = len(parts) >= 2 * context.threads
        inner = context.single() if shared else context.unmetered()

        def run(part: Ints) -> Neighbors:
            found = self._find(part, among, k + own, roughly, inner)
            return without_self(found, part) if own else found

        return stacked((context if shared else context.single()).each(run, parts))

    def _find(
        self, asking: Ints, among: Ints, k: int, roughly: bool, context: Context
    ) -> Neighbors:
        if self.codes is None:
            return self._read_and_find(asking, among, k, context)
        rows, queries = self.codes
        _, step, error = rows.quantizer
        if roughly:
            keys = nearest_keys(queries, asking, rows, among, k, context)
            squares = np.maximum(keys >> ROW_BITS, 0) * (2 * step * step)
            return Neighbors(keys & (1 << ROW_BITS) - 1, self.metric.from_squares(squares))
        listed = nearest_keys(queries, asking, rows, among, shortlist_length(k, error), context)
        unlisted = (np.maximum(to_rows(listed, k, error) - error, 0) * step) ** 2
        squares = self.rows.squares_to(self.queries.read(asking), listed)
        indices, squares = best_of(Neighbors(listed, squares), k)
        found = Neighbors(indices, self.metric.from_squares(squares))
        if (doubtful := unlisted <= squares[:, -1] * SLACK).any():
            redone = self._read_and_find(asking[doubtful], among, k, context)
            found.indices[doubtful], found.distances[doubtful] = redone
        return found

    def _read_and_find(self, asking: Ints, among: Ints, k: int, context: Context) -> Neighbors:
        queries, size = Rows(self.queries.read(asking)), max(k, _BLOCK_CELLS // self.rows.width)
        among = np.sort(among)
        best = Neighbors(np.full((len(asking), k), -1), np.full((len(asking), k), np.inf))
        for start in range(0, len(among), size):
            part = among[start : start + size]
            index = Index(self.metric, Rows(self.rows.read(part)))
            places, distances = exact.nearest(index, queries, min(k, len(part)), context)
            indices = np.hstack([best.indices, np.append(part, -1)[places]])
            best = best_of(Neighbors(indices, np.hstack([best.distances, distances])), k)
        return best
