"""Tables in JSON: rows, records, columns with rows, or a flat list."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from schemas.base import Cell
from schemas.limits import Limits
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.size_limits import check_shape

_NUMBERS = {int, float, type(None)}


@dataclass(frozen=True)
class _Rows:
    rows: list[list[Cell]]

    def __getitem__(self, position: int) -> list[Cell]:
        return [row[position] for row in self.rows]


def read_json(value: object, limits: Limits) -> RawTable:
    headers, rows = _as_rows(value, limits)
    width = len(headers) if headers is not None else len(rows[0]) if rows else 0
    check_shape(len(rows), width, limits)
    if set(map(len, rows)) - {width}:
        at = next(at for at, row in enumerate(rows) if len(row) != width)
        raise UnusableError(
            f"Row {at + 1} has {len(rows[at]):,} cells, but the table has {width:,} columns. "
            "Send null for a missing cell."
        )
    kinds = set(map(type, chain.from_iterable(rows)))
    if kinds <= _NUMBERS:
        flat = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width)
        numbers = flat.reshape(len(rows), width)
        return RawTable(headers, _Rows(rows), numbers, np.ones(width, dtype=bool))
    if nested := kinds - _NUMBERS - {str, bool}:
        cells = chain.from_iterable(rows)
        row, at = divmod(next(at for at, cell in enumerate(cells) if type(cell) in nested), width)
        raise UnusableError(
            f"Row {row + 1}, column {quoted(headers[at] if headers else at)} holds a list or an "
            "object. A cell is a number, text, true, false or null: give each value its own column."
        )
    return raw_table_of(headers, list(map(list, zip(*rows, strict=True))))


def _as_rows(value: object, limits: Limits) -> tuple[list[str] | None, list[Any]]:
    if isinstance(value, dict) and value.keys() == {"columns", "rows"}:
        names, rows = value["columns"], value["rows"]
        if not isinstance(names, list) or not set(map(type, names)) <= {str, int}:
            raise UnusableError("A table's `columns` must be a list of names.")
        if not isinstance(rows, list) or not set(map(type, rows)) <= {list}:
            raise UnusableError("A table's `rows` must be a list of lists, one for each row.")
        return list(map(str, names)), rows
    if not isinstance(value, list):
        raise UnusableError(
            'A table is a list of rows, a list of records, {"columns": [...], "rows": [...]} '
            'or {"dataset": ID}.'
        )
    kinds = set(map(type, value))
    if kinds == {list}:
        return None, value
    if kinds == {dict}:
        names = list(dict.fromkeys(chain.from_iterable(value)))
        check_shape(len(value), len(names), limits)
        return names, [list(map(record.get, names)) for record in value]
    if kinds & {list, dict}:
        first = next(type(row) for row in value if isinstance(row, list | dict))
        at = next(at for at, row in enumerate(value) if type(row) is not first)
        shape = "a list" if first is list else "a record"
        raise UnusableError(f"Row {at + 1} is not {shape}. Send every row in the same form.")
    check_shape(len(value), 1, limits)
    return None, [[cell] for cell in value]
