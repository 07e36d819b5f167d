"""A table as it was read: named columns of cells, not yet typed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from schemas.base import Cell
from schemas.tables import Reading
from service.core.arrays import Flags, Floats, Ints
from service.core.errors import NoRowsError, UnusableError
from service.core.phrases import listed, quoted
from service.tables.cells.numbers import Mark, plain_numbers
from service.tables.cells.spellings import NUMERIC_GAPS, fold
from service.tables.cells.vectors import as_text, cells_of

Cells = pl.Series | list[Cell]
"""One column: text, numbers, booleans or lists from a file, or any mix of them from JSON."""

VECTOR = "vector"
"""The name of the one column that a matrix of vectors becomes."""

_BATCH_CELLS = 1 << 20
# A smaller float32 table is widened: rounding its scaled values could break ties, to save little.
WIDENED_CELLS = 1 << 22


class CellSource(Protocol):
    """The cells of each column. Readers supply them lazily, as most requests need few or none."""

    def __getitem__(self, position: int, /) -> Cells: ...


@dataclass(frozen=True, eq=False)
class RawTable:
    headers: Sequence[str] | None
    """The column names as typed, if there were any."""
    cells: CellSource
    numbers: Floats
    """Rows by columns, with NaN for a gap. Only the `plain` columns of it mean anything.

    A large table that came wholly in float32 stays so."""
    plain: Flags
    """Which columns hold nothing but plain numbers and gaps."""
    reading: Reading | None = None
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """Columns whose cells could not be read and stand as gaps, each with the reason."""
    categorical: Sequence[int] = ()
    """Columns that the file declares to be categories, even if they look like numbers."""

    def __post_init__(self) -> None:
        if not len(self):
            raise NoRowsError("The table has no rows. Send at least one.")
        if not self.numbers.size:
            raise UnusableError("The table has no columns. Send at least one.")

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def names(self) -> list[str]:
        return names_of(self.headers, len(self.plain))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def extremes(self) -> Floats:
        """Two lines: each column's least and greatest number, or NaN if it has a gap."""
        # In blocks, so that the second look at each finds it in the cache.
        blocks = np.array_split(self.numbers, 1 + min(self.numbers.size >> 18, len(self) >> 12))
        lows, highs = zip(*((own.min(axis=0), own.max(axis=0)) for own in blocks), strict=True)
        return np.array([np.min(lows, axis=0), np.max(highs, axis=0)], np.float64)

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {fold(name): position for name, position in reversed(self.positions.items())}

    def find(self, name: str) -> int | None:
        """The position of a column, whatever the case and spacing of its name."""
        return self.positions[name] if name in self.positions else self._folded.get(fold(name))

    def position(self, name: str, option: str | None = None) -> int:
        if (position := self.find(name)) is not None:
            return position
        likely = get_close_matches(name[:100], [known[:100] for known in self.names], n=1)
        hint = f"Did you mean {quoted(likely[0])}? " if likely else ""
        if option in ("ignore", "columns") and None not in map(self.find, name.split(",")):
            hint = f"Name each column apart: `{option}=a&{option}=b`, or a list in JSON. "
        raise UnusableError(
            f"There is no column {quoted(name)}{f', which `{option}` names' if option else ''}. "
            f"{hint}The columns are {listed(self.names, 12)}."
        )

    def values(self, position: int) -> list[Cell]:
        """One column exactly as typed."""
        cells = self.flat_cells(position)
        return cells if isinstance(cells, list) else cells.to_list()

    def is_nested(self, position: int) -> bool:
        """Whether some cell is a list or an object."""
        if self.plain[position]:
            return False
        cells = self.cells[position]
        if isinstance(cells, list):
            return not set(map(type, cells)).isdisjoint((list, dict))
        return cells.dtype.is_nested()

    def flat_cells(self, position: int) -> Cells:
        """One column, with any list or object as its JSON text."""
        cells = self.cells[position]
        if not self.is_nested(position):
            return cells
        if isinstance(cells, pl.Series) and (texts := as_text(cells)) is not None:
            return texts
        values = cells if isinstance(cells, list) else cells.to_list()
        return [_json_text(cell) if isinstance(cell, list | dict) else cell for cell in values]

    def take(self, rows: Ints) -> "RawTable":
        return replace(self, cells=_Taken(self.cells, rows), numbers=self.numbers[rows])

    def as_vector(self) -> "RawTable":
        """A table of bare numbers as one column, with each row as a vector."""
        if not self.plain.all():
            raise UnusableError(
                f"Column {quoted(self.names[self.plain.argmin()])} is not plain numbers, so the "
                "rows can't be vectors. Drop `as_vector`, or send the numbers alone."
            )
        return raw_table_of([VECTOR], [cells_of(self.numbers)], self.reading)


def _json_text(value: object) -> str:
    return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()


@dataclass(frozen=True)
class _Columns:
    array: NDArray[Any]

    def __getitem__(self, position: int) -> pl.Series:
        return pl.Series(self.array[:, position], nan_to_null=True)


@dataclass(frozen=True)
class _Taken:
    source: CellSource
    rows: Ints

    def __getitem__(self, position: int) -> Cells:
        cells = self.source[position]
        return [cells[row] for row in self.rows] if isinstance(cells, list) else cells[self.rows]


def raw_table_of(
    headers: Sequence[str] | None, columns: Sequence[Cells], reading: Reading | None = None
) -> RawTable:
    """A raw table of these columns, with the plain numbers among them parsed in bulk."""
    rows = len(columns[0]) if columns else 0
    numbers = np.empty((rows, len(columns)), order="F")
    plain, texts = np.zeros(len(columns), dtype=bool), {}
    for at, cells in enumerate(columns):
        if isinstance(cells, list):
            if set(map(type, cells)) <= {int, float, type(None)}:
                numbers[:, at], plain[at] = cells, True
        elif cells.dtype == pl.String:
            first = (cells[0] or "").strip().lower() if rows else ""
            if not first[:1].isalpha() or first in NUMERIC_GAPS:
                texts[at] = cells
        elif cells.dtype.is_numeric():
            numbers[:, at], plain[at] = cells.to_numpy(), True
    positions, step = list(texts), max(1, _BATCH_CELLS // max(rows, 1))
    for start in range(0, len(positions) if rows else 0, step):
        batch = positions[start : start + step]
        values, other = plain_numbers(pl.concat([texts[at] for at in batch]), mark_of(reading))
        numbers[:, batch] = values.reshape(-1, rows).T
        plain[batch] = ~other.reshape(-1, rows).any(axis=1)
    return RawTable(headers, columns, numbers, plain, reading)


def array_table(
    headers: Sequence[str] | None, array: NDArray[Any], reading: Reading | None
) -> RawTable:
    """A raw table of a matrix of numbers or booleans. A large float32 one is not copied."""
    is_float32 = array.dtype == np.float32
    with np.errstate(all="ignore"):
        numbers = array if is_float32 and array.size > WIDENED_CELLS else array.astype(np.float64)
    is_widened = array.dtype.kind in "bf" and not is_float32
    typed = numbers if is_widened else array.astype(array.dtype.newbyteorder("="), copy=False)
    return RawTable(headers, _Columns(typed), numbers, np.ones(array.shape[1], bool), reading)


def is_large_float32(file: pl.LazyFrame, rows: int) -> bool:
    types = file.collect_schema().dtypes()
    return set(types) == {pl.Float32} and rows * len(types) > WIDENED_CELLS


def mark_of(reading: Reading | None) -> Mark:
    """The decimal mark under which a raw table's plain numbers are parsed."""
    return (reading and reading.decimal) or "."


def names_of(headers: Sequence[str] | None, width: int) -> list[str]:
    """Distinct names: a column without one is called by its position."""
    if headers is None:
        return list(map(str, range(width)))
    return distinct_names(header.strip() or str(at) for at, header in enumerate(headers))


def distinct_names(names: Iterable[str]) -> list[str]:
    """The names, with `_2`, `_3`... after those that repeat."""
    repeats: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in repeats:
            repeats[name] += 1
            candidate = f"{name}_{repeats[name]}"
        repeats[candidate] = 1
    return list(repeats)
