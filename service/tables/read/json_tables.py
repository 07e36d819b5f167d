"""Tables in JSON and JSON Lines: rows, records, columns, and the layouts that pandas writes."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import orjson

from schemas.base import Cell
from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.core.cost import Cost
from service.core.errors import UnreadableError, UnusableError
from service.core.messages import Upload
from service.core.phrases import quoted
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.read.decoding import to_utf8
from service.tables.read.json_limits import check_json
from service.tables.read.records import flattened, unwrapped
from service.tables.size_limits import check_cells, check_shape

Rows = tuple[list[str] | None, list[Any]]
"""The column names, if any, and a list of cells for each row."""

_CHUNK = 1 << 18
# With digits as 0 and all else but a point as a space, a plain search finds a long integer.
_DIGIT_MASK = bytes(48 if 48 <= byte < 58 else 46 if byte == 46 else 32 for byte in range(256))
_LONG_INTEGER = b" " + b"0" * 19
_NUMBERS = {int, float, type(None)}


@dataclass(frozen=True)
class _Rows:
    rows: list[list[Cell]]

    def __getitem__(self, position: int) -> list[Cell]:
        return [row[position] for row in self.rows]


def parse_json(content: bytes) -> Any:
    """The value, with an integer beyond 64 bits as text: as a float, two such ids could merge."""
    value = orjson.loads(content)
    return json.loads(content, parse_int=_exact) if _has_long_integer(content) else value


def _has_long_integer(content: bytes) -> bool:
    chunks = (content[at : at + _CHUNK + 20] for at in range(0, len(content), _CHUNK))
    return any(_LONG_INTEGER in chunk.translate(_DIGIT_MASK) for chunk in chunks)


def _exact(digits: str) -> int | str:
    return int(digits) if -(2**63) <= int(digits) < 2**64 else digits


def read_json_file(upload: Upload, options: ReadOptions, limits: Limits) -> RawTable:
    content, _ = to_utf8(upload, options.encoding)
    check_json(content, limits)
    try:
        value, kind = unwrapped(parse_json(content)), "json"
        if isinstance(value, dict) and not is_table(value):
            value, kind = [value], "jsonl"
    except orjson.JSONDecodeError as error:
        # JSON Lines fail as one document only where their second line starts.
        if error.colno > 1 and not error.doc[: error.pos].rstrip(" \t").endswith(("\n", "\r")):
            raise _invalid(error.lineno, error) from error
        value, kind = json_lines(content, limits), "jsonl"
    return replace(read_json(value, limits), reading=Reading(format=kind))


def json_lines(content: bytes, limits: Limits) -> list[object]:
    check_cells(content.count(b"\n"), limits)
    rows, parse = [], parse_json if _has_long_integer(content) else orjson.loads
    for number, line in enumerate(io.BytesIO(content), 1):
        try:
            if line.strip():
                rows.append(parse(line))
        except orjson.JSONDecodeError as error:
            raise _invalid(number, error) from error
    return rows


def _invalid(line: int, error: orjson.JSONDecodeError) -> UnreadableError:
    return UnreadableError(
        f"Line {line:,} is not valid JSON at character {error.colno:,}: {error.msg}. Send one "
        "table, or one record on each line (with curl, `--data-binary` keeps the line ends)."
    )


def read_json(value: object, limits: Limits) -> RawTable:
    headers, rows = _as_rows(unwrapped(value), limits)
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
    columns = list(map(list, zip(*rows, strict=True)))
    if headers is None or kinds.isdisjoint((list, dict)):
        return raw_table_of(headers, columns)
    return raw_table_of(*flattened(headers, columns, limits))


def is_table(value: dict[str, Any]) -> bool:
    """Whether an object has the form of a table, as opposed to a record or a request."""
    if value.keys() in ({"columns", "rows"}, {"columns", "index", "data"}, {"schema", "data"}):
        return True
    if value.keys() == {"columns", "data"}:
        # In a request, `columns` would choose among these unnamed columns by their positions.
        match value:
            case {"columns": [*names], "data": [[*cells], *_]} if len(names) == len(cells):
                return not all(isinstance(name, str) and name.isdigit() for name in names)
        return False
    return set(map(type, value.values())) in ({list}, {dict})


def _as_rows(value: object, limits: Limits) -> Rows:
    if isinstance(value, list):
        return _from_list(value, limits)
    if not isinstance(value, dict) or not is_table(value):
        raise UnusableError(
            'A table is a list of rows, a list of records, {"columns": [...], "rows": [...]}, '
            'a list for each column by its name, or {"dataset": ID}.'
        )
    if value.keys() == {"schema", "data"}:
        return _from_schema(value["schema"], *_as_rows(value["data"], limits))
    if "columns" in value and value.keys() - {"columns", "index"} in ({"rows"}, {"data"}):
        names, rows = value["columns"], value.get("rows", value.get("data"))
        if not isinstance(names, list) or not set(map(type, names)) <= {str, int}:
            raise UnusableError("A table's `columns` must be a list of names.")
        if not isinstance(rows, list) or not set(map(type, rows)) <= {list}:
            raise UnusableError("A table's `rows` must be a list of lists, one for each row.")
        return _with_index(list(map(str, names)), rows, value.get("index"))
    if isinstance(next(iter(value.values())), dict):
        return _from_maps(value, limits)
    first, *others = value
    if uneven := [name for name in others if len(value[name]) != len(value[first])]:
        raise UnusableError(
            f"Column {quoted(uneven[0])} has {len(value[uneven[0]]):,} cells, but {quoted(first)} "
            f"has {len(value[first]):,}. Send null for a missing cell."
        )
    return list(value), list(zip(*value.values(), strict=True))


def _from_schema(schema: object, names: list[str] | None, rows: list[Any]) -> Rows:
    """In this layout, pandas writes the row labels as a first column named `index`."""
    match schema, names:
        case {"primaryKey": ["index"]}, ["index", *others] if others:
            return _with_index(others, [row[1:] for row in rows], [row[0] for row in rows])
    return names, rows


def _from_maps(value: dict[str, dict[str, Any]], limits: Limits) -> Rows:
    """Pandas writes {column: {row: cell}} by default, and {row: {column: cell}} on request."""
    inner = list(dict.fromkeys(chain.from_iterable(value.values())))
    by_rows = _outer_keys_are_rows(value, inner)
    index, names = (list(value), inner) if by_rows else (inner, list(value))
    _check_filled(len(index), len(names), limits)
    lines = [list(map(cells.get, inner)) for cells in value.values()]
    return _with_index(names, lines if by_rows else list(zip(*lines, strict=True)), index)


def _check_filled(rows: int, columns: int, limits: Limits) -> None:
    """Each absent key becomes a cell, in a row, in a column and as a number."""
    check_shape(rows, columns, limits)
    Cost(memory=24 * rows * columns, remedy="Send fewer rows or names").check(limits)


def _outer_keys_are_rows(value: dict[str, dict[str, Any]], inner: list[str]) -> bool:
    def is_mixed(cells: Iterable[Any]) -> bool:
        return len({isinstance(cell, str) for cell in cells if cell is not None}) > 1

    # A row may mix text and numbers, which a column seldom does.
    within = is_mixed(next(iter(value.values())).values())
    if within != is_mixed(next(iter(cells.values()), None) for cells in value.values()):
        return within
    outer_counts, inner_counts = _counts_rows(value), _counts_rows(inner)
    if inner_counts and not outer_counts:
        return False
    if (by_rows := outer_counts and not inner_counts) == (len(value) > len(inner)):
        return by_rows
    raise UnusableError(
        f"The table maps {len(value):,} keys to {len(inner):,} each, and either could be its rows. "
        'Send a list of records (in pandas, orient="records" or "split").'
    )


def _counts_rows(keys: Iterable[Any]) -> bool:
    return all(str(key) == str(at) for at, key in enumerate(keys))


def _with_index(names: list[str], rows: list[Any], index: object) -> Rows:
    """Row labels become an unnamed first column, as in a CSV, unless they only count from 0."""
    if not isinstance(index, list) or len(index) != len(rows) or _counts_rows(index):
        return names, rows
    return ["", *names], [[label, *row] for label, row in zip(index, rows, strict=True)]


def _from_list(value: list[Any], limits: Limits) -> Rows:
    kinds = set(map(type, value))
    if kinds == {list}:
        return None, value
    if kinds == {dict}:
        names = list(dict.fromkeys(chain.from_iterable(value)))
        _check_filled(len(value), len(names), limits)
        return names, [list(map(record.get, names)) for record in value]
    if kinds & {list, dict}:
        first = next(type(row) for row in value if isinstance(row, list | dict))
        at = next(at for at, row in enumerate(value) if type(row) is not first)
        shape = "a list" if first is list else "a record"
        raise UnusableError(f"Row {at + 1} is not {shape}. Send every row in the same form.")
    check_shape(len(value), 1, limits)
    return None, [[cell] for cell in value]
