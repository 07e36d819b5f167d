"""Where a table starts in a grid of text: the titles above it, and its header.

Delimited text and worksheets share this step.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from schemas.tables import ReadOptions
from service.core.errors import NoRowsError, UnusableError
from service.core.phrases import listed, quoted
from service.tables.cells import dates, numbers
from service.tables.cells.spellings import NUMERIC_GAPS, fold
from service.tables.cells.vectors import VECTOR_TEXT

Row = list[str]

SAMPLE_ROWS = 60
"""How many leading rows decide the layout."""

_BODY_ROWS = 12
_COLUMNS = 200
_MOST_HEADER_ROWS = 4


@dataclass(frozen=True)
class TableStart:
    above: int
    """How many rows stand above the table."""
    header_rows: int
    """How many rows then come before the data. The first has the column names."""

    def options(self, given: ReadOptions) -> dict[str, Any]:
        """The options that say the same."""
        several = self.header_rows if self.header_rows > 1 else given.header_rows
        return {"header": self.header_rows > 0, "header_rows": several}


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def find_start(rows: list[Row], options: ReadOptions) -> TableStart:
    """`rows` are the first ones after those that `options.skip` leaves out."""
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        below = " below the lines that `skip` leaves out" if options.skip else ""
        raise NoRowsError(f"The file holds no table{below}. Send at least one row.")
    first = _count_titles(rows, filled) if options.skip is None else 0
    table = [rows[at] for at in filled[first : first + 1 + _BODY_ROWS]]
    header = options.header
    if options.header_rows:
        if header is False:
            raise UnusableError("header=false contradicts `header_rows`. Drop one.")
        return TableStart(filled[first], options.header_rows)
    if header is None:
        header = _tops_values(table) or _is_header_otherwise([rows[at] for at in filled[first:]])
        if header:
            _refuse_stray_header(table)
    dashes = header and len(table) > 1 and set("".join(table[1])) - {" "} == {"-"}
    if dashes and len(table[1]) > 1 and "-" not in (options.missing_values or ()):
        raise UnusableError(
            "Row 1 holds only dashes, like a rule or a row of units. Remove it, or send "
            "missing_values=- to keep it as a row of gaps."
        )
    if not header:
        return TableStart(filled[first], 0)
    return TableStart(filled[first], _count_header_rows(rows[filled[first] :], options))


def _count_header_rows(table: list[Row], options: ReadOptions) -> int:
    """Surveys put each question's text below its name, and instruments each column's unit."""
    for at, row in enumerate(table[1:3], 2):
        # Qualtrics ends its header with such a row.
        if any(cell.startswith('{"ImportId"') for cell in row[:_COLUMNS]):
            return at
    gaps = {"", *map(fold, options.missing_values or ())}
    count = 2 if _completes_header(table) else 1
    while count < _MOST_HEADER_ROWS and _labels_columns(table[count:], gaps):
        count += 1
    if count > 1:
        raise UnusableError(
            f"Row 1 ({listed(table[1], 3)}) looks like more of the header, such as questions or "
            f"units. Send header_rows={count} to leave it out, or header_rows=1 to keep it."
        )
    return 1


def _completes_header(table: list[Row]) -> bool:
    """Whether row 1 has no id, unlike the rest, and names columns that the header leaves blank.

    A question with several answers spans their columns, and each answer is named below it.
    """
    if len(table) < 10 or not {*map(_kind, table[1][:_COLUMNS])} <= {"word", "gap"}:
        return False
    header, first, *body = table
    lacks_id = is_blank(first[:1]) and all(is_blank(row) or row[0].strip() for row in body)
    return lacks_id and any(cell and not name for name, cell in zip(header, first, strict=False))


def _labels_columns(table: list[Row], gaps: set[str]) -> bool:
    """Whether the first row has new words above the columns of numbers or of a few answers."""
    if len(table) < 10 or not {*map(_kind, table[0][:20])} <= {"word", "gap"}:
        return False
    # The next rows may be header too, so the comparison starts below them.
    first, body, unlike = table[0], table[_MOST_HEADER_ROWS - 1 :], []
    for at, cell in enumerate(first[:20]):
        below = [fold(row[at]) for row in body if at < len(row) and row[at].strip()]
        closed = _value_kinds(body[:_BODY_ROWS], at) or len(set(below)) <= len(below) / 4
        if below and closed and _is_word(cell) and fold(cell) not in gaps:
            unlike.append(all(fold(row[at]) != fold(cell) for row in table[1:] if at < len(row)))
    return len(unlike) >= 3 and all(unlike)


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
        if apart and _tops_values(below) and set(map(_kind, below[0])) <= {"word", "gap"}:
            return at + 1
    table = [rows[at] for at in filled[count:]]
    if not count or _tops_values(table[: 1 + _BODY_ROWS]):
        return count
    spaced, named = filled[count] > filled[count - 1] + 1, _is_header_otherwise(table)
    if spaced and named:
        return count
    # With no evident header below, a sparse row may be data. Only one leading text is a title.
    apart = spaced or named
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
    if VECTOR_TEXT.fullmatch(cell):
        return "vector"
    return "date" if dates.WRITTEN.match(cell) else "word"


def _is_word(cell: str) -> bool:
    return _kind(cell) == "word"


def _value_kinds(body: list[Row], at: int) -> set[str]:
    """The kinds of value in a column; none if words are as common."""
    kinds = [kind for row in body if at < len(row) and (kind := _kind(row[at])) != "gap"]
    return set(kinds) - {"word"} if kinds.count("word") < len(kinds) / 2 else set()


def _tops_values(table: list[Row]) -> bool:
    """Whether the first row has a name, such as `age` or `2020 sales`, above unlike values."""
    first, *body = table
    return any(
        kind not in ("gap", "number") and (below := _value_kinds(body, at)) and kind not in below
        for at, kind in enumerate(map(_kind, first[:_COLUMNS]))
    )


def _is_header_otherwise(table: list[Row]) -> bool:
    """The weaker signs of a header, for when no word in it stands above a column of numbers."""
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
