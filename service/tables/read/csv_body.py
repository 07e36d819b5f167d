"""The lines of a text file below its header, as columns.

Polars reads a large regular body, numbers straight to floats. The `csv` module reads the rest: it
forgives more, and knows the line at fault.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat

import numpy as np
import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.raw_table import Cells, RawTable, raw_table_of
from service.tables.read.dialect import Dialect
from service.tables.read.header_detection import (
    Row,
    is_blank,
)
from service.tables.size_limits import check_shape

_BATCH_ROWS = 100
_BATCH_CELLS = 1 << 18
_COMMENT = re.compile(r"[#%]+( |$)")
_NUMBER = re.compile(r"(?:[-+]?[0-9]*+\.?[0-9]*+(?<=[0-9])(?:[eE][-+]?[0-9]+)?)?")


def count_byte(content: bytes, character: str, start: int = 0) -> int:
    """`bytes.count` takes one byte at a time, which was a fifth of reading a large file."""
    values, step = np.frombuffer(content, np.uint8)[start:], 2**18
    return sum(
        int(np.count_nonzero(values[at : at + step] == ord(character)))
        for at in range(0, len(values), step)
    )


@dataclass(frozen=True, eq=False)
class CsvBody:
    """It is also a `CellSource`: numbers are read again as text if their spelling is needed."""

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
            schema={
                str(at): pl.Float64 if is_number else pl.String
                for at, is_number in enumerate(numeric)
            },
        )

    def read_regular(self, headers: Row | None, sample: list[Row]) -> RawTable | None:
        """The raw table, unless some line is blank, ragged or oddly quoted."""
        content = self.content
        lone_returns = b"\r" in content and content.count(b"\r") != content.count(b"\r\n")
        if lone_returns or not self.dialect.simple or set(map(len, sample)) != {self.width}:
            return None
        # Under decimal commas 1.234 is thousands, which only the typing of text knows.
        numeric = [False] * self.width
        if self.reading.decimal != ",":
            columns = zip(*sample[: max(3, 2000 // self.width)], strict=True)
            numeric = [all(map(_NUMBER.fullmatch, c)) and any(c) for c in columns]
        for guess in [numeric, [False] * self.width][: 1 + any(numeric)]:
            try:
                frame = self._frame(guess)
            except (pl.exceptions.PolarsError, OSError):
                continue
            if not self._is_regular(frame):
                return None
            if all(guess):
                values = frame.to_numpy(writable=True)
                return RawTable(headers, self, values, np.array(guess), self.reading)
            columns_read = frame.get_columns()
            raw = raw_table_of(headers, columns_read, self.reading)
            texts = {at: cells for at, cells in enumerate(columns_read) if not guess[at]}
            return RawTable(
                headers, _TextsOrBody(texts, self), raw.numbers, raw.plain, self.reading
            )
        return None

    def _is_regular(self, frame: pl.DataFrame) -> bool:
        """Whether no line was short or blank. Polars pads those, so their last cell is empty."""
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
        between = count_byte(self.content, delimiter, above) - inside.sum()
        return between == len(frame) * (self.width - 1) and not frame.select(blank.any()).item()

    def read_carefully(self) -> list[pl.Series]:
        rows, count = self._even_rows(), 0
        columns: list[pl.Series] = []
        while batch := list(islice(rows, max(_BATCH_ROWS, _BATCH_CELLS // self.width))):
            check_shape(count := count + len(batch), self.width, self.limits)
            parts = [
                pl.Series([cell or None for cell in cells], dtype=pl.String)
                for cells in zip(*batch, strict=True)
            ]
            columns = list(map(pl.Series.append, columns, parts)) or parts
        return columns

    def _even_rows(self) -> Iterator[Row]:
        width, footer, ragged = self.width, self.reading.footer or 0, None
        after = blanks = 0
        for line, row in self.dialect.rows(self.content, self.skip, self.limits):
            if is_blank(row):
                blanks += 1
                continue
            if row[0].startswith(("#", "%")) and self._is_comment(row):
                continue
            if blanks and width == 1:
                # In a single column, an empty line is the only way to write a gap.
                yield from repeat([""], blanks)
            blanks = 0
            if len(row) != width:
                short = len(row) < width and not self.reading.fill_short_rows
                if ragged is None and (short or not is_blank(row[width:])):
                    ragged = self._ragged(line, row)
                row = (row + [""] * width)[:width]
            # The rows of a footer may have any length.
            if ragged and (after := after + 1) > footer:
                raise ragged
            yield row

    def _is_comment(self, row: Row) -> bool:
        """A row of data may start with `# ` too, but it has the table's width."""
        delimiter = self.dialect.delimiter
        marked = _COMMENT.match(delimiter.join(row[:2]))
        return bool(marked) and (delimiter == " " or len(row) != self.width)

    def _ragged(self, line: int, row: Row) -> UnusableError:
        delimiter = self.dialect.delimiter
        if len(row) < self.width:
            where = f"it ends at {quoted(row[-1])}"
            fix = "send fill_short_rows=true to read the absent cells as missing"
        else:
            where = f"{quoted(row[self.width])} has no column"
            fix = f"put quotes around cells that contain {quoted(self.reading.delimiter)}"
            if delimiter == "\t" and "" in row:
                fix = "send delimiter=space if runs of tabs only align the columns"
        return UnusableError(
            f"Line {line:,} ({quoted(delimiter.join(row[:30]))}) is ragged, with {len(row):,} "
            f"instead of {self.width:,} cells: {where}. Mend the row, or {fix}. If the layout "
            "was misread, set `delimiter`, `skip` (lines above the table) or `footer` (rows below)."
        )


@dataclass(frozen=True)
class _TextsOrBody:
    texts: dict[int, pl.Series]
    body: CsvBody

    def __getitem__(self, position: int) -> Cells:
        return self.texts[position] if position in self.texts else self.body[position]
