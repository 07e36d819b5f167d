"""A typed table: every column has a type and a role, and its cells are numbers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from schemas.base import Cell
from schemas.tables import ColumnReport, ColumnType, Role
from service.core.arrays import Floats, Ints
from service.tables.cells.dates import Order, date_text
from service.tables.cells.spellings import whole
from service.tables.cells.vectors import Vectors
from service.tables.population import Population
from service.tables.raw_table import RawTable

CATEGORIES: tuple[Literal["nominal", "binary", "asymmetric"], ...] = (
    "nominal",
    "binary",
    "asymmetric",
)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    type: ColumnType
    values: Floats
    """Numbers, days since 1970, ordinal ranks or category codes from 0. NaN is a gap."""
    levels: tuple[Cell, ...] = ()
    """What each code or rank stands for. Yes and present are code 1."""
    role: Role = "feature"
    reason: str | None = None
    date_order: Order | None = None
    """The order that the column's own dates proved."""
    describes: bool = True
    """False for ids, notes and text that hardly repeats, which say nothing about a group."""
    vectors: Vectors | None = None
    """The matrix of a vector column that is a feature. Its `values` are then all 0."""

    @property
    def width(self) -> int:
        return 1 if self.vectors is None else int(self.vectors.shape[1])

    @property
    def stored_width(self) -> int:
        """How many numbers a row takes on average, which for sparse vectors is below `width`."""
        return 1 if self.vectors is None else -(-self.vectors.size // len(self.values))

    def display(self, value: float) -> Cell:
        """A value, or a mean of values, in the user's terms."""
        if not math.isfinite(value):
            return None
        if self.levels:
            return self.levels[min(max(round(value), 0), len(self.levels) - 1)]
        return date_text(float(value)) if self.type == "date" else whole(float(value))


@dataclass(frozen=True, eq=False)
class Classes:
    codes: Ints
    """Positions in `names`; -1 is a missing class."""
    names: list[Cell]

    @staticmethod
    def of(column: Column) -> "Classes":
        return Classes(np.nan_to_num(column.values, nan=-1).astype(np.int64), list(column.levels))


@dataclass(frozen=True, eq=False)
class Table:
    raw: RawTable
    columns: list[Column]
    values: Floats
    """The values of all the columns side by side, so that they can be handled in bulk."""
    target: Classes | None = None
    id_position: int | None = None
    """Where the id column is in the raw table."""
    missing_values: frozenset[str] = frozenset()
    """The further spellings of a gap that it was read with."""
    skips_empty_rows: bool = False
    """Whether rows without a value in any feature get no answer, so their gaps go unreported."""
    population: Population | None = None
    """If the table is the sample of a larger one."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def rows_represented(self) -> int:
        return self.population.rows if self.population else len(self)

    @property
    def uniform_rows(self) -> Ints:
        """The rows to estimate a share or a score from."""
        return self.population.uniform if self.population else np.arange(len(self))

    @cached_property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.role == "feature"]

    @property
    def is_mixed(self) -> bool:
        return any(column.type in CATEGORIES for column in self.features)

    @property
    def is_vectors(self) -> bool:
        """Whether vectors are all that is measured."""
        return bool(self.features) and all(column.type == "vector" for column in self.features)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def column(self, name: str) -> Column:
        if name not in self.positions:
            name = self.raw.names[self.raw.position(name)]
        return self.columns[self.positions[name]]

    def ids(self) -> list[Cell] | None:
        return None if self.id_position is None else self.raw.values(self.id_position)

    def report(self) -> list[ColumnReport]:
        is_whole = self.values is self.raw.numbers and not np.isnan(self.raw.extremes).any()
        counts = [0] * len(self.columns) if is_whole else np.isnan(self.values).sum(axis=0).tolist()
        return [
            ColumnReport(
                name=c.name,
                type=c.type,
                role=c.role,
                missing=count,
                length=None if c.vectors is None else c.width,
                reason=c.reason,
            )
            for c, count in zip(self.columns, counts, strict=True)
        ]

    def take(self, rows: Ints) -> "Table":
        """These rows, with the types, levels and classes of the whole table."""
        raw = self.raw.take(rows)
        values = raw.numbers if self.values is self.raw.numbers else self.values[rows]
        columns = [
            replace(c, values=own, vectors=None if c.vectors is None else c.vectors[rows])
            for c, own in zip(self.columns, values.T, strict=True)
        ]
        target = self.target and replace(self.target, codes=self.target.codes[rows])
        return replace(
            self, raw=raw, columns=columns, values=values, target=target, population=None
        )
