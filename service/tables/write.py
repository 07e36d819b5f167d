"""Answers as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from schemas.base import Cell
from service.tables.raw_table import RawTable, distinct_names

Values = Sequence[Cell] | NDArray[Any] | pl.Series

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-][$€£¥ ]*[0-9.,'’\u{a0}\u{202f} ]*(?:[eE][+-]?[0-9]+)?[%$€£¥ ]*$"


def table_with_answer(
    raw: RawTable, name: str, answer: Values, details: Mapping[str, Values] | None = None
) -> bytes:
    """The user's table, the answer and its details. A `name` that is taken becomes `name_2`."""
    added = {name: answer, **(details or {})}
    headers = [*(raw.headers or raw.names), *distinct_names([*raw.names, *added])[-len(added) :]]
    return _csv(headers, [*map(raw.flat_cells, range(len(raw.names))), *added.values()])


def csv_of(columns: Mapping[str, Values]) -> bytes:
    return _csv(list(columns), list(columns.values()))


def csv_of_matrix(matrix: NDArray[Any]) -> bytes:
    """Numbers without a header; a flat array is one column."""
    file = io.BytesIO()
    if matrix.size:
        frame = pl.from_numpy(matrix.reshape(len(matrix), -1), orient="row")
        frame.write_csv(file, include_header=False)
    return file.getvalue()


def _csv(headers: list[str], columns: list[Values]) -> bytes:
    file = io.BytesIO()
    top = pl.DataFrame({"0": headers}, {"0": pl.String}).select(_kept_as_text()).transpose()
    top.write_csv(file, include_header=False)
    body = pl.DataFrame({str(at): _series(values) for at, values in enumerate(columns)})
    body.with_columns(_kept_as_text()).write_csv(file, include_header=False)
    return file.getvalue()


def _kept_as_text() -> pl.Expr:
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(runs).then("'" + text).when(text != "").then(text).name.keep()


def _series(values: Values) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pl.Series(values, nan_to_null=True)
    return pl.Series([_text(cell) for cell in values], dtype=pl.String)


def _text(cell: Cell) -> str | None:
    if cell is None or cell != cell:
        return None
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
