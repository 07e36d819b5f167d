"""Excel workbooks. A worksheet becomes a grid of text, and is then read as a CSV is."""

import fastexcel
import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.tables import grid
from service.tables.binary import damaged
from service.tables.sheet import Sheet, sheet_of


def read_workbook(content: bytes, options: ReadOptions, limits: Limits) -> Sheet:
    with damaged("xlsx"):
        name, frame = _worksheet(fastexcel.read_excel(content), options)
    skip = options.skip or 0
    sample = [list(row) for row in frame.slice(skip, grid.SAMPLE_ROWS).fill_null("").rows()]
    shape = grid.find_shape(sample, options)
    body = frame.slice(skip + shape.start + shape.header)
    body = body.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    given = options.model_dump(include={"decimal", "date_order", "missing_values", "footer"})
    reading = Reading(
        format="xlsx", sheet=name, header=shape.header, skip=skip + shape.start, **given
    )
    headers = sample[shape.start] if shape.header else None
    return grid.finish(sheet_of(headers, body.get_columns(), reading), reading)


def _worksheet(book: fastexcel.ExcelReader, options: ReadOptions) -> tuple[str, pl.DataFrame]:
    name = options.sheet or book.sheet_names[0]
    return name, book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
