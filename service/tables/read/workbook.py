"""Excel workbooks. A worksheet becomes a grid of text, and is then read as a CSV is."""

import io
import zipfile

import fastexcel
import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.core.errors import UnsupportedError, UnusableError
from service.core.phrases import listed, quoted
from service.tables.cells.numbers import Mark, marks_shown
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.read.binary import damaged
from service.tables.read.header_detection import (
    SAMPLE_ROWS,
    find_start,
    finish,
)
from service.tables.read.packed import check_workbook


def read_workbook(content: bytes, options: ReadOptions, limits: Limits) -> RawTable:
    with damaged("xlsx"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnsupportedError(
                "The file is a zip archive, but no xlsx workbook. Unpack it and send the table, "
                "or save it as xlsx or CSV."
            )
        check_workbook(archive, limits)
        book = fastexcel.read_excel(content)
        name = _choose_worksheet(book, options.sheet)
        frame, mark = _as_text(book, name, options.decimal)
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    skip = options.skip or 0
    if options.skip is None and not frame.is_empty():
        skip = frame.select(filled.arg_true().min()).item() or 0
    sample = [list(row) for row in frame.slice(skip, SAMPLE_ROWS).fill_null("").rows()]
    shape = find_start(sample, options)
    body = frame.slice(skip + shape.start + shape.header)
    # In a single column, an empty row is the only way to write a gap.
    body = body.filter(filled) if body.width > 1 else body
    given = options.model_dump(include={"date_order", "missing_values", "footer"})
    reading = Reading(
        format="xlsx",
        sheet=name,
        decimal=mark,
        header=shape.header,
        skip=skip + shape.start,
        **given,
    )
    headers = sample[shape.start] if shape.header else None
    return finish(raw_table_of(headers, body.get_columns(), reading), reading)


def _choose_worksheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    """The one asked for, or else the first visible one that has more than a note on it."""
    names = book.sheet_names
    if wanted is not None:
        for name in names:
            if name.casefold().strip() == wanted.casefold().strip():
                return name
        raise UnusableError(
            f"There is no worksheet {quoted(wanted)}. Set `sheet` to one of {listed(names, 12)}."
        )
    filled = []
    for name in names if len(names) > 1 else ():
        try:
            sheet = book.load_sheet(name, header_row=None, dtypes="string")
        except fastexcel.CalamineError:  # A chart that has a tab of its own.
            continue
        if sheet.visible == "visible" and sheet.height:
            if min(sheet.height, sheet.width) > 1:
                return name
            filled.append(name)
    return (filled or names)[0]


def _as_text(
    book: fastexcel.ExcelReader, name: str, mark: Mark | None
) -> tuple[pl.DataFrame, Mark | None]:
    """Every cell as text, and the decimal mark of the numbers that were typed as text."""

    def load(kind: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    texts = load("string")
    if texts.is_empty():
        return texts, mark
    # Only numbers and booleans read as booleans, which tells 1.5 from the text "1.5".
    kinds = {"text": texts, "number": load("float"), "native": load("boolean")}
    cells = pl.DataFrame({kind: pl.concat(frame.get_columns()) for kind, frame in kinds.items()})
    text = pl.col("text")
    is_number = pl.col("native").is_not_null() & ~text.is_in(["true", "false"])
    if mark is None:
        typed = cells.filter(~is_number & text.str.contains("[0-9][.,][0-9]"))["text"]
        marks = marks_shown(typed.gather_every(1 + len(typed) // 5000).to_list())
        mark = marks.pop() if len(marks) == 1 else None
    # The reader's own text rounds numbers to nine decimals.
    exact = pl.col("number").cast(pl.String).str.strip_suffix(".0").str.replace(r"\.", mark or ".")
    # Dates arrive with a time of day, and times with the day before the calendar starts.
    shown = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}").str.strip_prefix(
        "1899-12-31 "
    )
    flat = cells.select(pl.when(is_number).then(exact).otherwise(shown)).to_series()
    rows = texts.height
    return pl.DataFrame({str(at): flat.slice(at * rows, rows) for at in range(texts.width)}), mark
