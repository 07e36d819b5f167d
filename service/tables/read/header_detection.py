"""Where the table lies in a grid of text: titles above it, its header and its edges.

Delimited text and worksheets share this step.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

import numpy as np

from schemas.tables import Reading, ReadOptions
from service.core.arrays import Flags, Floats
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.cells import dates, numbers
from service.tables.cells.spellings import NUMERIC_GAPS, fold
from service.tables.raw_table import RawTable

Row = list[str]

SAMPLE_ROWS = 60
"""How many leading rows decide the layout."""

_BODY_ROWS = 12
_COLUMNS = 200
_TOTAL = re.compile(r"(grand |sub)?totals?\b|(sum|summe|gesamt)\b", re.IGNORECASE)
_AVERAGE = re.compile(r"average|avg\.?|mean", re.IGNORECASE)
_NOTE = re.compile(
    r"(sources?|notes?) ?:|(generated|exported|printed|downloaded|copyright) |[*©]", re.IGNORECASE
)


@dataclass(frozen=True)
class TableStart:
    start: int
    """How many rows stand above the table."""
    header: bool


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def find_start(rows: list[Row], options: ReadOptions) -> TableStart:
    """`rows` are the first ones after those that `options.skip` leaves out."""
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        below = " below the lines that `skip` leaves out" if options.skip else ""
        raise UnusableError(f"The file holds no table{below}. Send at least one row.")
    first = _count_titles(rows, filled) if options.skip is None else 0
    table = [rows[at] for at in filled[first : first + 1 + _BODY_ROWS]]
    header = options.header
    if header is None:
        header = _stands_out(table) or _names_words([rows[at] for at in filled[first:]])
        if header:
            _refuse_stray_header(table)
    dashes = header and len(table) > 1 and set("".join(table[1])) - {" "} == {"-"}
    if dashes and len(table[1]) > 1 and "-" not in (options.missing_values or ()):
        raise UnusableError(
            "Row 1 holds only dashes, like a rule or a row of units. Remove it, or send "
            "missing_values=- to keep it as a row of gaps."
        )
    return TableStart(filled[first], header)


def _refuse_stray_header(table: list[Row]) -> None:
    """A first row of numbers and a word may be a header, or data with a stray word in it."""
    first, *body = table
    kinds = list(map(_kind, first[:_COLUMNS]))
    values = [cell.strip() for cell, kind in zip(first, kinds, strict=False) if kind == "number"]
    if not values:
        return
    strays = [at for at, kind in enumerate(kinds) if kind == "word" and _value_kinds(body, at)]
    # Years or positions in rising order are names, with an id before them or a class after.
    if _rise(values) and set(strays) <= {0, len(first) - 1}:
        return
    if strays and len(values) >= kinds.count("word"):
        raise UnusableError(
            f"The first row is numbers but for {quoted(first[strays[0]])} in cell {strays[0] + 1}. "
            "Send header=true if it holds the column names, or header=false if it is data."
        )


def _rise(cells: Row) -> bool:
    """Whether these are whole numbers in rising order."""
    if not all(re.fullmatch(r" *[0-9]{1,6} *", cell) for cell in cells):
        return False
    return all(int(left) < int(right) for left, right in pairwise(cells))


def _count_titles(rows: list[Row], filled: list[int]) -> int:
    """How many filled rows are titles, export details or names of column groups."""
    sizes = [sum(map(bool, map(str.strip, rows[at]))) for at in filled]
    width = sorted(sizes)[len(sizes) * 3 // 4]
    count = next(at for at, size in enumerate(sizes) if size > width / 2 and size >= min(width, 2))
    # Export details such as `Author,Ann` can be as wide as a narrow table, but a gap follows them.
    for at in range(min(len(filled) - 2, 20)):
        if at < count:
            continue
        if sizes[at] > 2 or not _is_word(rows[filled[at]][0]):
            break
        below = [rows[row] for row in filled[at + 1 : at + 2 + _BODY_ROWS]]
        apart = filled[at + 1] > filled[at] + 1
        if apart and _stands_out(below) and set(map(_kind, below[0])) <= {"word", "gap"}:
            return at + 1
    table = [rows[at] for at in filled[count:]]
    if not count or _stands_out(table[: 1 + _BODY_ROWS]):
        return count
    # With no evident header below, a sparse row may be data. Only one leading text is a title.
    apart = filled[count] > filled[count - 1] + 1 or _names_words(table)
    for at, row in enumerate(rows[line] for line in filled[:count]):
        if sizes[at] > 1 or not _is_word(row[0]) or not (apart or len(row) < len(table[0])):
            return at
    return count


def _kind(cell: str) -> str:
    cell = cell.strip()
    if number := numbers.match_number(cell):
        return "measure" if number["unit"] else "number"
    if cell.lower() in NUMERIC_GAPS or numbers.is_infinity(cell):
        return "gap"
    return "date" if dates.WRITTEN.match(cell) else "word"


def _is_word(cell: str) -> bool:
    return _kind(cell) == "word"


def _value_kinds(body: list[Row], at: int) -> set[str]:
    """The kinds of value in a column; none if words are as common."""
    kinds = [kind for row in body if at < len(row) and (kind := _kind(row[at])) != "gap"]
    return set(kinds) - {"word"} if kinds.count("word") < len(kinds) / 2 else set()


def _stands_out(table: list[Row]) -> bool:
    """Whether the first row has a name, such as `age` or `2020 sales`, above unlike values."""
    first, *body = table
    return any(
        kind not in ("gap", "number") and (below := _value_kinds(body, at)) and kind not in below
        for at, kind in enumerate(map(_kind, first[:_COLUMNS]))
    )


def _names_words(table: list[Row]) -> bool:
    """Whether the first row is a header although no word in it tops a column of numbers."""
    first, *body = table
    if not body:
        return any(map(_is_word, first))
    valued = [at for at in range(min(len(first), _COLUMNS)) if _value_kinds(body[:_BODY_ROWS], at)]
    if not valued and any(map(_is_word, first)):
        # Among words, a name is one that doesn't come up again below.
        repeats = [
            fold(cell) in {fold(row[at]) for row in body if at < len(row)}
            for at, cell in enumerate(first[:_COLUMNS])
            if cell.strip()
        ]
        return sum(repeats) < len(repeats) / 2
    corner = first[0].strip().lower()
    labels = [row[0].strip() for row in body]
    if corner in ("id", "name") and corner not in labels:
        return True
    if not corner and all(labels) and len(set(labels)) == len(labels):
        # Row names below an empty corner, as pandas and R write them.
        counted = [str(start + at) for start in (0, 1) for at in range(len(labels))]
        if labels in (counted[: len(labels)], counted[len(labels) :]) or _is_word(labels[0]):
            return len(labels) > 1 and all(map(str.strip, first[1:-1]))
    return _is_axis(
        [first[at] for at in valued], [row[at] for row in body for at in valued if at < len(row)]
    )


def _is_axis(names: Row, cells: list[str]) -> bool:
    """Whether these are rising whole numbers, such as years, unlike the cells below."""
    if len(names) < 2 or not _rise(names):
        return False
    below = [cell.strip() for cell in cells if cell.strip()]
    if all(1900 <= int(name) <= 2100 for name in names):
        return sum(bool(re.fullmatch(r"(19|20)\d\d", cell)) for cell in below) < len(below) / 4
    fractions = sum("." in cell or "," in cell for cell in below)
    return (len(names) > 2 or int(names[0]) == 0) and fractions == len(below) >= 3 * len(names)


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths, key=lambda width: widths[width], default=0)


def finish(raw: RawTable, reading: Reading) -> RawTable:
    """Drop the footer and the empty margins, and refuse a last row that is no data."""
    if reading.footer:
        raw = raw.take(np.arange(max(0, len(raw) - reading.footer)))
    elif reading.footer is None:
        _refuse_footer(raw)

    def is_margin(at: int) -> bool:
        if not raw.plain[at] or (raw.headers and raw.headers[at].strip()):
            return False
        return bool(np.isnan(raw.numbers[:, at]).all()) and is_blank(
            [str(cell or "") for cell in raw.values(at)]
        )

    width = len(raw.plain)
    left = next((at for at in range(width) if not is_margin(at)), 0)
    right = next((at for at in range(width, 0, -1) if not is_margin(at - 1)), width)
    if (left, right) == (0, width):
        return raw
    return RawTable(
        raw.headers and raw.headers[left:right],
        [raw.cells[at] for at in range(left, right)],
        raw.numbers[:, left:right],
        raw.plain[left:right],
        reading,
    )


def _refuse_footer(raw: RawTable) -> None:
    """A last row of totals or averages, or a note, would pass for data."""
    if len(raw) < 3:
        return
    last = raw.numbers[-1, raw.plain]

    def matches(statistic: Callable[..., Floats]) -> Flags:
        above = np.ma.masked_invalid(raw.numbers[:-1, raw.plain])
        with np.errstate(all="ignore"):
            expected = np.ma.filled(statistic(above, axis=0), np.nan)
            close: Flags = np.isclose(expected, last, rtol=1e-3 if statistic is np.sum else 0.02)
        close[last == 0] = False
        return close

    def refuse(what: str) -> NoReturn:
        raise UnusableError(
            f"Row {len(raw):,} {what}. Send footer=1 to leave it out (more, for several such "
            "rows), or footer=0 to keep it."
        )

    for at in np.flatnonzero(~raw.plain)[:3].tolist():
        cells = raw.cells[at]
        label = str(cells[-1] or "").strip(" :")
        if _TOTAL.match(label):
            what = "a row of totals" if _TOTAL.fullmatch(label) or matches(np.sum).any() else None
        elif _AVERAGE.fullmatch(label):
            what = "a row of averages" if matches(np.mean).any() else None
        else:
            what = "a note" if _NOTE.match(label) and len(last) and np.isnan(last).all() else None
        if what and cells[-1] not in cells[:-1]:
            name = quoted(raw.names[at])
            refuse(f"has {quoted(label)} in column {name} and looks like {what}")
    # AutoSum leaves its row without a label. Among a few rows, a sum may also be chance.
    unlabelled = np.isnan(raw.numbers[-1, 0]) if raw.plain[0] else not raw.cells[0][-1]
    filled = np.nan_to_num(last) != 0
    enough = len(raw) > 3 if unlabelled else len(raw) >= 10 and raw.plain.all()
    if enough and raw.headers and filled.sum() >= (1 if unlabelled else 2):
        first = raw.numbers[:, np.flatnonzero(raw.plain)[filled.argmax()]]
        if first[-1] > np.fmax.reduce(first[:-1]) and matches(np.sum)[filled].all():
            refuse("holds the sums of the rows above, like a row of totals")
