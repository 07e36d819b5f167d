"""A table as a workbook of one sheet, in which text stays text and numbers need no locale."""

from collections.abc import Callable, Iterator
from datetime import datetime
from io import BytesIO
from typing import Any

import polars as pl

from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import TooLargeError
from service.core.phrases import quoted
from service.tables.raw_table import RawTable
from service.tables.write import as_series
from service.tasks.plan import Extent

# Excel's own limits. The header takes one row.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_MOST_DIGITS = 15
# Excel has no dates before 1900, and takes that year for a leap year.
_FIRST_DAY = datetime(1900, 3, 1)
# XlsxWriter handles a cell at a time, and holds them all until it zips the sheet.
_CELL_SECONDS, _CELL_BYTES, _TEXT_COPIES = 8e-6, 300, 4
_REMEDY = "Use format=csv or format=parquet"
_WIDEST_COLUMN = 40


def sheet_cost(extent: Extent) -> Cost:
    """Refuses an answer that a sheet can't hold, before any work is spent on it."""
    raw = extent.beside
    columns = extent.columns + (0 if raw is None else len(raw.names))
    _check_shape(extent.rows, columns)
    return _cost(extent.rows * columns, 0 if raw is None else sum(map(_check_text, _texts(raw))))


def xlsx_of(frame: pl.DataFrame, headers: list[str], context: Context) -> bytes:
    from xlsxwriter import Workbook  # It is slow to import.

    # The plan may not have known how many rows there would be, nor the answer's own text.
    _check_shape(*frame.shape)
    if max(map(len, headers), default=0) > _MOST_CHARACTERS // 2:
        raise TooLargeError(f"A column's name is too long for a sheet. {_REMEDY}.")
    columns = list(map(_as_sheet_holds, frame))
    characters = sum(_check_text(cells) for cells in columns if cells.dtype == pl.String)
    _cost(frame.height * frame.width, characters).check(context.limits)

    file = BytesIO()
    book = Workbook(file, {"in_memory": True, "use_zip64": True})
    # With a fixed date, the same request gives the same bytes.
    book.set_properties({"created": datetime(2000, 1, 1)})
    sheet, top = book.add_worksheet("Nearkin"), int(bool(headers))
    # The prefix is hidden, and keeps a cell text even after someone edits it.
    text, bold = (book.add_format({"quote_prefix": True, "bold": own}) for own in (False, True))
    day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))

    writers: dict[object, tuple[Callable[..., Any], object]] = {
        pl.String: (sheet.write_string, text),
        pl.Boolean: (sheet.write_boolean, None),
        pl.Date: (sheet.write_datetime, day),
        pl.Datetime: (sheet.write_datetime, moment),
    }
    for column, cells in enumerate(columns):
        context.checkpoint()
        write, style = writers.get(cells.dtype.base_type(), (sheet.write_number, None))
        for row, cell in enumerate(cells.to_list(), top):
            if cell is not None:
                write(row, column, cell, style)
    for column, (header, cells) in enumerate(zip(headers, columns, strict=False)):
        sheet.write_string(0, column, header, bold)
        sheet.set_column(column, column, _column_width(header, cells))
    if headers:
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, frame.height, frame.width - 1)
    book.close()
    return file.getvalue()


def _texts(raw: RawTable) -> Iterator[pl.Series]:
    for position, name in enumerate(raw.names):
        if not raw.plain[position]:
            yield as_series(raw.flat_cells(position)).cast(pl.String).alias(name)


def _as_sheet_holds(cells: pl.Series) -> pl.Series:
    """A column with a number or a date that Excel would change becomes text."""
    dtype = cells.dtype
    if dtype.is_float():
        # By way of text, so that float32's 0.1 doesn't widen to 0.10000000149.
        cells = cells if dtype == pl.Float64 else cells.cast(pl.String).cast(pl.Float64)
        fits = cells.is_finite()
    elif dtype.is_integer():
        fits = cells.cast(pl.Float64).abs() < 10**_MOST_DIGITS
    elif dtype.is_temporal():
        fits = cells.cast(pl.Datetime) >= _FIRST_DAY
    else:
        return cells if dtype == pl.Boolean else cells.cast(pl.String)
    return cells if fits.all() else cells.cast(pl.String)


def _column_width(header: str, cells: pl.Series) -> int:
    """In characters, with room for the filter's button. A number is rounded to what fits."""
    texts = cells.head(0 if cells.dtype.is_float() else 100).cast(pl.String).drop_nulls()
    return min(max(10, len(header) + 4, *(len(text) + 2 for text in texts)), _WIDEST_COLUMN)


def _cost(cells: int, characters: int) -> Cost:
    return Cost(_CELL_SECONDS * cells, _CELL_BYTES * cells + _TEXT_COPIES * characters, _REMEDY)


def _check_shape(rows: int, columns: int) -> None:
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        raise TooLargeError(
            f"The answer has {rows:,} rows and {columns:,} columns, and a sheet holds at most "
            f"{_MOST_ROWS:,} and {_MOST_COLUMNS:,}. {_REMEDY}."
        )


def _check_text(cells: pl.Series) -> int:
    """How many characters the column has. Excel counts an emoji as two."""
    lengths = cells.str.len_chars() + cells.str.count_matches("[\U00010000-\U0010ffff]")
    if len(long := (lengths > _MOST_CHARACTERS).arg_true()):
        raise TooLargeError(
            f"Row {long[0] + 1:,} of {quoted(cells.name)} has {lengths[long[0]]:,} characters, and "
            f"a sheet's cell holds at most {_MOST_CHARACTERS:,}. {_REMEDY}."
        )
    return int(lengths.cast(pl.Int64).sum())
