"""A stored dataset as one Parquet or CSV file, written a partition at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from io import RawIOBase
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from schemas.tables import Reading
from service.core.context import Context
from service.storage.store import Write
from service.tables.partitions import Partitions
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.write import as_series, csv_of, frame_of

_MOST_CODES = 2000
"""Among more distinct numbers than this, 1.1 and 1.10 are one measurement and not two codes."""


def write_csv(dataset: Partitions, write: Write, context: Context) -> None:
    for index, raw in enumerate(_tables(dataset, context)):
        # Without its names, a table's header is a single line.
        write(
            csv_of({}, replace(raw, headers=None)).partition(b"\n")[2] if index else csv_of({}, raw)
        )


def write_parquet(dataset: Partitions, write: Write, context: Context) -> None:
    """The file has one type for each column, so a first pass finds one that suits all rows."""
    seen = {name: _Seen() for name in dataset.names}
    for raw in _tables(dataset, context.stage(0, 0.3)):
        for at, column in enumerate(frame_of({}, raw)):
            seen[column.name].add(column, raw, at)
    schema = {name: each.dtype(dataset.heading.reading) for name, each in seen.items()}
    sink: Any = _Sink(write)

    def frames(*_: object) -> Iterator[pl.DataFrame]:
        with sink.noting_failure():
            for raw in _tables(dataset, context.stage(0.3, 1)):
                columns = enumerate(frame_of({}, raw))
                yield pl.DataFrame([_cast(own, schema[own.name], raw, at) for at, own in columns])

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


@dataclass
class _Seen:
    """What the partitions so far hold in one column."""

    types: list[pl.DataType] = field(default_factory=list)
    has_long_integers: bool = False
    """Whether a float might round any."""
    spellings: pl.Series | None = field(default_factory=lambda: pl.Series(dtype=pl.String))
    """The distinct texts that became floats, while they are few."""

    def add(self, column: pl.Series, raw: RawTable, at: int) -> None:
        if column.null_count() == len(column):
            return
        if column.dtype not in self.types:
            self.types.append(column.dtype)
        if column.dtype.is_integer():
            self.has_long_integers |= bool((column.cast(pl.Float64).abs() >= 2**53).any())
        elif column.dtype.is_float() and self.spellings is not None:
            cells = raw.cells[at]
            if isinstance(cells, pl.Series) and cells.dtype == pl.String:
                both = self.spellings.append(cells).unique()
                # Through a list, as picked texts would keep their whole partition in memory.
                self.spellings = pl.Series(both.to_list()) if len(both) <= _MOST_CODES else None

    def dtype(self, reading: Reading | None) -> pl.DataType:
        """Text, if any other type would change a cell or make two cells one."""
        common = _common_type(self.types)
        if self.has_long_integers and len(self.types) > 1 and common not in (pl.Int64, pl.UInt64):
            return pl.String()
        if self.spellings is not None and len(self.spellings):
            together = frame_of({}, raw_table_of(None, [self.spellings], reading))
            return pl.String() if together.dtypes == [pl.String] else common
        return common


def _common_type(types: list[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return types[0]
    families = {(dtype.is_numeric(), dtype.is_temporal(), dtype.is_nested()) for dtype in types}
    if len(families) == 1 and any(families.pop()) and not any(map(_has_fields, types)):
        with suppress(pl.exceptions.PolarsError):
            empty = (pl.DataFrame(schema={"column": dtype}) for dtype in types)
            return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return pl.String()


def _has_fields(dtype: object) -> bool:
    """Objects with different fields can't be cast to one type."""
    return _has_fields(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype == pl.Struct


def _cast(column: pl.Series, dtype: pl.DataType, raw: RawTable, at: int) -> pl.Series:
    if column.null_count() == len(column):
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    if dtype == pl.String:  # As the cells were typed, not as their values would be printed.
        column = as_series(raw.flat_cells(at)).alias(column.name)
    return column.cast(dtype)


class _Sink(RawIOBase):
    """Polars passes on only the text of what a file or a source raises."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self.failure: Exception | None = None

    def write(self, content: Any) -> int:
        with self.noting_failure():
            self._write(content)
        return len(content)

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failure = error
            raise
