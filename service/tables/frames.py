"""Loading a Parquet or Arrow table, whether it was sent or stored."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from service.core.errors import UnusableError
from service.tables.cells.vectors import (
    LONG_VECTOR,
    SAMPLED_CELLS,
    Dense,
    cells_of,
    read_vectors,
    vector_length,
)

SLICE_CELLS, _MOST_SLICES = 1 << 22, 24


def vector_lengths(file: pl.LazyFrame) -> dict[str, int]:
    """Of the columns that hold long dense vectors, going by their first rows."""
    lists = file.select(pl.selectors.list() | pl.selectors.array())
    first = lists.head(SAMPLED_CELLS).collect() if lists.collect_schema() else ()
    lengths = {cells.name: vector_length(cells) for cells in first}
    return {name: length for name, length in lengths.items() if length >= LONG_VECTOR}


def collect(file: pl.LazyFrame, rows: int, lengths: dict[str, int]) -> pl.DataFrame:
    """The table, with each large vector column in one block of memory.

    Read at once, such a column would come in a piece per row group, and be copied to join them.
    """
    blocks = []
    for name, length in lengths.items():
        if rows * length > SLICE_CELLS:
            with suppress(UnusableError):  # If the column is used, typing will name the row.
                column = file.select(pl.selectors.by_name(name))
                pieces = (column[place].collect().to_series() for place in _slices(rows, length))
                blocks.append(cells_of(stacked_vectors(pieces, rows, length)).alias(name))
    blanks = [pl.lit(None).alias(block.name) for block in blocks]
    return file.with_columns(blanks).collect().with_columns(blocks)


def float32_matrix(file: pl.LazyFrame, rows: int) -> Dense:
    """A table of float32 columns as one matrix, with no second copy of it on the way."""
    matrix = np.empty((rows, len(file.collect_schema())), np.float32)
    for place in _slices(*matrix.shape):
        matrix[place] = file[place].collect().to_numpy()
    return matrix


def _slices(rows: int, width: int) -> list[slice]:
    """Few, since each may have to decode a large row group from its start."""
    step = max(SLICE_CELLS // width, rows // _MOST_SLICES) + 1
    return [slice(start, start + step) for start in range(0, rows, step)]


def stacked_vectors(pieces: Iterable[pl.Series | list[Any]], rows: int, length: int) -> Dense:
    """Raises unless every piece of the column holds dense vectors of this length."""
    matrix, start = np.empty(0), 0
    for piece in pieces:
        part = read_vectors(piece, "")
        if not isinstance(part, np.ndarray) or part.shape[1] != length:
            raise UnusableError("The vectors' length changes.")
        matrix = matrix if start else np.empty((rows, length), part.dtype)
        matrix = matrix.astype(np.result_type(matrix, part), copy=False)
        matrix[start : start + len(part)] = part
        start += len(part)
    return matrix
