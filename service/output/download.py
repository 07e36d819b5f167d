"""A stored dataset as one Parquet or CSV file, written a partition at a time."""

from collections.abc import Iterator
from dataclasses import replace
from io import RawIOBase
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from service.core.context import Context
from service.storage.store import Write
from service.tables.partitions import Partitions
from service.tables.raw_table import RawTable
from service.tables.write import as_series, csv_of, frame_of


def write_csv(dataset: Partitions, write: Write, context: Context) -> None:
    for index, raw in enumerate(_tables(dataset, context)):
        # Without its names, a table's header is a single line.
        write(
            csv_of({}, replace(raw, headers=None)).partition(b"\n")[2] if index else csv_of({}, raw)
        )


def write_parquet(dataset: Partitions, write: Write, context: Context) -> None:
    """The file has one type for each column, so a first pass finds one that suits all rows."""
    found: dict[str, list[pl.DataType]] = {name: [] for name in dataset.names}
    for raw in _tables(dataset, context.stage(0, 0.3)):
        for column in frame_of({}, raw):
            if column.dtype not in found[column.name] and column.null_count() < len(column):
                found[column.name].append(column.dtype)
    schema = {name: _common_type(types) for name, types in found.items()}

    def frames(*_: object) -> Iterator[pl.DataFrame]:
        for raw in _tables(dataset, context.stage(0.3, 1)):
            columns = enumerate(frame_of({}, raw))
            yield pl.DataFrame([_cast(own, schema[own.name], raw, at) for at, own in columns])

    sink: Any = _Sink(write)
    try:
        register_io_source(frames, schema=schema).sink_parquet(
            sink, compression="snappy", row_group_size=max(dataset.rows)
        )
    except pl.exceptions.PolarsError as error:
        raise sink.failure or error from None


def _tables(dataset: Partitions, context: Context) -> Iterator[RawTable]:
    for index in range(len(dataset.partitions)):
        context.checkpoint(index / len(dataset.partitions))
        yield dataset.read(index)


def _common_type(types: list[pl.DataType]) -> pl.DataType:
    families = {(dtype.is_numeric(), dtype.is_temporal(), dtype.is_nested()) for dtype in types}
    if len(types) == 1 or (len(families) == 1 and any(families.pop())):
        try:
            empty = (pl.DataFrame(schema={"column": dtype}) for dtype in types)
            return pl.concat(empty, how="vertical_relaxed").dtypes[0]
        except pl.exceptions.PolarsError:
            pass
    return pl.String()


def _cast(column: pl.Series, dtype: pl.DataType, raw: RawTable, at: int) -> pl.Series:
    if column.null_count() == len(column):
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    if dtype == pl.String:  # As the cells were typed, not as their values would be printed.
        column = as_series(raw.flat_cells(at)).alias(column.name)
    return column.cast(dtype)


class _Sink(RawIOBase):
    """Polars passes on only the text of what a file raises."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self.failure: Exception | None = None

    def write(self, content: Any) -> int:
        try:
            self._write(content)
        except Exception as error:
            self.failure = error
            raise
        return len(content)
