"""The rules that tell, from a column's name or its cells, that it is no feature."""

import re
from dataclasses import replace

import numpy as np

from schemas.tables import Role
from service.tables.cells.spellings import truths
from service.tables.cells.vectors import vector_length
from service.tables.raw_table import RawTable
from service.tables.table import Column

_ENOUGH_ROWS = 20
"""In a smaller table, nearly any text is mostly distinct."""

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row[\W_]?names?|unnamed: 0(\.\d)?|__index_level_0__|#"
    r"|(row|record|sample|case|serial|subject|patient|customer|account|order|invoice|phone"
    r"|user|person|member|student|employee|passenger|product|item|client|cust|emp)"
    r"[\W_]?(id|number|num|no\.?|nr\.?|#))|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(
    r"index|idx|row|obs|level_0|\.\.\.1|(s|sl|sr)?[\W_]*(no|nr)\.?|s/?n", re.IGNORECASE
)
# Each name of a code, with the fewest digits that such a code has. `phone` may also be a count.
_CODE_NAMES = {
    re.compile(rf"(.*[\W_]|.*[a-z](?=[A-Z]))?(?i:({names})[\W_]?(code|number|no\.?)?\d?)"): digits
    for names, digits in {
        r"zip|post(al)?[\W_]?code|code[\W_]postal|plz|postleitzahl|pin[\W_]?code|fips": 4,
        r"(tele|cell)?phone|tel|fax|(mobile|contact)(?=[\W_]?(number|no))": 7,
    }.items()
}
# A number with signs before it or one word after it, but no code such as 12-AB.
_STARTS_AS_NUMBER = re.compile(r"(?![\dA-Z-]+$)\W{0,3}\d[\d\W]*[^\s\d]{0,12}")
_NOTES_NAME = re.compile(r"(.*[\W_])?(comments?|notes?|remarks?)", re.IGNORECASE)

DISTINCT_TEXT = "text that differs in every row"

Assignment = tuple[Role, str]
"""A role, and the reason for it."""

_COUNTER: Assignment = ("id", "it numbers the rows")


def role_by_name(raw: RawTable, at: int) -> Assignment | None:
    if raw.headers is None:
        # A file without a header is a table, while an array from a program is all measurements.
        is_table = raw.reading is not None and raw.reading.header is False and len(raw.plain) > 1
        counts = at == 0 and is_table and len(raw) >= _ENOUGH_ROWS and _counts_rows(raw, at)
        return _COUNTER if counts else None
    name, values = raw.headers[at].strip(), raw.numbers[:, at]
    # R calls an unnamed first column X, which beside a Y is more likely a coordinate.
    if _COUNTER_NAME.fullmatch(name) or (at == 0 and name == "X" and raw.find("Y") is None):
        counts = len(raw) > 2 and _counts_rows(raw, at)
        # The numbers of a filtered table have holes.
        if not counts and at == 0 and raw.plain[0] and name != "X" and len(raw) >= _ENOUGH_ROWS:
            counts = bool((values[1:] > values[:-1]).all() and (np.floor(values) == values).all())
        return _COUNTER if counts else None
    if not (_ID_NAME.fullmatch(name) if name else at == 0):
        return None
    # Fractions are measurements, whatever their name: a pipe's ID is its inner diameter.
    if raw.plain[at] and ((np.floor(values) < values).any() or np.isnan(values).all()):
        return None
    return "id", "its name marks an identifier" if name else "the first column has no name"


def numbers_the_rows(raw: RawTable, at: int) -> bool:
    return role_by_name(raw, at) == _COUNTER


def with_vectors(raw: RawTable) -> RawTable:
    """For `as_vector`, which a table that has a vector column doesn't need."""
    return raw.as_vector() if widest_vector(raw) is None else raw


def vector_columns(raw: RawTable) -> dict[int, int]:
    """The columns that look like vectors, each with its length."""
    lengths = {at: vector_length(raw.cells[at]) for at in np.flatnonzero(~raw.plain).tolist()}
    return {at: length for at, length in lengths.items() if length}


def widest_vector(raw: RawTable) -> int | None:
    lengths = vector_columns(raw)
    return max(lengths, key=lengths.__getitem__, default=None)


def why_unmeasurable(raw: RawTable, at: int) -> str | None:
    """For a column that looks like data, and that the caller may expect to be a feature."""
    if at in raw.unreadable:
        return raw.unreadable[at]
    if raw.is_nested(at):
        # One list among plain cells is a fault in a feature, and typing will name its row.
        cells = raw.cells[at]
        mixed = isinstance(cells, list) and not set(map(type, cells)) <= {list, dict, type(None)}
        return None if mixed else "it holds lists or objects"
    return "a postcode or phone number is no quantity" if is_postcode_or_phone(raw, at) else None


def _counts_rows(raw: RawTable, at: int) -> bool:
    values = raw.numbers[:, at]
    starts = raw.plain[at] and values[0] in (0, 1)
    return bool(starts and (values == values[0] + np.arange(len(values))).all())


def is_postcode_or_phone(raw: RawTable, at: int) -> bool:
    name = raw.headers[at].strip() if raw.headers else ""
    fewest = next((digits for code, digits in _CODE_NAMES.items() if code.fullmatch(name)), 0)
    if not fewest:
        return False
    cells = [str(cell).removesuffix(".0") for cell in raw.flat_cells(at)[:200] if cell]
    if any(re.fullmatch(r"\d*[.,]\d+", cell) for cell in cells):
        return False
    return sum(sum(map(str.isdigit, cell)) >= fewest for cell in cells) > len(cells) / 2


def looks_like_numbers(column: Column) -> bool:
    """Whether a column of text mostly holds numbers, in forms that could not be read as such."""
    levels = column.levels[:: 1 + len(column.levels) // 100]
    numeric = sum(bool(_STARTS_AS_NUMBER.fullmatch(str(level)[:100])) for level in levels)
    return len(column.levels) > 1 and numeric > len(levels) / 2


def names_matrix_rows(raw: RawTable) -> bool:
    return not raw.plain[0] or (len(raw.names) != len(raw) and bool(role_by_name(raw, 0)))


def role_by_content(column: Column, wanted: bool) -> Column:
    def unused(role: Role, reason: str) -> Column:
        return replace(column, role=role, reason=reason, describes=False)

    present, rows = int((~np.isnan(column.values)).sum()), len(column.values)
    if not present:
        return unused("ignored", "it has no values")
    if wanted or rows < _ENOUGH_ROWS or not column.levels or truths(column.levels):
        return column
    distinct = len(column.levels)
    if distinct == 1:
        return unused("ignored", "it has only one value")
    if holds_notes(column):
        return unused("ignored", "it holds free-text notes")
    if distinct == rows and _words_in(column) < 5:
        return unused("id", DISTINCT_TEXT)
    if distinct > max(present, _ENOUGH_ROWS) / 2:
        return unused("ignored", f"mostly distinct text: {distinct:,} values in {present:,} rows")
    return column


def holds_notes(column: Column) -> bool:
    if len(column.levels) <= 2:
        return False
    sparse = np.isnan(column.values).mean() > 0.5
    return bool(_NOTES_NAME.fullmatch(column.name) or (sparse and _words_in(column) >= 4))


def _words_in(column: Column) -> float:
    return float(np.mean([len(str(level).split()) for level in column.levels[:100]]))
