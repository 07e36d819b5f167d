"""An answer's columns, after those of the user's table if there is one, as CSV or with types."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from schemas.base import Cell
from service.core.errors import UnusableError
from service.tables.cells.vectors import cells_of, read_vectors, states_size, vector_length
from service.tables.raw_table import RawTable, distinct_names

Values = Sequence[Cell] | NDArray[Any] | pl.Series

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-][$€£¥ ]*[0-9.,'’\u{a0}\u{202f} ]*(?:[eE][+-]?[0-9]+)?[%$€£¥ ]*$"
# A leading zero or plus marks a code, and a float would round a whole number of 16 digits.
_CODE = r"^\s*(?:[+-]?0[0-9]|\+[0-9]+\s*$|-?[0-9]{16,}\s*$)"
_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MOMENT = _DAY + r"(?:[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6}0*)?)?$"


def headers_of(answer: Mapping[str, Values], beside: RawTable | None) -> list[str]:
    """The user's headers as typed, then the answer's. One that is taken becomes `name_2`."""
    if beside is None:
        return list(answer)
    added = distinct_names([*beside.names, *answer])[len(beside.names) :]
    return [*(beside.headers or beside.names), *added]


def csv_of(answer: Mapping[str, Values], beside: RawTable | None = None) -> bytes:
    """Cells as typed, but text that a spreadsheet would run as a formula gets an apostrophe."""
    own = [] if beside is None else map(beside.flat_cells, range(len(beside.names)))
    file, headers = io.BytesIO(), headers_of(answer, beside)
    top = pl.DataFrame({"0": headers}, {"0": pl.String}).select(_kept_as_text()).transpose()
    top.write_csv(file, include_header=False)
    columns = [*own, *answer.values()]
    body = pl.DataFrame({str(at): as_series(values) for at, values in enumerate(columns)})
    body.with_columns(_kept_as_text()).write_csv(file, include_header=False)
    return file.getvalue()


def csv_of_matrix(matrix: NDArray[Any]) -> bytes:
    """Numbers without a header."""
    file = io.BytesIO()
    if matrix.size:
        pl.from_numpy(matrix, orient="row").write_csv(file, include_header=False)
    return file.getvalue()


def frame_of(
    answer: Mapping[str, Values], beside: RawTable | None = None, *, flat: bool = False
) -> pl.DataFrame:
    """The table with types and distinct names. With `flat`, lists and objects are JSON text."""
    names = [] if beside is None else beside.names
    own = [] if beside is None else [_typed_column(beside, at, flat) for at in range(len(names))]
    columns = [*own, *map(_typed, answer.values())]
    return pl.DataFrame(dict(zip(distinct_names([*names, *answer]), columns, strict=True)))


def _typed_column(raw: RawTable, position: int, flat: bool) -> pl.Series:
    """Text becomes numbers, dates or vectors where that changes no cell's meaning."""
    cells = raw.cells[position]
    is_typed = isinstance(cells, pl.Series) and cells.dtype != pl.String
    if not (flat or is_typed or raw.plain[position]) and vector_length(cells):
        with suppress(UnusableError):
            return cells_of(read_vectors(cells, ""), sized=states_size(cells))
    if not isinstance(cells, pl.Series) or (flat and cells.dtype.is_nested()):
        return _typed(raw.flat_cells(position))
    if cells.dtype != pl.String or cells.null_count() == len(cells):
        return cells
    if not raw.plain[position]:
        return _as_dates(cells)
    # Where the file has types of its own, digits stored as text were meant as text.
    if raw.reading and raw.reading.format in ("parquet", "arrow"):
        return cells
    return _as_numbers(cells, pl.Series(raw.numbers[:, position], nan_to_null=True))


def _as_numbers(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    if cells.str.contains(_CODE).any():
        return cells
    fractions = numbers != numbers.round()
    # Sections 1.1 and 1.10 are two codes, and would be one number.
    if cells.filter(fractions).str.strip_chars().n_unique() > numbers.filter(fractions).n_unique():
        return cells
    is_whole = not cells.filter(numbers.is_not_null()).str.contains("[^-0-9\\s]").any()
    return numbers.cast(pl.Int64) if is_whole else numbers


def _as_dates(cells: pl.Series) -> pl.Series:
    """Only from ISO text without a zone, which is also how the readers pass on typed dates."""
    with suppress(pl.exceptions.PolarsError):
        if cells.str.contains(_DAY + "$").all():
            return cells.str.to_date("%F")
        if cells.str.contains(_MOMENT).all():
            moments = cells.str.replace("T", " ").str.replace(f"({_DAY})$", "${1} 00:00:00")
            return moments.str.to_datetime("%F %T%.f", time_unit="us")
    return cells


def _typed(values: Values) -> pl.Series:
    """Cells of one type keep it, as a list may mix types that a column can't."""
    if isinstance(values, pl.Series | np.ndarray):
        return as_series(values)
    kinds = set(map(type, values)) - {type(None)}
    is_exact = int not in kinds or all(abs(v) <= 2**53 for v in values if type(v) is int)
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds == {int} and is_exact:
        return pl.Series(values, dtype=pl.Int64)
    if kinds and is_exact and all(kind is int or issubclass(kind, float) for kind in kinds):
        return pl.Series(values, dtype=pl.Float64).fill_nan(None)
    return as_series(values)


def _kept_as_text() -> pl.Expr:
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(runs).then("'" + text).when(text != "").then(text).name.keep()


def as_series(values: Values) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pl.Series(values, nan_to_null=True)
    return pl.Series([_text(cell) for cell in values], dtype=pl.String)


def _text(cell: Cell) -> str | None:
    if cell is None or cell != cell:
        return None
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
