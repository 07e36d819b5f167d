"""Parquet and Arrow, whose columns have types of their own."""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO
from uuid import UUID

import orjson
import polars as pl

from schemas.limits import Limits
from schemas.tables import Reading
from service.core.errors import UnsupportedError
from service.tables.frames import collect, float32_matrix, vector_lengths
from service.tables.raw_table import RawTable, array_table, is_large_float32, raw_table_of
from service.tables.read.library_errors import parsing
from service.tables.read.records import flattened
from service.tables.size_limits import check_part, check_shape, check_unpacked, check_vectors

# Otherwise polars refuses a whole file over a time zone given as an offset, such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

_SAMPLED_ROWS = 1000
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
# A pandas period is a count of these steps since 1970.
_PERIOD_STEPS = {"Y-DEC": "{}y", "A-DEC": "{}y", "Q-DEC": "{}q", "M": "{}mo", "D": "{}d"}


def read_parquet(content: bytes, limits: Limits) -> RawTable:
    return _read_file(lambda: pl.scan_parquet(content), "Parquet", limits)


def read_arrow(content: bytes, limits: Limits) -> RawTable:
    if content.startswith(b"ARROW1"):
        return _read_file(lambda: pl.scan_ipc(content), "Arrow", limits)
    # Polars would stop at the first end, and lose the rows after it.
    if _END_OF_STREAM + content[:64] in content:
        raise UnsupportedError("The file holds several Arrow streams. Send them as one.")
    with parsing("Arrow"):
        return _raw_table(pl.read_ipc_stream(io.BytesIO(content)), "arrow", limits)


def columnar_batches(
    file: IO[bytes], format: str, cells: int, limits: Limits
) -> Iterator[RawTable]:
    """Runs of rows with about so many cells, or fewer if they hold long text or vectors."""
    kind = format.title()

    def scan(start: int = 0, rows: int | None = None) -> pl.LazyFrame:
        # Afresh for each run, so that the pages of the mapped file are let go.
        file.seek(0)
        return (pl.scan_parquet if format == "parquet" else pl.scan_ipc)(file).slice(start, rows)

    with parsing(kind):
        rows, width = scan().select(pl.len()).collect().item(), len(scan().collect_schema())
        check_shape(0, width, limits)
        check_part(rows * width, limits)
        varying = ~(pl.selectors.numeric() | pl.selectors.boolean() | pl.selectors.temporal())
        sample = scan(0, _SAMPLED_ROWS).select(varying).collect()
    row_cells = width + sample.estimated_size() / max(len(sample), 1) / 8
    step = max(1, int(cells // max(row_cells, 1)))
    for start in range(0, rows, step):
        yield _read_file(partial(scan, start, step), kind, limits)


def _read_file(scan: Callable[[], pl.LazyFrame], kind: str, limits: Limits) -> RawTable:
    with parsing(kind):
        file = scan()
        schema, rows = file.collect_schema(), file.select(pl.len()).collect().item()
        check_shape(rows, len(schema), limits)
        if is_large_float32(file, rows):
            reading = Reading(format=kind.lower())
            return array_table(schema.names(), float32_matrix(file, rows), reading)
        # Polars can't read 256-bit decimals, and its schema doesn't always show which those are.
        decimals = [name for name, dtype in schema.items() if dtype.is_decimal()]
        failed = [name for name in decimals if not _is_readable(file, name, kind)]
        blanks = [pl.lit(None, pl.String).alias(name) for name in failed]
        lengths = vector_lengths(file)
        for length in lengths.values():
            check_vectors(rows, length, None, limits)
        raw = _raw_table(collect(file.with_columns(blanks), rows, lengths), kind.lower(), limits)
    reason = "its type, 256-bit decimal, can't be read; save it as a float or as text"
    return replace(raw, unreadable={list(raw.headers or ()).index(name): reason for name in failed})


def _is_readable(file: pl.LazyFrame, name: str, kind: str) -> bool:
    try:
        with parsing(kind):
            file.select(pl.selectors.by_name(name)).head(1).collect()
    except UnsupportedError:
        return False
    return True


def _raw_table(frame: pl.DataFrame, format: str, limits: Limits) -> RawTable:
    check_shape(*frame.shape, limits)
    # A dictionary stores a text once, however many rows repeat it.
    sizes = frame.select(
        pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum(),
        pl.col(pl.Binary).bin.size().cast(pl.Int64).sum(),
        (pl.selectors.categorical() | pl.selectors.enum()).cat.len_bytes().cast(pl.Int64).sum(),
    )
    check_unpacked(int(sizes.to_numpy().sum()), limits)
    names, columns = flattened(frame.columns, frame.get_columns(), limits)
    cells = [_as_cells(own) if isinstance(own, pl.Series) else own for own in columns]
    return raw_table_of(names, cells, Reading(format=format))


def _as_cells(column: pl.Series) -> pl.Series:
    """The column as numbers, booleans, lists or text. Dates are read from text in any format."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        return _as_cells(_without_extension(column, dtype))
    if dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128):
        return column
    if dtype.is_nested() or dtype == pl.Boolean:
        return column
    if dtype.is_float():
        return column.fill_nan(None) if column.is_nan().any() else column
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        return _bytes_as_text(column)
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        column = column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    return column.cast(pl.String)


def _without_extension(column: pl.Series, dtype: pl.BaseExtension) -> pl.Series:
    stored = column.ext.storage()
    if dtype.ext_name() == "pandas.period":
        frequency = orjson.loads(dtype.ext_metadata() or "{}").get("freq")
        if step := _PERIOD_STEPS.get(frequency):
            first_day = pl.date(1970, 1, 1).dt.offset_by(pl.format(step, pl.first()))
            return stored.to_frame().select(first_day).to_series()
    return stored


def _bytes_as_text(column: pl.Series) -> pl.Series:
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        # Polars drops the mark that a column holds UUIDs, so their length must tell.
        if (column.bin.size() == 16).all():
            return pl.Series([cell and str(UUID(bytes=cell)) for cell in column], dtype=pl.String)
        return column.bin.encode("hex")
