"""A file of any size as a series of raw tables, each about one partition large.

Together they hold what `files.read_file` would give. The last one's `reading` holds for all, and
in JSON Lines a later one may have more columns.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import IO

import numpy as np
import orjson

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.core.errors import NearkinError
from service.core.messages import Upload
from service.tables.raw_table import RawTable
from service.tables.read.columnar import columnar_batches
from service.tables.read.csv_body import count_byte
from service.tables.read.decoding import Utf8Reader
from service.tables.read.delimited import find_layout
from service.tables.read.dialect import Dialect, find_dialect
from service.tables.read.edges import filled_columns, only_columns, trim_footer
from service.tables.read.files import format_by_start, read_file, with_typing
from service.tables.read.json_limits import check_json
from service.tables.read.json_tables import json_lines, read_json
from service.tables.read.npy import npy_batches

_LEAST_BYTES = 1 << 14
"""Enough text for its first rows to show the layout."""
_LONGEST_CELL = 1 << 26
_PLACE = re.compile(r"^(Line|Row) ([0-9,]*[0-9])")


def read_batches(
    start: Upload, file: IO[bytes], options: ReadOptions, limits: Limits
) -> Iterator[RawTable] | None:
    """`start` has the file's first bytes. None means that it can only be read whole."""
    cells, size = limits.max_partition_cells, file.seek(0, os.SEEK_END)
    file.seek(0)
    # Each batch is bounded by its own size, and the whole by that of a part.
    limits = limits.model_copy(update={"max_cells": limits.max_body_bytes})
    match kind := format_by_start(start, options, limits):
        case "parquet" | "arrow":
            batches = columnar_batches(file, kind, cells, limits)
        case "npy":
            batches = npy_batches(file, cells, limits)
        case "csv" if b"\n" in start.content or b"\r" in start.content:
            separators = len(start.content) - len(start.content.translate(None, b",;\t| \r\n"))
            block = max(_LEAST_BYTES, int(cells * min(8, len(start.content) / separators)))
            if size > block:
                return _delimited(start, file, block, options, limits)
            return iter([read_file(replace(start, content=file.read()), options, limits)])
        case "json" if _has_json_lines(start.content):
            text = Utf8Reader(file, start.media_type, options.encoding)
            batches = _json_lines(_blocks(text, max(_LEAST_BYTES, 4 * cells), _line_end), limits)
        case _:
            return None
    return (with_typing(raw, options) for raw in batches)


def _has_json_lines(start: bytes) -> bool:
    first, _, rest = start.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    try:
        orjson.loads(first)
    except orjson.JSONDecodeError:
        return False
    return bool(rest.strip())


def _json_lines(blocks: Iterable[bytes], limits: Limits) -> Iterator[RawTable]:
    lines = rows = 0
    for block in filter(bytes.strip, blocks):
        with _counted_from(lines, rows):
            check_json(block, limits)
            raw = read_json(json_lines(block, limits), limits)
        yield replace(raw, reading=Reading(format="jsonl"))
        lines, rows = lines + count_byte(block, "\n"), rows + len(raw)


def _delimited(
    start: Upload, file: IO[bytes], size: int, options: ReadOptions, limits: Limits
) -> Iterator[RawTable]:
    read = partial(_untrimmed, start, file, size, options, limits)
    batches = read()
    raw = next(batches)
    left, right = 0, len(raw.plain)
    if filled_columns(raw) == (left, right):
        yield raw
    else:
        # A column is a margin only if it is empty all the way down.
        if spans := list(filter(None, map(filled_columns, chain([raw], batches)))):
            left, right = min(left for left, _ in spans), max(right for _, right in spans)
        batches = read()
    for raw in batches:
        yield only_columns(raw, left, right)


def _untrimmed(
    start: Upload, file: IO[bytes], size: int, options: ReadOptions, limits: Limits
) -> Iterator[RawTable]:
    file.seek(0)
    text = Utf8Reader(file, start.media_type, options.encoding)
    dialect = find_dialect(first := text.read(size), options)
    blocks = _blocks(text, size, partial(_row_end, dialect), first)
    del first
    # A blank first block stays, so that the reader says what is wrong.
    filled = (block for at, block in enumerate(blocks) if not at or block.strip(_blank(dialect)))
    layout, lines, rows, sums = None, 0, 0, np.zeros(1)
    for block, following in pairwise(chain(filled, [None])):
        assert block is not None
        with _counted_from(lines, rows):
            if layout is None:
                layout = find_layout(start, block, text.encoding, options, limits)
            else:
                layout = layout.continued(block, text.encoding, options)
            raw = layout.read(block, limits, is_last=following is None)
            if following is None:
                raw = trim_footer(raw, layout.reading, sums)
        yield raw
        lines += max(count_byte(block, "\n"), count_byte(block, "\r"))
        rows, sums = rows + len(raw), sums + np.nansum(np.where(raw.plain, raw.numbers, 0), axis=0)


def _blocks(
    text: Utf8Reader, size: int, find_end: Callable[[bytes, int], int], buffer: bytes = b""
) -> Iterator[bytes]:
    """Whole rows of about `size` bytes. The last block is not small, as it may hold a footer."""
    limit = size
    while True:
        while (lacking := limit + size // 4 - len(buffer)) > 0:
            if not (more := text.read(lacking)):
                yield buffer
                return
            buffer += more
            del more
        end = find_end(buffer, limit)
        block, buffer, limit = buffer[:end], buffer[end:], size if end else 2 * limit
        if block:
            yield block


def _line_end(text: bytes, limit: int) -> int:
    return text.rfind(b"\n", 0, limit) + 1


def _row_end(dialect: Dialect, text: bytes, limit: int) -> int:
    """Where the last row before `limit` ends that is not blank, or 0.

    Blank lines go with the next block: in a single column they are gaps, unless they end the file.
    """
    newline = b"\n" if b"\n" in text else b"\r"
    edge = re.escape(dialect.delimiter.encode() + b" " * dialect.padded)
    # A quote opens a cell only at the cell's start. The match stops at one that doesn't close.
    closed = re.compile(rb'(?:[^"]++|(?<=[^%b\r\n])"|"(?:[^"]++|"")*+")*+' % edge)
    while filled := len(text[: text.rfind(newline, 0, limit) + 1].rstrip(_blank(dialect))):
        end = text.index(newline, filled) + 1
        stop = closed.match(text, 0, end).end() if b'"' in text else end  # type: ignore[union-attr]
        if stop == end or end - stop > _LONGEST_CELL:  # The reader will name the open quote.
            return end
        limit = stop
    return 0


def _blank(dialect: Dialect) -> bytes:
    return b' \t\r\n"' + dialect.delimiter.encode()


@contextmanager
def _counted_from(lines: int, rows: int) -> Iterator[None]:
    """The readers count from the start of a batch, and a message must from that of the file."""

    def shifted(place: re.Match[str]) -> str:
        before = lines if place[1] == "Line" else rows
        return f"{place[1]} {int(place[2].replace(',', '')) + before:,}"

    try:
        yield
    except NearkinError as error:
        raise type(error)(_PLACE.sub(shifted, str(error))) from None
