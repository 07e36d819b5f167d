"""CSV and its relatives. The first rows decide the dialect, the layout and the decimal mark."""

import csv
import re
from dataclasses import dataclass, replace
from itertools import chain, islice

from schemas.limits import Limits
from schemas.tables import ColumnOptions, Reading, ReadOptions
from service.core.errors import UnusableError
from service.core.messages import Upload
from service.core.phrases import quoted
from service.tables.cells.numbers import Mark, marks_shown, match_number
from service.tables.cells.spellings import fold
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.read.csv_body import CsvBody, count_byte
from service.tables.read.decoding import to_utf8
from service.tables.read.dialect import Dialect, find_dialect
from service.tables.read.edges import trim_edges
from service.tables.read.header_detection import (
    SAMPLE_ROWS,
    Row,
    TableStart,
    find_start,
    is_blank,
    usual_width,
)
from service.tables.size_limits import check_shape

_SMALL_BYTES = 1 << 14
_SAMPLE_CELLS = 50_000
_MARKED_CELLS = 5000
# Eurostat follows a value with letters for its status (`125 b`), which elsewhere would be a unit.
_EUROSTAT_CORNER = re.compile(rb"[\w,]{1,200}\\time(_period)? ?\t", re.IGNORECASE)
_EUROSTAT_FLAGS = re.compile(rb"(?<=[0-9:]) [a-z]{1,4}(?![^\t\r\n])")


@dataclass(frozen=True)
class Layout:
    """How to read a file's text, or one block of its lines."""

    dialect: Dialect
    above: int
    """The lines before the first row of data."""
    width: int
    headers: Row | None
    sample: list[Row]
    """The file's first rows of data."""
    reading: Reading
    has_flags: bool

    def read(self, content: bytes, limits: Limits, *, is_last: bool = True) -> RawTable:
        """With any footer and margins."""
        content = _EUROSTAT_FLAGS.sub(b"", content) if self.has_flags else content
        reading = self.reading if is_last else self.reading.model_copy(update={"footer": None})
        text = CsvBody(content, self.dialect, self.above, self.width, reading, limits)
        raw = text.read_regular(self.headers, self.sample) if len(content) > _SMALL_BYTES else None
        return raw or raw_table_of(self.headers, text.read_carefully(), reading)

    def continued(self, block: bytes, encoding: str, options: ReadOptions) -> "Layout":
        """For the lines that follow."""
        found: dict[str, object] = {"encoding": encoding}
        # The numbers so far may all have been whole.
        if self.reading.decimal is None and not marks_shown(list(chain.from_iterable(self.sample))):
            found["decimal"] = _decimal_mark(block, 0, self.headers, [], self.dialect, options)
        return replace(self, above=0, reading=self.reading.model_copy(update=found))


def read_delimited(upload: Upload, options: ReadOptions, limits: Limits) -> RawTable:
    content, encoding = to_utf8(upload, options.encoding)
    layout = find_layout(upload, content, encoding, options, limits)
    return trim_edges(layout.read(content, limits), layout.reading)


def find_layout(
    upload: Upload, content: bytes, encoding: str, options: ReadOptions, limits: Limits
) -> Layout:
    if has_flags := bool(_EUROSTAT_CORNER.match(content)):
        content = _EUROSTAT_FLAGS.sub(b"", content)
    dialect = find_dialect(content, options)
    ends, sample, cells = [dialect.skip], [], 0
    fewest = 8 + (options.header_rows or 0)
    for line, row in islice(dialect.rows(content, dialect.skip, limits), SAMPLE_ROWS):
        ends.append(line)
        sample.append(row)
        if (cells := cells + len(row)) > _SAMPLE_CELLS and len(sample) > fewest:
            break
    start = find_start(sample, options)
    first = min(start.above + start.header_rows, len(sample))
    top, body = sample[start.above], sample[first:]
    _refuse_ambiguous(upload, content, options, start, sample)
    headers = _headers(top, body) if start.header_rows else None
    width = len(headers or top)
    check_shape(0, width, limits)
    above = ends[first]
    if len(content) * width > limits.max_cells:
        check_shape(_count_lines(content) - above, width, limits)
    detected = {
        "format": "csv",
        "delimiter": "tab" if dialect.delimiter == "\t" else dialect.delimiter,
        "decimal": options.decimal
        or _decimal_mark(content, above, headers, body, dialect, options),
        **start.options(options),
        "skip": ends[start.above],
        "encoding": encoding,
    }
    reading = Reading(
        **{name: getattr(options, name) for name in ReadOptions.model_fields} | detected
    )
    return Layout(dialect, above, width, headers, body, reading, has_flags)


def _count_lines(content: bytes) -> int:
    ends = max(count_byte(content, "\n"), count_byte(content, "\r"))
    return ends + (not content.endswith((b"\n", b"\r")))


def _refuse_ambiguous(
    upload: Upload, content: bytes, options: ReadOptions, start: TableStart, sample: list[Row]
) -> None:
    from_curl = upload.media_type.startswith("application/x-www-form-urlencoded")
    one_line = len(sample) == 1 and _count_lines(content + b" ") == 1
    if one_line and (start.header_rows or (from_curl and options.header is None)):
        raise UnusableError(
            f"The file is a single line, starting {quoted(content[:200].decode(errors='ignore'))}. "
            "`curl -d` removes line ends: use `--data-binary @file` or `-F data=@file`. "
            "If it is one row of data, send header=false."
        )
    above = sample[start.above - 1] if start.above else []
    undecided = options.delimiter is None and options.header is None and not start.header_rows
    if undecided and len(above) == 1 and len(sample[start.above]) == 2:
        body = [row for row in sample[start.above :] if row]
        if above[0].strip() and all(row[-1].isdigit() and "." not in row[0] for row in body):
            raise UnusableError(
                f"{quoted(above[0])} is either the name of one column with decimal commas (send "
                "delimiter=tab) or a title above two columns (send header=false)."
            )


def _headers(top: Row, body: list[Row]) -> Row:
    rows = [row for row in body if not is_blank(row)]
    # R's write.table gives no name to its column of row names.
    if len(rows) > 1 and all(len(row) == len(top) + 1 for row in rows):
        names = [row[0].strip() for row in rows]
        labelled = names == [str(at + 1) for at in range(len(rows))] or not any(
            match_number(name) for name in names
        )
        if labelled and len(set(names)) == len(rows) and any(row[-1].strip() for row in rows):
            return ["", *top]
    # A separator after the last name, which the rows lack.
    width = usual_width(rows)
    return top[:width] if width and is_blank(top[width:]) else top


def _decimal_mark(
    content: bytes,
    above: int,
    headers: Row | None,
    body: list[Row],
    dialect: Dialect,
    options: ReadOptions,
) -> Mark | None:
    """The file's mark; None leaves it to each column."""
    if marks := marks_shown(list(chain.from_iterable(body))):
        return marks.pop() if len(marks) == 1 else None
    if dialect.delimiter == ",":
        return "."
    # Whole numbers may fill the first rows, so the proof, or the doubt, can come far below them.
    later = _marked_cells(content, above, dialect.delimiter)
    if marks := marks_shown([cell[1].decode() for cell in later]):
        return marks.pop() if len(marks) == 1 else None
    if dialect.delimiter != ";":
        return None
    for cell in later:
        if re.fullmatch(rb"-?[1-9][0-9]{0,2}\.[0-9]{3}", cell[1]):
            start = max(content.rfind(b"\n", 0, cell.end(1)), 0)
            line = content[start : cell.end(1)].splitlines()[-1].decode()
            at = len(next(csv.reader([line], delimiter=";"))) - 1
            name = headers[at] if headers and at < len(headers) else str(at)
            if not _is_left_out(name, options):
                raise UnusableError(
                    f"Line {_count_lines(content[: cell.end(1)]):,}, column {quoted(name)}: "
                    f"{quoted(cell[1].decode())} has either a decimal point (send decimal=.) or a "
                    "thousands mark (decimal=,)."
                )
    return None


def _is_left_out(name: str, options: ReadOptions) -> bool:
    """Whether the request says that this column is no feature."""
    if not isinstance(options, ColumnOptions):
        return False
    others = [own for own in (options.id, options.target) if isinstance(own, str)]
    if fold(name) in map(fold, [*others, *(options.ignore or ())]):
        return True
    return options.columns is not None and fold(name) not in map(fold, options.columns)


def _marked_cells(content: bytes, above: int, delimiter: str) -> list[re.Match[bytes]]:
    """The first cells below `above` lines that are digits with a point or a comma among them."""
    top = re.match(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % above, content)
    start = max(top.end() - 1, 0) if top else len(content)
    if content.find(b".", start) < 0 and content.find(b",", start) < 0:
        return []
    edge = re.escape(delimiter.encode()) + rb"\r\n"
    number = rb"-?[0-9]++(?:[.,][0-9]{3}(?=[.,]))*+[.,][0-9]++"
    cell = rb'(?:^|[%b]) ?"?(%b)"? ?(?![^%b])' % (edge, number, edge)
    return list(islice(re.compile(cell).finditer(content, start), _MARKED_CELLS))
