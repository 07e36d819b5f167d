"""CSV and its relatives.

The first rows decide the dialect and the layout. Polars then reads a large regular body, numbers
straight to floats. The `csv` module reads the rest: it forgives more, and knows the line at fault.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.errors import UnusableError
from service.messages import Upload
from service.tables import grid
from service.tables.dialect import Dialect, find_dialect, to_utf8
from service.tables.grid import Row
from service.tables.numbers import Mark, marks_shown
from service.tables.sheet import Cells, Sheet, sheet_of
from service.tables.size import check_shape
from service.tables.spellings import quoted

_SMALL_BYTES = 1 << 14
_SAMPLE_CELLS = 50_000
_BATCH_CELLS = 1 << 18
_NUMBER = {mark: re.compile(rf"[-+]?[0-9]*[{mark}]?[0-9]*([eE][-+]?[0-9]+)?") for mark in ".,"}


def read_delimited(upload: Upload, options: ReadOptions, limits: Limits) -> Sheet:
    content, encoding = to_utf8(upload, options.encoding)
    dialect = find_dialect(content, options)
    ends, sample, cells = [dialect.skip], [], 0
    for line, row in islice(dialect.rows(content, dialect.skip, limits), grid.SAMPLE_ROWS):
        ends.append(line)
        sample.append(row)
        if (cells := cells + len(row)) > _SAMPLE_CELLS and len(sample) > 8:
            break
    shape = grid.find_shape(sample, options)
    top, body = sample[shape.start], sample[shape.start + shape.header :]
    _refuse_ambiguous(upload, content, options, shape, sample)
    headers = _headers(top, body) if shape.header else None
    width = len(headers or top)
    check_shape(0, width, limits)
    if len(content) * width > limits.max_cells:
        check_shape(_count_lines(content) - ends[shape.start + shape.header], width, limits)
    detected = {
        "format": "csv",
        "delimiter": "tab" if dialect.delimiter == "\t" else dialect.delimiter,
        "decimal": options.decimal or _decimal_mark(body, dialect),
        "header": shape.header,
        "skip": ends[shape.start],
        "encoding": encoding,
    }
    reading = Reading(
        **{name: getattr(options, name) for name in ReadOptions.model_fields} | detected
    )
    text = _Body(content, dialect, ends[shape.start + shape.header], width, reading, limits)
    sheet = text.read_regular(headers, body) if len(content) > _SMALL_BYTES else None
    return grid.finish(sheet or sheet_of(headers, text.read_carefully(), reading), reading)


def _count_lines(content: bytes) -> int:
    ends = max(content.count(b"\n"), content.count(b"\r"))
    return ends + (not content.endswith((b"\n", b"\r")))


def _refuse_ambiguous(
    upload: Upload, content: bytes, options: ReadOptions, shape: grid.Shape, sample: list[Row]
) -> None:
    from_curl = upload.media_type.startswith("application/x-www-form-urlencoded")
    one_line = len(sample) == 1 and _count_lines(content + b" ") == 1
    if one_line and (shape.header or (from_curl and options.header is None)):
        raise UnusableError(
            f"The file is a single line, starting {quoted(content[:200].decode(errors='ignore'))}. "
            "`curl -d` removes line ends: use `--data-binary @file` or `-F data=@file`. "
            "If it is one row of data, send header=false."
        )
    above = sample[shape.start - 1] if shape.start else []
    undecided = options.delimiter is None and options.header is None and not shape.header
    if undecided and len(above) == 1 and len(sample[shape.start]) == 2:
        body = [row for row in sample[shape.start :] if row]
        if above[0].strip() and all(row[-1].isdigit() and "." not in row[0] for row in body):
            raise UnusableError(
                f"{quoted(above[0])} is either the name of one column with decimal commas (send "
                "delimiter=tab) or a title above two columns (send header=false)."
            )


def _headers(top: Row, body: list[Row]) -> Row:
    rows = [row for row in body if not grid.is_blank(row)]
    # R's write.table gives no name to its column of row names.
    if len(rows) > 1 and all(len(row) == len(top) + 1 for row in rows):
        names = [row[0].strip() for row in rows]
        labelled = names == [str(at + 1) for at in range(len(rows))] or not any(
            name[-1:].isdigit() and _NUMBER["."].fullmatch(name) for name in names
        )
        if labelled and len(set(names)) == len(rows) and any(row[-1].strip() for row in rows):
            return ["", *top]
    # A separator after the last name, which the rows lack.
    width = grid.usual_width(rows)
    return top[:width] if width and grid.is_blank(top[width:]) else top


def _decimal_mark(body: list[Row], dialect: Dialect) -> Mark | None:
    """The file's mark; None leaves it to each column."""
    cells = list(islice(chain.from_iterable(body), _SAMPLE_CELLS))
    if "," not in marks_shown(cell for cell in cells if "," in cell):
        proven = dialect.delimiter == "," or any(marks_shown([cell]) for cell in cells)
        return "." if proven else None
    return None if "." in marks_shown(cells) else ","


@dataclass(frozen=True, eq=False)
class _Body:
    """The lines below the header. As a sheet's source, it reads them as text when first asked."""

    content: bytes
    dialect: Dialect
    skip: int
    width: int
    reading: Reading
    limits: Limits

    def __getitem__(self, position: int) -> Cells:
        return self._as_text[position]

    @cached_property
    def _as_text(self) -> list[pl.Series]:
        return self._frame([False] * self.width).get_columns()

    def _frame(self, numeric: list[bool]) -> pl.DataFrame:
        return pl.read_csv(
            self.content,
            has_header=False,
            separator=self.dialect.delimiter,
            skip_lines=self.skip,
            schema={str(at): pl.Float64 if is_ else pl.String for at, is_ in enumerate(numeric)},
            decimal_comma=self.reading.decimal == "," != self.dialect.delimiter,
        )

    def read_regular(self, headers: Row | None, sample: list[Row]) -> Sheet | None:
        """The sheet, unless some line is blank, ragged or oddly quoted."""
        content = self.content
        lone_returns = b"\r" in content and content.count(b"\r") != content.count(b"\r\n")
        if lone_returns or not self.dialect.simple or set(map(len, sample)) != {self.width}:
            return None
        # Under decimal commas polars also takes 1.234 for a fraction, and here it is thousands.
        numeric = [False] * self.width
        if self.reading.decimal != ",":
            columns = zip(*sample[: max(3, 2000 // self.width)], strict=True)
            numeric = [all(map(_NUMBER["."].fullmatch, c)) and any(c) for c in columns]
        for guess in [numeric, [False] * self.width][: 1 + any(numeric)]:
            try:
                frame = self._frame(guess)
            except (pl.exceptions.PolarsError, OSError):
                continue
            if not self._is_regular(frame):
                return None
            if all(guess):
                values = frame.to_numpy(writable=True)
                return Sheet(headers, self, values, np.array(guess), self.reading)
            columns_read = frame.get_columns()
            sheet = sheet_of(headers, columns_read, self.reading)
            texts = {at: cells for at, cells in enumerate(columns_read) if not guess[at]}
            return Sheet(headers, _Partly(texts, self), sheet.numbers, sheet.plain, self.reading)
        return None

    def _is_regular(self, frame: pl.DataFrame) -> bool:
        """Polars pads short lines in silence, and both they and blank ones end in an empty cell."""
        last = frame.to_series(self.width - 1)
        if not (
            last.has_nulls() or (last.dtype == pl.String and (last.str.strip_chars() == "").any())
        ):
            return True
        texts, delimiter = pl.col(pl.String), self.dialect.delimiter
        blank = pl.all_horizontal(
            texts.str.strip_chars().fill_null("") == "", pl.col(pl.Float64).is_null()
        )
        inside = frame.select(texts.str.count_matches(delimiter, literal=True).sum()).to_numpy()
        above = sum(map(len, islice(io.BytesIO(self.content), self.skip)))
        between = self.content.count(delimiter.encode(), above) - inside.sum()
        return between == len(frame) * (self.width - 1) and not frame.select(blank.any()).item()

    def read_carefully(self) -> list[pl.Series]:
        rows, batches, count = self._even_rows(), [], 0
        while batch := list(islice(rows, max(1, _BATCH_CELLS // self.width))):
            check_shape(count := count + len(batch), self.width, self.limits)
            cells = [cell or None for row in batch for cell in row]
            batches.append(pl.Series(cells, dtype=pl.String))
        if not batches:
            return []
        flat = pl.concat(batches)
        return [flat.gather_every(self.width, at) for at in range(self.width)]

    def _even_rows(self) -> Iterator[Row]:
        width, footer, ragged, after = self.width, self.reading.footer or 0, None, 0
        for line, row in self.dialect.rows(self.content, self.skip, self.limits):
            if grid.is_blank(row):
                continue
            if len(row) != width:
                short = len(row) < width and not self.reading.fill_short_rows
                if ragged is None and (short or not grid.is_blank(row[width:])):
                    ragged = self._ragged(line, row)
                row = (row + [""] * width)[:width]
            # The rows of a footer may have any length.
            if ragged and (after := after + 1) > footer:
                raise ragged
            yield row

    def _ragged(self, line: int, row: Row) -> UnusableError:
        delimiter = self.dialect.delimiter
        if len(row) < self.width:
            where = f"it ends at {quoted(row[-1])}"
            fix = "send fill_short_rows=true to read the absent cells as missing"
        else:
            where = f"{quoted(row[self.width])} has no column"
            fix = f"put quotes around cells that contain {quoted(self.reading.delimiter)}"
        return UnusableError(
            f"Line {line:,} ({quoted(delimiter.join(row[:30]))}) has {len(row):,} cells, but the "
            f"table has {self.width:,} columns: {where}. Mend the row, or {fix}. If the layout "
            "was misread, set `delimiter`, `skip` (lines above the table) or `footer` (rows below)."
        )


@dataclass(frozen=True)
class _Partly:
    texts: dict[int, pl.Series]
    body: _Body

    def __getitem__(self, position: int) -> Cells:
        return self.texts[position] if position in self.texts else self.body[position]
