"""Exact search of some of the rows for some of the queries, with no float64 copy of either.

In a Euclidean space the rows' 16-bit codes give a shortlist, which is measured exactly. Other
metrics, and queries that a shortlist leaves in doubt, read a block of rows at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from service.core.arrays import Ints
from service.core.context import Answer, Context
from service.geometry.quantized.candidates import shortlist_length, to_rows
from service.geometry.quantized.keys import NO_ROW
from service.geometry.rows import Rows
from service.geometry.search import exact
from service.geometry.search.code_scans import nearest_keys
from service.geometry.search.codes import Codes
from service.geometry.search.exact import Neighbors, best_of, stacked, without_self
from service.geometry.search.index import Index
from service.geometry.search.top_k import sort_lists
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

        def run(block: slice, inner: Context) -> Neighbors:
            found = self._find(asking[block], among, k + own, roughly, inner)
            return without_self(found, asking[block]) if own else found

        return stacked(self.in_blocks(run, len(asking), context))

    def in_blocks(
        self, run: Callable[[slice, Context], Answer], queries: int, context: Context
    ) -> list[Answer]:
        """Threads share the blocks of queries or, if those are few, the work of each."""
        size = _BLOCK_QUERIES if self.codes else max(1, _BLOCK_CELLS // self.queries.width)
        parts = [slice(start, start + size) for start in range(0, queries, size)]
        shared = len(parts) >= 2 * context.threads
        inner = context.single() if shared else context.unmetered()
        return (context if shared else context.single()).each(lambda part: run(part, inner), parts)

    def _find(
        self, asking: Ints, among: Ints, k: int, roughly: bool, context: Context
    ) -> Neighbors:
        if self.codes is None:
            return self._read_and_find(asking, among, k, context)
        rows, queries = self.codes
        length = k if roughly else shortlist_length(k, rows.quantizer.error)
        keys = nearest_keys(queries, asking, rows, among, length, context)
        if roughly:
            return Neighbors(keys & NO_ROW, self.metric.from_squares(rows.squares(keys)))
        return self.rerank(asking, among, keys, k, context)

    def rerank(self, asking: Ints, among: Ints, keys: Ints, k: int, context: Context) -> Neighbors:
        """The exact k nearest, given the lowest keys `among` the rows. Overwrites the keys."""
        assert self.codes is not None
        _, step, error = self.codes[0].quantizer
        unlisted = (np.maximum(to_rows(keys, k, error) - error, 0) * step) ** 2
        listed, distances = self.measure(asking, keys)
        found = Neighbors(listed[:, :k].copy(), distances[:, :k].copy())
        if (doubtful := self.metric.from_squares(unlisted) <= distances[:, k - 1] * SLACK).any():
            redone = self._read_and_find(asking[doubtful], among, k, context)
            found.indices[doubtful], found.distances[doubtful] = redone
        return found

    def measure(self, asking: Ints, listed: Ints) -> Neighbors:
        """In a Euclidean space, the exact distances of the listed rows. Sorts those in place."""
        squares = self.rows.squares_to(self.queries.read(asking), listed)
        sort_lists(listed, squares)
        return Neighbors(listed, self.metric.from_squares(squares))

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
