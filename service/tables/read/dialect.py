"""A text file's delimiter and leading comments, and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from schemas.limits import Limits
from schemas.tables import ReadOptions
from service.core.errors import TooLargeError, UnusableError
from service.core.phrases import quoted
from service.tables.cells.numbers import match_number
from service.tables.cells.vectors import VECTOR_TEXT
from service.tables.read.header_detection import SAMPLE_ROWS, Row

_DELIMITERS = ("\t", ";", "|", ",")
_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE_CHARACTERS = 1 << 18
_COMMENTS = re.compile(rb"(?:[#%][^\r\n]*+[\r\n]++)++(?=.)")
_ALIGNED_NUMBERS = re.compile(r"[0-9]\.[0-9]* +-?[0-9]|[0-9]  +-?[0-9]")

# The body limit bounds a cell; the module's own limit is 128 KiB.
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    skip: int
    """The lines that are known to stand above the table."""
    padded: bool
    """Spaces stand between a delimiter and a quote, or align the columns."""

    @property
    def simple(self) -> bool:
        return not self.padded and self.delimiter.isascii()

    def rows(self, content: bytes, skip: int, limits: Limits) -> Iterator[tuple[int, Row]]:
        """Each row after `skip` lines, with the number of its last line."""
        finished = False

        def lines() -> Iterator[str]:
            nonlocal finished
            for line in _lines(content, skip):
                # Twice the limit leaves room for delimiters inside quotes and for padding.
                if len(line) > 2 * limits.max_columns:
                    self._check_line(line, limits)
                yield _untabbed(line) + "\n" if self.delimiter == " " else line
            finished = True

        reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=self.padded)
        start = skip + 1
        for row in reader:
            if finished:
                raise UnusableError(
                    f"Line {start:,} opens a quote that never closes, at {quoted(row[-1])}. Close "
                    'it, and double any quote inside a quoted cell ("5"" nail").'
                )
            yield skip + reader.line_num, row
            start = skip + reader.line_num + 1

    def _check_line(self, line: str, limits: Limits) -> None:
        cells = line.count(self.delimiter) - (line.count("  ") * 2 if self.delimiter == " " else 0)
        if cells > 2 * limits.max_columns:
            hint = " `curl -d` removes line ends: use `--data-binary`." * (line[-1] not in "\r\n")
            raise TooLargeError(
                f"A line has about {cells:,} columns, and the limit is {limits.max_columns:,} "
                f"(NEARKIN_MAX_COLUMNS).{hint or ' Send fewer columns.'}"
            )


def _untabbed(line: str) -> str:
    """The line for a reader that takes a run of spaces as one delimiter, so tabs become spaces."""
    return line.replace("\t", " ").strip(" \r\n")


def _lines(content: bytes, skip: int) -> Iterator[str]:
    return islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), skip, None)


def find_dialect(content: bytes, options: ReadOptions) -> Dialect:
    declared = re.match(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', content, re.IGNORECASE)
    skip = max(options.skip or 0, bool(declared))
    if options.skip is None and (blank := re.match(rb"[ \t,;\r\n]*[\r\n]", content[:100_000])):
        skip = len(blank[0].splitlines())
    comments = _COMMENTS.match(content) if options.skip is None else None
    above = len(comments[0].splitlines()) if comments else skip
    lines, size = [], 0
    for line in islice(_lines(content, above), SAMPLE_ROWS):
        # The commas and spaces inside a vector are no delimiters.
        lines.append(VECTOR_TEXT.sub("[]", line[:_SAMPLE_CHARACTERS]))
        if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(lines) > 4:
            break
    text = "".join(lines)
    delimiter = options.delimiter or (declared[1].decode() if declared else _detect(lines, text))
    delimiter = _NAMED.get(delimiter, delimiter)
    if len(delimiter) > 1 or delimiter in '"\r\n\0':
        raise UnusableError("`delimiter` is one character other than a quote, `tab` or `space`.")
    if comments and lines:
        skip = _count_comments([*islice(_lines(content, 0), above), lines[0]], delimiter)
    return Dialect(delimiter, skip, delimiter == " " or f'{delimiter} "' in text)


def _count_comments(lines: list[str], delimiter: str) -> int:
    """All lines but the last start with # or %. So may a header or a row, as wide as the last."""
    rows = [_split(line.strip().rstrip(delimiter), delimiter) for line in lines]
    for at, (row, below) in enumerate(pairwise(rows)):
        if len(row) == len(rows[-1]):
            # `# of rooms,price` is a header only if the next line has numbers.
            is_prose = lines[at][1:2] in " #%"
            has_numbers = delimiter != " " and any(match_number(cell.strip()) for cell in below)
            if not is_prose or has_numbers:
                return at
    return len(lines) - 1


def _split(line: str, delimiter: str) -> Row:
    line = _untabbed(line) if delimiter == " " else line.rstrip("\r\n")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _detect(lines: list[str], text: str) -> str:
    """The delimiter that splits most lines alike, and of several the one that leaves numbers."""
    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    if len(present) == 1 and " " not in text and "\t\t" not in text:
        return present[0]
    fits = {delimiter: _fit(lines, delimiter) for delimiter in present}
    best = max(fits, key=lambda delimiter: fits[delimiter], default=",")
    evenness, filled = fits[best][0] if fits else 0, [line for line in lines if line.strip()]
    if evenness <= 0.5 and _is_spaced(filled[1:][-10:] or filled):
        return " "
    # Tabs may only align the columns: doubled after a short cell, or mixed with spaces.
    if best == "\t" and (evenness < 1 or _ALIGNED_NUMBERS.search(text)) and _is_spaced(lines):
        return " "
    return best if evenness else ","


def _fit(lines: list[str], delimiter: str) -> tuple[float, float]:
    """The share of rows with the usual number of cells, and of numbers in the last row."""
    stripped = (line.rstrip("\r\n") for line in lines)
    rows = [row for row in csv.reader(stripped, delimiter=delimiter, skipinitialspace=True) if row]
    counts = Counter(len(row) for row in rows if len(row) > 1)
    if not counts:
        return 0, 0
    last = rows[-1][:20]
    numbers = sum(bool(match_number(cell.strip())) for cell in last)
    return max(counts.values()) / len(rows), numbers / len(last)


def _is_spaced(lines: list[str]) -> bool:
    """Whether every line has equally many words, and several are numbers."""
    rows = [words for line in lines if (words := _split(line, " "))]
    if len({len(words) for words in rows}) != 1:
        return False
    # `12 kg` and `1 234` are single cells.
    values = sum(bool(match_number(word)) for word in rows[-1])
    return values > 1 and not all(match_number(" ".join(words)) for words in rows)
