"""A stored table as partitions: runs of rows that any process reads and writes one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from schemas.base import Schema
from schemas.resources import DatasetInfo
from schemas.tables import Reading
from service.core.arrays import Flags, Floats
from service.tables import partition_files
from service.tables.cells.vectors import vector_length
from service.tables.joining import JoinedCells, joined, numbers_for
from service.tables.partition_files import CELLS, NUMBERS, SPELLINGS, Files
from service.tables.raw_table import Cells, CellSource, RawTable, distinct_names, names_of

__all__ = ["DatasetWriter", "Heading", "Partition", "Partitions", "Written", "joined", "split"]

_ROW_CELLS = 16
"""Work on a row takes about as much memory as this many cells, however few it has."""
_FEW_ROWS = 2**16
"""So many rows take little memory, whatever the limit."""


class Heading(Schema):
    """What all partitions of a dataset share: the fields of a `RawTable` that hold no rows."""

    width: int
    headers: list[str] | None
    reading: Reading | None
    unreadable: Sequence[tuple[int, str]] = ()
    categorical: Sequence[int] = ()
    kinds: list[str] | None = None
    """What further rows must agree with (see `settling`), if it has been worked out."""

    @staticmethod
    def of(raw: RawTable) -> "Heading":
        return Heading(
            width=len(raw.plain),
            headers=None if raw.headers is None else list(raw.headers),
            reading=raw.reading,
            unreadable=list(raw.unreadable.items()),
            categorical=list(raw.categorical),
        )

    @property
    def names(self) -> list[str]:
        return names_of(self.headers, self.width)

    def with_columns(self, added: Sequence[str]) -> "Heading":
        """A name that is taken becomes `name_2`."""
        new = distinct_names([*self.names, *added])[self.width :]
        headers = [*(self.headers or self.names), *new]
        return self.model_copy(update={"width": len(headers), "headers": headers, "kinds": None})

    def with_kinds(self, kinds: list[str]) -> "Heading":
        return self.model_copy(update={"kinds": kinds})

    def table(self, cells: CellSource, numbers: Floats, plain: Flags) -> RawTable:
        unreadable = dict(self.unreadable)
        return RawTable(
            self.headers, cells, numbers, plain, self.reading, unreadable, self.categorical
        )


@dataclass(frozen=True)
class Partition:
    rows: int
    cells: int
    size: int
    """In bytes."""
    keys: tuple[str, ...]
    """Of its files."""
    is_float32: bool = False
    """Whether every column is."""
    absent: tuple[int, ...] = ()
    """Columns that only later rows brought. They are in none of its files."""


@dataclass(frozen=True)
class Written:
    """A partition that is stored, but in no dataset yet."""

    index: int
    partition: Partition
    heading: Heading


@dataclass(frozen=True)
class Partitions:
    """A dataset as it stood when it was opened. It holds no rows, and can be pickled."""

    files: Files
    heading: Heading
    partitions: tuple[Partition, ...]

    @property
    def rows(self) -> tuple[int, ...]:
        return tuple(partition.rows for partition in self.partitions)

    @property
    def names(self) -> list[str]:
        return self.heading.names

    @property
    def cells(self) -> int:
        """Each stored number of a vector counts as one."""
        return sum(partition.cells for partition in self.partitions)

    def __len__(self) -> int:
        return sum(self.rows)

    def read(self, index: int) -> RawTable:
        """The numbers are read now, column by column, and other cells when they are asked for."""
        partition = self.partitions[index]
        dtype = np.float32 if partition.is_float32 else np.float64
        numbers = np.empty((partition.rows, self.heading.width), dtype, order="F")
        cells = _StoredCells(self.files, partition, numbers)
        return self.heading.table(cells, numbers, cells.fill())

    def whole(self) -> RawTable:
        key, *more = (key for partition in self.partitions for key in partition.keys)
        if not more and _is_table(key):
            with self.files.open(key) as file:
                return partition_files.read_table(file)
        is_float32 = all(partition.is_float32 for partition in self.partitions)
        numbers = numbers_for(len(self), self.heading.width, is_float32)
        blocks = np.split(numbers, np.cumsum(self.rows)[:-1])
        sources = [
            _StoredCells(self.files, partition, block, keeps=False)
            for partition, block in zip(self.partitions, blocks, strict=True)
        ]
        plain = np.logical_and.reduce([source.fill() for source in sources])
        return self.heading.table(JoinedCells(sources, len(self)), numbers, plain)


class DatasetWriter(Protocol):
    """Makes a dataset. It can be pickled, and an index may be written again, by any process."""

    def write(self, index: int, raw: RawTable) -> Written: ...

    def extend(
        self, index: int, source: Partitions, columns: Mapping[str, NDArray[Any] | pl.Series]
    ) -> Written:
        """Store partition `index` of `source` with more columns at its right."""

    def commit(self, written: Sequence[Written]) -> DatasetInfo:
        """Make the partitions visible, in the order of their indices: all of them or none."""


def split(raw: RawTable, cells: int) -> Iterator[RawTable]:
    """The table as equal runs of rows, each with about so many cells or fewer."""
    most_rows = max(cells // _ROW_CELLS, _FEW_ROWS)
    count = min(len(raw), round(max(count_cells(raw) / cells, len(raw) / most_rows)))
    if count <= 1:
        yield raw
    else:
        yield from map(raw.take, np.array_split(np.arange(len(raw)), count))


def count_cells(raw: RawTable) -> int:
    """Each stored number of a vector counts as one, also where it is written as text."""
    counts = (
        _components(raw.cells[at]) if raw.is_nested(at) else len(raw) * vector_length(raw.cells[at])
        for at in np.flatnonzero(~raw.plain).tolist()
    )
    return raw.numbers.size + sum(max(0, count - len(raw)) for count in counts)


def _components(cells: Cells) -> int:
    if isinstance(cells, list):
        values: list[Any] = [c.get("values") if isinstance(c, dict) else c for c in cells]
        return sum(len(value) for value in values if isinstance(value, list))
    if cells.dtype == pl.Struct:
        return max(map(_components, cells.struct.unnest()), default=0)
    if isinstance(cells.dtype, pl.Array):
        return len(cells) * cells.dtype.size
    return int(cells.list.len().cast(pl.Int64).sum()) if cells.dtype == pl.List else 0


def _is_table(key: str) -> bool:
    return not key.endswith((NUMBERS, SPELLINGS, CELLS))


@dataclass(eq=False)
class _StoredCells:
    files: Files
    partition: Partition
    numbers: Floats
    keeps: bool = True
    """Whether a column may be asked for again. If not, its memory is let go."""
    _types: dict[int, str | None] = field(default_factory=dict)
    _loaded: dict[int, Cells] = field(default_factory=dict)

    def fill(self) -> Flags:
        """Read the numbers, and say which columns are plain."""
        for key in self.partition.keys:
            if key.endswith(NUMBERS):
                with self.files.open(key) as file:
                    self._types |= partition_files.read_numbers(file, self.numbers)
            elif _is_table(key):
                raw = self._load_table(key)
                self.numbers[:, : len(raw.plain)] = raw.numbers
                self._types |= dict.fromkeys(np.flatnonzero(raw.plain).tolist())
        for at in self.partition.absent:
            self.numbers[:, at], self._types[at] = np.nan, "Float64"
        plain = np.zeros(self.numbers.shape[1], bool)
        plain[list(self._types)] = True
        return plain

    def __getitem__(self, position: int) -> Cells:
        if dtype := self._types.get(position):
            return pl.Series(self.numbers[:, position], nan_to_null=True).cast(getattr(pl, dtype))
        for key in self.partition.keys:
            if position in self._loaded:
                break
            if key.endswith(SPELLINGS if position in self._types else CELLS):
                with self.files.open(key) as file:
                    self._loaded |= partition_files.read_cells(file)
            elif _is_table(key):
                self._load_table(key)
        return self._loaded[position] if self.keeps else self._loaded.pop(position)

    def _load_table(self, key: str) -> RawTable:
        with self.files.open(key) as file:
            raw = partition_files.read_table(file)
        self._loaded |= {at: raw.cells[at] for at in range(len(raw.plain))}
        return raw
