"""Several files as one table. The first sets the columns, and later ones must agree with it.

A column's *kind* is what all its cells so far have in common. It only decides which later cells
are refused. Columns get their types from `typing`, for each request, as in any other table.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from schemas.tables import Reading, ReadOptions
from service.core.arrays import Flags
from service.core.errors import UnusableError
from service.core.phrases import counted, listed, quoted
from service.tables.cells import dates, numbers
from service.tables.cells.spellings import NUMERIC_GAPS
from service.tables.cells.vectors import gaps_in, lengths_of, vector_length
from service.tables.partitions import Heading
from service.tables.raw_table import Cells, RawTable, mark_of, raw_table_of
from service.tables.write import as_series, frame_of

EMPTY, NUMBER, DATE, ANYTHING = "", "a number", "a date", "anything"
"""The kinds, as messages name them. There is also one for each length of vector."""

_PATTERNS = {DATE: dates.WRITTEN.pattern, NUMBER: numbers.WRITTEN.pattern}
_PROBED_ROWS = 100
_DOUBTFUL_COMMA = r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"


def kinds_of(raw: RawTable) -> list[str]:
    return [_kind(raw, at) for at in range(len(raw.plain))]


def common_kinds(kinds: Iterable[Sequence[str]]) -> list[str]:
    def common(first: str, second: str) -> str:
        return ANYTHING if first and second and first != second else first or second

    rows = list(kinds)
    columns = ([row[at] for row in rows if at < len(row)] for at in range(max(map(len, rows))))
    return [reduce(common, column) for column in columns]


def options_for_part(options: ReadOptions, heading: Heading) -> ReadOptions:
    """Each file has a layout of its own, but the options that type cells are the dataset's."""
    settled = heading.reading or Reading(format="json")
    shared = {"missing_values": settled.missing_values, "date_order": settled.date_order}
    for name, value in shared.items():
        if getattr(options, name) not in (None, value):
            raise UnusableError(f"`{name}` is set by a dataset's first part. Leave it out here.")
    # A first row that merely looked like names would be lost.
    is_bare = heading.headers is None and options.header is None and not options.header_rows
    return options.model_copy(update=shared | ({"header": False} if is_bare else {}))


def starts_with_names(raw: RawTable, heading: Heading) -> bool:
    """Whether the header was taken for data, as one of numbers or among words can be."""
    if raw.headers is not None or heading.headers is None or len(raw.plain) != heading.width:
        return False
    first = raw.take(np.arange(1))
    headers = [str(first.values(at)[0] or "") for at in range(heading.width)]
    return None not in map(replace(first, headers=headers).find, heading.names)


def widening(batches: Iterable[RawTable]) -> Iterator[RawTable]:
    """One file's batches, each with the columns of those before it first, as records may differ."""
    rows, shape, known = 0, None, list[str]()
    for raw in batches:
        own_shape = raw.headers is None and len(raw.plain)
        if rows and own_shape != shape:
            raise UnusableError(f"Row {rows + 1:,} is unlike those above. Send all in one form.")
        if known and raw.headers is not None and list(raw.headers) != known:
            own = {header: at for at, header in enumerate(raw.headers)}
            known = list(dict.fromkeys([*known, *own]))
            raw = raw_table_of(known, _picked(raw, list(map(own.get, known))), raw.reading)
        rows, shape, known = rows + len(raw), own_shape, list(raw.headers or ())
        yield raw


def conforming(batches: Iterable[RawTable], heading: Heading) -> Iterator[RawTable]:
    """A later file's batches with the heading's columns, in its order and spelling of numbers."""
    assert heading.kinds is not None
    rows, absent = 0, []
    for raw in batches:
        if heading.width == 1 < len(raw.plain) and raw.headers is None and raw.plain.all():
            raw = raw.as_vector() if heading.kinds[0].startswith("a vector") else raw
        positions = _match(raw, heading)
        absent = [name for name, at in zip(heading.names, positions, strict=True) if at is None]
        if absent and not (raw.reading and raw.reading.format == "jsonl"):
            break
        raw = _respelled(raw, positions, heading)
        for at, kind in enumerate(heading.kinds):
            if (misfits := _misfits(raw, at, kind)).any():
                row = int(misfits.argmax())
                cell = raw.take(np.array([row])).values(at)[0]
                raise UnusableError(
                    f"Row {rows + row + 1:,}, column {quoted(raw.names[at])}: {quoted(cell)} is "
                    f"not {kind}, as the cells in the earlier rows are. Mend or empty the cell."
                )
        rows += len(raw)
        yield raw
    if absent:
        raise UnusableError(
            f"The rows lack {listed(absent)}, which the earlier rows have. Add what is absent, "
            "even if empty."
        )


def _match(raw: RawTable, heading: Heading) -> list[int | None]:
    """Where each of the heading's columns is in the raw table."""
    width = len(raw.plain)
    if raw.headers is None or heading.headers is None:
        if width != heading.width:
            raise UnusableError(
                f"The rows have {counted(width, 'column')}, and the earlier rows have "
                f"{heading.width:,} ({listed(heading.names)}). Send the same columns."
            )
        return list(range(width))
    # The same name goes first, in case two differ only in their capitals.
    found = {name: raw.positions[name] for name in heading.names if name in raw.positions}
    free = set(range(width)) - set(found.values())
    for name in heading.names:
        if name not in found and (at := raw.find(name)) is not None and at in free:
            found[name] = at
            free.remove(at)
    if free:
        raise UnusableError(
            f"The earlier rows have no column {listed([raw.names[at] for at in sorted(free)])}. "
            f"Send the same columns: {listed(heading.names, 12)}."
        )
    return list(map(found.get, heading.names))


def _picked(raw: RawTable, positions: Sequence[int | None]) -> list[Cells]:
    gaps = pl.Series(dtype=pl.Float64).clear(len(raw))
    return [gaps if at is None else raw.cells[at] for at in positions]


def _respelled(raw: RawTable, positions: list[int | None], heading: Heading) -> RawTable:
    assert heading.kinds is not None
    excused = dict(heading.unreadable)
    columns, mark = _picked(raw, positions), mark_of(heading.reading)
    own = raw.reading or Reading(format="json")
    is_text, stays_text = own.format == "csv", getattr(heading.reading, "format", "") == "csv"
    typed = frame_of({}, raw).get_columns() if is_text and not stays_text else None
    for to, at in enumerate(positions):
        if at is None:
            continue
        if at in raw.unreadable and to not in excused:
            raise UnusableError(f"Column {quoted(raw.names[at])}: {raw.unreadable[at]}.")
        if heading.kinds[to] not in (EMPTY, NUMBER):
            continue
        if typed and raw.plain[at] and mark == "." and typed[at].dtype.is_numeric():
            columns[to] = typed[at]
        elif not raw.is_nested(at) and _mark_in(raw, at, heading) != mark:
            texts = _texts(raw, at)
            is_number = texts.str.contains(_PATTERNS[NUMBER]) & ~texts.str.contains(_PATTERNS[DATE])
            swapped = texts.str.replace_many([".", ","], [",", "."])
            columns[to] = swapped.zip_with(is_number.fill_null(False), texts)
    table = raw_table_of(heading.headers, columns, heading.reading)
    return heading.table(table.cells, table.numbers, table.plain)


def _mark_in(raw: RawTable, at: int, heading: Heading) -> numbers.Mark:
    """The decimal mark of a later file's column."""
    own = raw.reading or Reading(format="json")
    if own.decimal or (raw.plain[at] and own.format != "csv"):
        return mark_of(own)
    texts = _texts(raw, at)
    marked = texts.filter(texts.str.contains("[.,]"))
    if len(marks := numbers.marks_shown(marked[:_PROBED_ROWS].to_list())) == 1:
        return marks.pop()
    # Without proof, only a file that is written like the first can be taken to share its mark.
    if own.format == "csv" and own.delimiter != getattr(heading.reading, "delimiter", None):
        if raw.plain[at]:
            return "."
        if len(doubtful := marked.filter(marked.str.contains(_DOUBTFUL_COMMA))):
            raise UnusableError(
                f"Column {quoted(raw.names[at])}: {quoted(doubtful[0])} has either a thousands "
                "mark (send decimal=.) or a decimal comma (decimal=,)."
            )
    return mark_of(heading.reading)


def _kind(raw: RawTable, at: int) -> str:
    if raw.plain[at]:
        values = raw.numbers[:, at]
        return EMPTY if np.isnan(values[0]) and np.isnan(values).all() else NUMBER
    if (length := vector_length(raw.cells[at])) > 1:
        kinds = [_vector(length)]
    elif raw.is_nested(at):
        return ANYTHING
    else:
        kinds = [EMPTY, DATE, NUMBER]
    # Most columns of words show it in their first cells.
    tables = raw.take(np.arange(min(len(raw), _PROBED_ROWS))), raw
    fitting = (kind for kind in kinds if not any(_strays(each, at, kind).any() for each in tables))
    return next(fitting, ANYTHING)


def _vector(length: int) -> str:
    return f"a vector of {length} numbers"


def _misfits(raw: RawTable, at: int, kind: str) -> Flags:
    is_free = kind in (EMPTY, ANYTHING) or (kind == NUMBER and raw.plain[at])
    return np.zeros(1, bool) if is_free else _strays(raw, at, kind)


def _strays(raw: RawTable, at: int, kind: str) -> Flags:
    """Which cells are neither gaps nor of this kind."""
    if kind not in (EMPTY, DATE, NUMBER):
        cells, length = raw.cells[at], int(kind.split()[3])
        strays: Flags = (lengths_of(cells) != length) & ~gaps_in(cells)
        return strays
    texts, missing = _texts(raw, at), getattr(raw.reading, "missing_values", None) or ()
    gaps = NUMERIC_GAPS | {spelling.strip().lower() for spelling in missing}
    fits = texts.str.to_lowercase().is_in(gaps)
    if kind != EMPTY:
        fits |= texts.str.contains(_PATTERNS[kind])
    return (~fits).fill_null(False).to_numpy()


def _texts(raw: RawTable, at: int) -> pl.Series:
    return as_series(raw.flat_cells(at)).cast(pl.String).str.strip_chars()
