"""The Parquet files of one partition. They stand side by side, with columns named by position.

- `numbers` has the plain columns as uncompressed floats, which are copied straight into an array.
- `spellings` has the cells of those plain columns that the floats can't give back, such as `007`.
- `cells` has all other columns.
- `table` is a whole dataset of format 1 or 2: a line of JSON, and then every column.

The end of a file's key says which it is.
"""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import IO, Any, Protocol

import numpy as np
import orjson
import polars as pl

from schemas.tables import Reading
from service.core.arrays import Floats
from service.tables.frames import collect, float32_matrix, vector_lengths
from service.tables.raw_table import Cells, RawTable, array_table, is_large_float32, raw_table_of

NUMBERS, SPELLINGS, CELLS = "numbers.parquet", "spellings.parquet", "cells.parquet"

_ABOUT = "nearkin"
_OFFSET_DIGITS = 12
_PAGE_HEADER_BYTES = 1024


class Files(Protocol):
    """The storage. It can be pickled."""

    def open(self, key: str) -> AbstractContextManager[IO[bytes]]: ...


def encode(raw: RawTable, first: int = 0) -> Iterator[tuple[str, bytes | bytearray]]:
    """Each file's kind and content. `first` is the position of the table's first column."""
    floats: dict[str, Floats] = {}
    types: dict[str, str] = {}
    others: dict[str, dict[str, pl.Series]] = {SPELLINGS: {}, CELLS: {}}
    for at, is_plain in enumerate(raw.plain):
        name, cells = str(first + at), raw.cells[at]
        if is_plain:
            values = raw.numbers[:, at]
            dtype = _type_of(cells)
            exact = _exact_float(dtype, values)
            floats[name] = np.ascontiguousarray(values, exact or np.float64)
            if exact:
                types[name] = str(dtype)
                continue
        if isinstance(cells, list):  # A JSON column can mix types, which a Parquet column can't.
            cells = pl.Series([orjson.dumps(cell) for cell in cells], dtype=pl.Binary)
        others[SPELLINGS if is_plain else CELLS][name] = cells
    if floats:
        yield NUMBERS, _numbers_file(floats, types)
    for kind, columns in others.items():
        if columns:
            file = io.BytesIO()
            pl.DataFrame(columns).write_parquet(file, statistics=False, compression_level=1)
            yield kind, file.getvalue()


def _type_of(cells: Cells) -> pl.DataType:
    """Of a plain column. Whole numbers among others, as JSON has them, are of no one type."""
    if isinstance(cells, pl.Series):
        return cells.dtype
    kinds = set(map(type, cells)) - {type(None)}
    return pl.Int64() if kinds == {int} else pl.Float64() if kinds <= {float} else pl.Object()


def _exact_float(dtype: pl.DataType, values: Floats) -> type | None:
    """The narrowest float from which cells of this type can be had back, if any."""
    if not dtype.is_numeric():
        return None
    if dtype.is_float():
        return np.float64 if dtype == pl.Float64 else np.float32
    largest = np.fmax.reduce(np.abs(values), initial=0)
    return np.float32 if largest < 2**24 else np.float64 if largest < 2**53 else None


def _numbers_file(floats: Mapping[str, Floats], types: Mapping[str, str]) -> bytearray:
    """One page for each column, and a footer that says where each page's values start."""

    def about(offsets: list[int]) -> bytes:
        columns = zip(floats.items(), offsets, strict=True)
        return orjson.dumps([(int(n), at, v.dtype.str, types.get(n)) for (n, v), at in columns])

    file, blank = io.BytesIO(), about([10**_OFFSET_DIGITS] * len(floats))
    frame = pl.DataFrame(floats)
    frame.write_parquet(
        file,
        compression="uncompressed",
        statistics=False,
        row_group_size=len(frame),
        data_page_size=2**30,
        metadata={_ABOUT: blank.decode()},
    )
    # Polars doesn't say where it put the values, so they are looked for.
    content, offsets, end = bytearray(file.getbuffer()), [], 0
    for values in floats.values():
        near = range(end, end + _PAGE_HEADER_BYTES)
        offsets.append(next(at for at in near if content.startswith(values.data, at)))
        end = offsets[-1] + values.nbytes
    start = content.index(blank, end)
    content[start : start + len(blank)] = about(offsets).ljust(len(blank))
    return content


def footer(file: IO[bytes]) -> Any:
    """What Nearkin noted in a Parquet file. Only the file's end is read."""
    file.seek(-8, os.SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
    return orjson.loads(pl.read_parquet_metadata(b"PAR1" + file.read())[_ABOUT])


def read_numbers(file: IO[bytes], numbers: Floats) -> dict[int, str | None]:
    """Fill in the file's columns. Gives the type of each one's cells, or None if it is spelled."""
    types = {}
    for at, offset, dtype, cells_type in footer(file):
        column, types[at] = numbers[:, at], cells_type
        is_direct = column.dtype == dtype and column.flags.contiguous
        values = column if is_direct else np.empty(len(column), dtype)
        file.seek(offset)
        if file.readinto(values) != values.nbytes:  # type: ignore[attr-defined]
            raise EOFError
        if not is_direct:
            column[:] = values
    return types


def read_cells(file: IO[bytes]) -> dict[int, Cells]:
    return {int(cells.name): _decoded(cells) for cells in pl.read_parquet(file.read())}


def read_table(file: IO[bytes]) -> RawTable:
    about = footer(file)
    file.seek(0)
    file.readline()
    table, reading = pl.scan_parquet(file.read()), about["reading"] and Reading(**about["reading"])
    if is_large_float32(table, rows := table.select(pl.len()).collect().item()):
        return array_table(about["headers"], float32_matrix(table, rows), reading)
    columns = list(map(_decoded, collect(table, rows, vector_lengths(table))))
    return replace(
        raw_table_of(about["headers"], columns, reading),
        unreadable=dict(about.get("unreadable", ())),
        categorical=about.get("categorical", ()),
    )


def _decoded(cells: pl.Series) -> Cells:
    return orjson.loads(b"[%b]" % b",".join(cells)) if cells.dtype == pl.Binary else cells
