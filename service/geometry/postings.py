"""Exact Euclidean and cosine distances to sparse rows, through an inverted index.

A query touches only the rows that share a column with it, and ‖x‖² + ‖y‖² − 2x·y gives the rest.
That form cancels for near pairs, so those are measured again directly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.top_k import finish, push
from service.metrics.base import Metric
from service.numerics.sparse import entry_rows
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH, bits, load, lowest_bit

# Below this share of the squared lengths, a squared distance has lost too many digits.
_NEAR = 1e-3
_SQUARABLE = 1e140


class _Lines(NamedTuple):
    """A CSR matrix for compiled code."""

    starts: Ints
    places: NDArray[np.uint32]
    """Narrow, as reading them is most of a search."""
    values: Floats
    squares: Floats
    """Each line's squared length."""


class Postings:
    """Its methods give squared Euclidean distances."""

    def __init__(self, metric: Metric, rows: Rows) -> None:
        self.metric, matrix = metric, _matrix(rows)
        self._rows, self._columns = self._lines(matrix), self._lines(csr_array(matrix.T))
        self._row_seconds = len(rows) * (1e-9 + 2e-11 * matrix.nnz / len(rows))

    def squares(self, queries: Rows, context: Context) -> Floats:
        asking = self._lines(_matrix(queries))
        out = np.empty((len(queries), len(self._rows.squares)))
        context.each(
            lambda block: _fill(asking, self._rows, self._columns, out, *block),
            blocks(len(queries), self._row_seconds),
        )
        return out

    def nearest(self, queries: Rows, k: int, own: bool, context: Context) -> tuple[Ints, Floats]:
        asking = self._lines(_matrix(queries))
        found, squares = np.full((len(queries), k), -1), np.full((len(queries), k), np.inf)
        context.each(
            lambda block: _search(asking, self._rows, self._columns, own, found, squares, *block),
            blocks(len(queries), self._row_seconds),
        )
        return found, squares

    def _lines(self, matrix: csr_array) -> _Lines:
        largest = np.abs(matrix.data).max(initial=0)
        if largest > _SQUARABLE or 0 < largest < 1 / _SQUARABLE:
            raise UnusableError(f"Sparse values of about {largest:.0e} are too extreme to square.")
        # Exact ones put unit rows that share no column at exactly the same distance.
        squares = np.ones(matrix.shape[0])
        if self.metric.laws.center != "direction":
            squares[:] = np.bincount(entry_rows(matrix), matrix.data**2, matrix.shape[0])
        starts, places = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
        return _Lines(starts, places, matrix.data, squares)


def _matrix(rows: Rows) -> csr_array:
    return csr_array(rows.whole()) if rows.sparse is None else rows.sparse


@compiled
def _fill(
    queries: _Lines, rows: _Lines, columns: _Lines, out: Floats, start: int, stop: int
) -> None:
    for query in range(start, stop):
        line = out[query]
        _estimate(queries, query, rows, columns, line)
        for row in range(len(line)):
            line[row] = _corrected(queries, query, rows, row, line[row])


@compiled
def _search(
    queries: _Lines,
    rows: _Lines,
    columns: _Lines,
    own: bool,
    found: Ints,
    squares: Floats,
    start: int,
    stop: int,
) -> None:
    count, longest = len(rows.squares), rows.squares.max()
    line = np.full(count + -count % WIDTH, np.nan)
    for query in range(start, stop):
        _estimate(queries, query, rows, columns, line[:count])
        nearest, lengths, limit = found[query], squares[query], np.inf
        rounding = 1e-12 * (queries.squares[query] + longest)
        for run in range(len(line) // WIDTH):
            near = bits(load(line, run) <= limit)
            while near:
                row = run * WIDTH + lowest_bit(near)
                near &= near - 1
                if line[row] <= limit and not (own and row == query):
                    push(nearest, lengths, row, _corrected(queries, query, rows, row, line[row]))
                    # The worst is last in a sorted list, and first in a heap.
                    limit = max(lengths[0], lengths[-1]) + rounding
        finish(nearest, lengths)


@inlined
def _estimate(queries: _Lines, query: int, rows: _Lines, columns: _Lines, line: Floats) -> None:
    own, others = queries.squares[query], rows.squares
    starts, places, values, _ = columns
    for row in range(len(line)):
        line[row] = own + others[row]
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        column, factor = queries.places[entry], 2 * queries.values[entry]
        for posting in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            line[np.uint64(places[posting])] -= factor * values[posting]


@inlined
def _corrected(queries: _Lines, query: int, rows: _Lines, row: int, estimate: float) -> float:
    if estimate > _NEAR * (queries.squares[query] + rows.squares[row]):
        return estimate
    total, other, end = 0.0, rows.starts[row], rows.starts[row + 1]
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        column, difference = queries.places[entry], queries.values[entry]
        while other < end and rows.places[other] <= column:
            if rows.places[other] == column:
                difference -= rows.values[other]
            else:
                total += rows.values[other] ** 2
            other += 1
        total += difference**2
    for rest in range(other, end):
        total += rows.values[rest] ** 2
    return total
