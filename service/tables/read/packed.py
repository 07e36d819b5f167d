"""What a compressed file will unpack to, found without unpacking it.

A few kilobytes of Parquet, Arrow or xlsx can stand for many gigabytes, and the libraries that read
them neither take a limit nor report the sizes. A malformed header raises whatever it raises.

Damage turns sizes into huge numbers, so a file is too large only if the rest of it bears them out.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from schemas.limits import Limits
from service.core.errors import TooLargeError
from service.tables.size_limits import check_cells, check_shape, check_unpacked

_SCHEMA, _DICTIONARY = 1, 2
_FILLED_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>/]*>""")
_ROW = re.compile(rb"""row\s[^<>]*?\br\s*=\s*["']([0-9]+)["'][^<>/]*>(?=\s*<[\w:]*c>)""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]*>\s*<[\w:]*v>([0-9]+)""")
_XML_CHUNK = 1 << 22
# The most that one packed byte can stand for. LZ4 and Zstandard go by their frames' first bytes.
_DEFLATE_RATIO = 1032
_FRAME_RATIOS = {b"\x04\x22\x4d\x18": 255, b"\x28\xb5\x2f\xfd": 32_768}


def check_parquet(content: bytes, limits: Limits) -> None:
    """Fields go by their numbers in parquet.thrift."""
    (length,) = struct.unpack_from("<I", content, len(content) - 8)
    footer = _Thrift(content, len(content) - 8 - length).struct()
    columns = sum(not element.get(5) for element in footer[2])
    rows = sum(_count(group[3]) for group in footer[4])
    chunks = [(chunk[3], group[3]) for group in footer[4] for chunk in group[1]]
    _require(sum(_count(chunk[7]) for chunk, _ in chunks) <= len(content))
    cells = entries = size = 0
    consistent = _count(footer[3]) == rows
    # The pages' own headers are what the reader goes by, whatever the footer says of them.
    for chunk, chunk_rows in chunks:
        values = 0
        for page in _pages(content, chunk):
            values += _count((page.get(5) or page.get(8) or {1: 0})[1])
            dictionary = _count(page[7][1]) if 7 in page else 0
            entries, size = max(entries, dictionary), size + _count(page[2])
            consistent &= page[2] <= chunk[6] and dictionary <= 8 * page[2]
        consistent &= chunk_rows <= values == chunk[5]
        cells += values
    try:
        check_shape(max(footer[3], rows), columns, limits)
        check_cells(max(cells, entries), limits)
        check_unpacked(size, limits)
    except TooLargeError:
        # Not sooner: totals that the reader never uses may be careless in a sound file.
        _require(consistent)
        raise


def _pages(content: bytes, chunk: dict[int, Any]) -> Iterator[dict[int, Any]]:
    start = chunk.get(11) or chunk[9]
    pages = _Thrift(content, start)
    while pages.file.tell() < start + chunk[7]:
        page = pages.struct()
        pages.file.seek(_count(page[3]), io.SEEK_CUR)
        yield page


def _count(number: int) -> int:
    """The reader would take a negative count for a huge one, and end the process over it."""
    _require(number >= 0)
    return number


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("The file contradicts itself")


class _Thrift:
    """Reads Thrift's compact protocol, keeping only integers, lists and structs."""

    def __init__(self, content: bytes, start: int) -> None:
        self.file = io.BytesIO(content)
        self.file.seek(start)

    def struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while head := self.file.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else self._value(4)
            fields[number] = self._value(head & 15) if head & 15 > 2 else None
        return fields

    def _value(self, kind: int) -> Any:
        if kind in (4, 5, 6):
            zigzag = self._varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind == 12:
            return self.struct()
        if kind in (9, 10):
            head = self.file.read(1)[0]
            size = head >> 4 if head >> 4 < 15 else self._varint()
            return [self._value(head & 15) for _ in range(size)]
        size = self._varint() if kind == 8 else {1: 1, 2: 1, 3: 1, 7: 8}[kind]
        if len(self.file.read(size)) < size:
            raise EOFError
        return None

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.file.read(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise OverflowError


def check_arrow(content: bytes, limits: Limits) -> None:
    """Fields go by their positions in Arrow's Message.fbs and File.fbs."""
    data, cells, size = _Flatbuffers(content), 0, 0
    for kind, header, body in _arrow_messages(data):
        if kind == _SCHEMA:
            check_shape(0, data.length(header, 1, 4), limits)
            continue
        batch = data.child(header, 1) if kind == _DICTIONARY else header
        rows = data.number("<Q", data.field(batch, 0))
        lengths = [length for length, _ in data.structs("<QQ", batch, 1)] or [0]
        unpacked = sum(_buffer_sizes(data, batch, body))
        # Only a nested column has more values than rows, and each takes at least a bit.
        _require(lengths[0] == rows and max(lengths) <= max(rows, 8 * unpacked))
        check_cells(cells := cells + sum(lengths), limits)
        check_unpacked(size := size + unpacked, limits)


def _buffer_sizes(data: "_Flatbuffers", batch: int, body: int) -> Iterator[int]:
    for offset, packed in data.structs("<QQ", batch, 2):
        at, unpacked = body + offset, 0
        if packed:
            _require(at + packed <= len(data.content))
        if packed and data.field(batch, 3):
            # A compressed buffer is its unpacked length and a frame.
            unpacked = data.number("<q", at)
            _require(unpacked <= packed * _FRAME_RATIOS.get(data.content[at + 8 : at + 12], 0))
        yield max(packed, unpacked)


@dataclass(frozen=True)
class _Flatbuffers:
    """Everything is a position in the content, and 0 stands for an absent field."""

    content: bytes

    def number(self, kind: str, at: int) -> int:
        return int(struct.unpack_from(kind, self.content, at)[0]) if at else 0

    def field(self, table: int, position: int) -> int:
        slots, slot = table - self.number("<i", table), 4 + 2 * position
        offset = self.number("<H", slots + slot) if slot < self.number("<H", slots) else 0
        return offset and table + offset

    def follow(self, at: int) -> int:
        return at + self.number("<I", at)

    def child(self, table: int, position: int) -> int:
        return self.follow(self.field(table, position))

    def length(self, table: int, position: int, item_bytes: int) -> int:
        """Of a vector, which must end within the content."""
        at = self.child(table, position)
        length = self.number("<I", at)
        _require(at + 4 + length * item_bytes <= len(self.content))
        return length

    def structs(self, kind: str, table: int, position: int) -> Iterator[tuple[int, ...]]:
        at, item_bytes = self.child(table, position) + 4, struct.calcsize(kind)
        size = item_bytes * self.length(table, position, item_bytes)
        return struct.iter_unpack(kind, self.content[at : at + size])


def _arrow_messages(data: _Flatbuffers) -> Iterator[tuple[int, int, int]]:
    """Each message's kind, header and body: by a file's index, or one after another in a stream."""
    end = len(data.content)

    def message_at(at: int) -> tuple[int, int]:
        at += 4 * data.content.startswith(b"\xff\xff\xff\xff", at)
        length = data.number("<I", at)
        return length and data.follow(at + 4), at + 4 + length

    def header(message: int) -> tuple[int, int]:
        return data.number("B", data.field(message, 1)), data.child(message, 2)

    if data.content.startswith(b"ARROW1"):
        footer = data.follow(end - 10 - data.number("<I", end - 10))
        yield _SCHEMA, data.child(footer, 1), 0
        for at, length, _ in chain(*(data.structs("<QI4xQ", footer, part) for part in (2, 3))):
            yield *header(message_at(at)[0]), at + length
        return
    message, body = message_at(0)
    while message:
        yield *header(message), body
        at = body + data.number("<Q", data.field(message, 3))
        message, body = message_at(at) if at < end else (0, at)
    # Damage can pass for the mark that ends a stream, and the rows after it would be lost.
    _require(body == end)


def check_workbook(archive: zipfile.ZipFile, limits: Limits) -> None:
    members = archive.infolist()
    _require(all(member.file_size <= _DEFLATE_RATIO * member.compress_size for member in members))
    _require(sum(member.compress_size for member in members) <= archive.start_dir)
    check_unpacked(sum(member.file_size for member in members), limits)
    strings = [0]
    for member in sorted(members, key=lambda member: "sharedstr" not in member.filename.lower()):
        declared = member.file_size
        # Asking for a byte more shows up a member that is larger than it declares.
        member.file_size += 1
        with archive.open(member) as file:
            xml = file.read(declared + 1)
        if len(xml) > declared:
            raise zipfile.BadZipFile
        if "sharedstr" in member.filename.lower():
            strings = [*map(len, re.split(rb"</[\w:]*si>", xml))]
        elif b"sheetData" in xml:
            _check_worksheet(xml, strings, limits)


def _check_worksheet(xml: bytes, strings: list[int], limits: Limits) -> None:
    """The reader allocates the rectangle from A1 to the farthest cell, and copies shared text."""
    start = rows = count = width = text = 0
    while start < len(xml):
        end = xml.find(b"row>", start + _XML_CHUNK) + 4
        chunk = xml[start:end] if end > 3 else xml[start:]
        start += len(chunk)
        cells, lines = _FILLED_CELL.findall(chunk), chunk.split(b"row>")
        count += len(lines) - 1
        # Cells need not say where they are; then they follow one another.
        rows = max(rows, count, *map(int, {row for _, row in cells} | set(_ROW.findall(chunk))))
        named = map(_column_number, {letters for letters, _ in cells})
        width = max(width, *named, *(line.count(b"</c>") + line.count(b"<c/>") for line in lines))
        text += sum(strings[int(at)] for at in _SHARED_CELL.findall(chunk))
        check_shape(rows - 1, width, limits)
        check_unpacked(text, limits)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-8:-1]))
