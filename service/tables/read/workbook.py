"""Spreadsheets: xlsx, xlsb, xls and ods. A worksheet becomes text, and is then read as a CSV is."""

import io
import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from zipfile import ZipFile

import numpy as np
import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.core.errors import UnsupportedError, UnusableError
from service.core.phrases import listed, quoted
from service.tables.cells.numbers import Mark, marks_shown
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.read.edges import trim_edges
from service.tables.read.header_detection import SAMPLE_ROWS, find_start
from service.tables.read.library_errors import parsing
from service.tables.size_limits import check_shape, check_unpacked

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of a merged range's first cell and of its last."""

# The library reports neither of these, and each would pass for empty cells.
_UNSAVED_FORMULA = re.compile(rb'<f(?<!t="str"><f)[ >][^<]*+</f>(<v ?/>|<v></v>)?</c>')
_ODS_MERGED_ROWS = re.compile(rb'number-rows-spanned="(?!1")')


def read_workbook(content: bytes, format: str, options: ReadOptions, limits: Limits) -> RawTable:
    if format == "ods" and _contains(content, _ODS_MERGED_ROWS):
        raise UnsupportedError(
            "The ods file has cells merged across rows, which can be read only from Excel's "
            "formats. Save it as xlsx."
        )
    with parsing(format):
        sheet = _choose_worksheet(content, format, options.sheet)
        last_row, last_column = sheet.end or (0, 0)
        check_shape(last_row, last_column + 1, limits)
        frame, mark = _as_text(sheet, options.decimal, limits)
        merges = [] if format == "ods" else sheet.merged_cell_ranges
    has_text = pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False)
    filled = frame.select(has_text).to_series() if frame.width else pl.Series([False])
    skip = (filled.arg_max() or 0) if options.skip is None else options.skip
    sample = [list(row) for row in frame.slice(skip, SAMPLE_ROWS).fill_null("").rows()]
    # Merged cells are filled only after this, as a title merged across the table is no header.
    start = find_start(sample, options)
    top, first = skip + start.above, skip + start.above + start.header_rows
    frame = _fill_merged(frame, merges, limits)
    # In a single column, an empty row is the only way to write a gap.
    body = frame[first:].filter(filled[first:]) if frame.width > 1 else frame[first:]
    given = options.model_dump(include={"date_order", "missing_values", "footer"})
    given |= start.options(options)
    reading = Reading(format=format, sheet=sheet.name, decimal=mark, skip=top, **given)
    headers = [name or "" for name in frame.row(top)] if start.header_rows else None
    raw = trim_edges(raw_table_of(headers, body.get_columns(), reading), reading)
    empty = np.flatnonzero(raw.plain & np.isnan(raw.numbers).all(axis=0)).tolist()
    empty = [at for at in empty if raw.headers and raw.headers[at].strip()]
    if empty and format == "xlsx" and _contains(content, _UNSAVED_FORMULA):
        reason = (
            "it is empty, and the workbook has formulas without saved values; open it in a "
            "spreadsheet and save it again"
        )
        return replace(raw, unreadable=dict.fromkeys(empty, reason))
    return raw


def _contains(content: bytes, pattern: re.Pattern[bytes]) -> bool:
    with parsing("zip"), ZipFile(io.BytesIO(content)) as archive:
        return any(pattern.search(archive.read(name)) for name in archive.namelist())


def _choose_worksheet(content: bytes, format: str, wanted: str | None) -> "CalamineSheet":
    """The one asked for, or else the first visible one that has more than a note on it."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    book = load_workbook(io.BytesIO(content))

    def load(name: str) -> "CalamineSheet":
        return book.get_sheet_by_name(name, load_merged_cells=format != "ods")

    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    names = [tab.name for tab in tabs]
    if wanted is not None:
        for name in names:
            if name.casefold().strip() == wanted.casefold().strip():
                return load(name)
        raise UnusableError(
            f"There is no worksheet {quoted(wanted)}. Set `sheet` to one of {listed(names, 12)}."
        )
    narrow = None
    for sheet in (load(tab.name) for tab in tabs if tab.visible == SheetVisibleEnum.Visible):
        if min(sheet.height, sheet.width) > 1:
            return sheet
        narrow = narrow or (sheet if sheet.height else None)
    if not names:
        raise UnusableError("The workbook has only charts. Send one with a worksheet.")
    return narrow or load(names[0])


def _as_text(
    sheet: "CalamineSheet", mark: Mark | None, limits: Limits
) -> tuple[pl.DataFrame, Mark | None]:
    """Every cell from A1 on as text, and the decimal mark of numbers that were typed as text."""
    rows = sheet.to_python(skip_empty_area=False)
    if not rows:
        return pl.DataFrame(), mark
    cells = [cell for column in zip(*rows, strict=True) for cell in column]
    values = [cell if type(cell) in (float, str) else _number_or_text(cell) for cell in cells]
    texts = pl.Series([v or None if type(v) is str else None for v in values], dtype=pl.String)
    numbers = pl.Series([None if type(v) is str else v for v in values], dtype=pl.Float64)
    check_unpacked(int(texts.str.len_bytes().cast(pl.Int64).sum()), limits)
    if mark is None:
        typed = texts.filter(texts.str.contains("[0-9][.,][0-9]"))
        marks = marks_shown(typed.gather_every(1 + len(typed) // 5000).to_list())
        mark = marks.pop() if len(marks) == 1 else None
    written = numbers.cast(pl.String).str.strip_suffix(".0").str.replace(r"\.", mark or ".")
    flat, height = texts.fill_null(written), len(rows)
    columns = {str(at): flat.slice(at * height, height) for at in range(len(rows[0]))}
    return pl.DataFrame(columns), mark


def _number_or_text(cell: object) -> float | str:
    match cell:
        case bool():
            return str(cell).lower()
        case int():
            return float(cell)
        case timedelta():
            return cell.total_seconds()
        case datetime():
            return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _fill_merged(frame: pl.DataFrame, merges: list[Merge], limits: Limits) -> pl.DataFrame:
    """Give every cell of a merged range the value of its first, which alone is stored."""
    if not merges:
        return frame
    sources = np.arange(frame.width * frame.height).reshape(frame.width, frame.height)
    for (top, left), (bottom, right) in merges:
        sources[left : right + 1, top : bottom + 1] = left * frame.height + top
    flat = pl.concat(frame.get_columns())
    check_unpacked(int(flat.str.len_bytes().fill_null(0).to_numpy()[sources].sum()), limits)
    return pl.DataFrame({str(at): flat[column] for at, column in enumerate(sources)})
