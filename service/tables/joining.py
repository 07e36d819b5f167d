"""Tables with the same columns, one below the other."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from service.core.arrays import Floats
from service.core.errors import UnusableError
from service.tables import raw_table
from service.tables.cells.vectors import LONG_VECTOR, as_text, cells_of, vector_length
from service.tables.frames import SLICE_CELLS, stacked_vectors
from service.tables.raw_table import Cells, CellSource, RawTable


def joined(tables: Sequence[RawTable]) -> RawTable:
    """A copy, which keeps none of the tables alive."""
    rows, width = sum(map(len, tables)), len(tables[0].plain)
    numbers = numbers_for(rows, width, all(raw.numbers.dtype == np.float32 for raw in tables))
    np.concatenate([raw.numbers for raw in tables], out=numbers)
    cells = JoinedCells([raw.cells for raw in tables], rows)
    columns = [_copied(cells[at]) for at in range(width)]
    plain = np.logical_and.reduce([raw.plain for raw in tables])
    return replace(tables[0], cells=columns, numbers=numbers, plain=plain)


def numbers_for(rows: int, width: int, is_float32: bool) -> Floats:
    """An empty block of numbers, laid out as the readers would for such a table."""
    if is_float32 and rows * width > raw_table.WIDENED_CELLS:
        return np.empty((rows, width), np.float32)
    return np.empty((rows, width), order="F")


@dataclass(eq=False)
class JoinedCells:
    """Joins a column when it is first asked for."""

    sources: Sequence[CellSource]
    rows: int
    _columns: dict[int, Cells] = field(default_factory=dict)

    def __getitem__(self, position: int) -> Cells:
        if position not in self._columns:
            self._columns[position] = self._join(position)
        return self._columns[position]

    def _join(self, position: int) -> Cells:
        first, pieces = self.sources[0][position], (s[position] for s in self.sources[1:])
        is_lists = isinstance(first, pl.Series) and first.dtype.is_nested()
        length = vector_length(first) if is_lists else 0
        if length < LONG_VECTOR or self.rows * length <= SLICE_CELLS:
            return _concatenated([first, *pieces])
        # A large vector column goes into one block of memory, a piece at a time.
        with suppress(UnusableError):  # If the column is used, typing will name the row.
            return cells_of(stacked_vectors(chain([first], pieces), self.rows, length))
        return _concatenated([source[position] for source in self.sources])


def _concatenated(pieces: list[Cells]) -> Cells:
    series = [piece for piece in pieces if isinstance(piece, pl.Series)]
    types = {piece.dtype for piece in series if piece.null_count() < len(piece)}
    if len(series) == len(pieces):
        if len(types) <= 1:
            dtype = types.pop() if types else series[0].dtype
            empty = pl.Series(dtype=dtype)
            return pl.concat(
                piece if piece.dtype == dtype else empty.clear(len(piece)) for piece in series
            )
        if all(dtype.is_float() for dtype in types):
            return pl.concat(piece.cast(pl.Float64) for piece in series)
    # Columns of several types become a list, like a column of JSON, so every cell stays as it is.
    if pl.String in types:
        pieces = [_vectors_as_text(piece) for piece in pieces]
    return list(chain.from_iterable(p if isinstance(p, list) else p.to_list() for p in pieces))


def _vectors_as_text(cells: Cells) -> Cells:
    texts = as_text(cells) if isinstance(cells, pl.Series) else None
    return cells if texts is None else texts


def _copied(cells: Cells) -> Cells:
    """Texts that are picked from a column still point into its memory, until they are rewritten."""
    if isinstance(cells, list):
        return cells
    return cells.str.replace("^", "") if cells.dtype == pl.String else cells.rechunk()
