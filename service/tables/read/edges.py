"""What lies around a table in a text file or worksheet: a footer, and empty margins."""

import re
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from schemas.tables import Reading
from service.core.arrays import Flags, Floats
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.raw_table import RawTable
from service.tables.read.header_detection import is_blank

_TOTAL = re.compile(r"(grand |sub)?totals?\b|(sum|summe|gesamt)\b", re.IGNORECASE)
_AVERAGE = re.compile(r"average|avg\.?|mean", re.IGNORECASE)
_NOTE = re.compile(
    r"(sources?|notes?) ?:|(generated|exported|printed|downloaded|copyright) |[*©]", re.IGNORECASE
)


def trim_edges(raw: RawTable, reading: Reading) -> RawTable:
    """Drop the footer and the empty margins, and refuse a last row that is no data."""
    raw = trim_footer(raw, reading, np.zeros(1))
    return only_columns(raw, *filled_columns(raw) or (0, len(raw.plain)))


def trim_footer(raw: RawTable, reading: Reading, earlier: Floats) -> RawTable:
    """`earlier` are the sums of the columns in the batches before this one."""
    if reading.footer:
        return raw.take(np.arange(max(0, len(raw) - reading.footer)))
    if reading.footer is None:
        _refuse_footer(raw, np.broadcast_to(earlier, raw.plain.shape))
    return raw


def filled_columns(raw: RawTable) -> tuple[int, int] | None:
    """The start and the end of what lies between the empty margins, if anything does."""

    def is_margin(at: int) -> bool:
        if not raw.plain[at] or (raw.headers and raw.headers[at].strip()):
            return False
        return bool(np.isnan(raw.numbers[:, at]).all()) and is_blank(
            [str(cell or "") for cell in raw.values(at)]
        )

    width = len(raw.plain)
    if (left := next((at for at in range(width) if not is_margin(at)), None)) is None:
        return None
    return left, next(at for at in range(width, 0, -1) if not is_margin(at - 1))


def only_columns(raw: RawTable, left: int, right: int) -> RawTable:
    if (left, right) == (0, len(raw.plain)):
        return raw
    return RawTable(
        raw.headers and raw.headers[left:right],
        [raw.cells[at] for at in range(left, right)],
        raw.numbers[:, left:right],
        raw.plain[left:right],
        raw.reading,
    )


def _refuse_footer(raw: RawTable, earlier: Floats) -> None:
    """A last row of totals or averages, or a note, would pass for data."""
    if len(raw) < 3:
        return
    last = raw.numbers[-1, raw.plain]

    def matches(statistic: Callable[..., Floats]) -> Flags:
        above = np.ma.masked_invalid(raw.numbers[:-1, raw.plain])
        with np.errstate(all="ignore"):
            expected = np.ma.filled(statistic(above, axis=0), np.nan)
            expected += earlier[raw.plain] if statistic is np.sum else 0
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
