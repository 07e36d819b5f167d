"""Typing one column: numbers, dates or categories, whether detected or declared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from schemas.base import Cell
from schemas.tables import ColumnType, ReadOptions
from service.core.errors import UnusableError
from service.core.phrases import listed, quoted
from service.tables.cells.dates import Order
from service.tables.cells.numbers import Mark
from service.tables.cells.spellings import NUMERIC_GAPS, key_of, label_key, truths
from service.tables.cells.vectors import read_vectors
from service.tables.raw_table import RawTable, mark_of
from service.tables.table import Classes, Column, Table
from service.tables.typing.categories import (
    DistinctCells,
    categories_of,
    category_gaps,
    distinct_cells,
    match_levels,
    recode,
)
from service.tables.typing.quantities import LARGEST, Quantities


@dataclass(frozen=True, eq=False)
class ColumnTyper:
    """Types the columns of one raw table."""

    raw: RawTable
    decimal: Mark | None
    date_order: Order | None
    missing_values: frozenset[str]

    @staticmethod
    def of(raw: RawTable, options: ReadOptions) -> "ColumnTyper":
        """An option that the request omits comes from the reading, which a dataset stores."""
        read = raw.reading or options
        spellings = options.missing_values or read.missing_values or ()
        return ColumnTyper(
            raw,
            options.decimal or read.decimal,
            options.date_order or read.date_order,
            frozenset(spelling.strip().lower() for spelling in spellings),
        )

    @cached_property
    def ready(self) -> list[bool]:
        """The columns whose values are the raw table's numbers as they stand."""
        raw = self.raw
        is_text = raw.reading is not None and raw.reading.format in ("csv", "parquet", "arrow")
        if is_text and (self.decimal or ".") != mark_of(raw.reading):
            return [False] * len(raw.plain)
        sizes = np.abs(raw.extremes).max(axis=0)
        if (gapped := raw.plain & np.isnan(sizes)).any():
            sizes[gapped] = np.fmax.reduce(np.abs(raw.numbers[:, gapped]), axis=0)
        ready = raw.plain & (sizes <= LARGEST)
        if self._gap_codes:
            ready &= ~np.isin(raw.numbers, self._gap_codes).any(axis=0)
        return list(ready.tolist())

    @cached_property
    def _gap_codes(self) -> list[float]:
        """Numbers such as -999 that stand for a gap."""
        return [key for key in map(key_of, self.missing_values) if not isinstance(key, str)]

    @cached_property
    def _categorical(self) -> set[int]:
        return set(self.raw.categorical)

    def distinct(self, at: int) -> DistinctCells:
        """The cells of a column that is to be used. Raises unless they are plain values."""
        name = quoted(self.raw.names[at])
        if reason := self.raw.unreadable.get(at):
            raise UnusableError(f"Column {name} can't be used: {reason}.")
        cells = self.raw.cells[at]
        if self.raw.is_nested(at):
            nested = (isinstance(cell, list | dict | pl.Series) for cell in cells)
            row = next((row for row, is_nested in enumerate(nested) if is_nested), 0)
            raise UnusableError(
                f"Row {row + 1:,}, column {name} holds a list or an object. Give each value its "
                "own column, or leave this one out with `ignore`."
            )
        return distinct_cells(cells)

    def column(
        self, at: int, kind: ColumnType | None = None, levels: Sequence[Cell] = ()
    ) -> Column:
        """The column as `kind`, or as what its cells show. Raises if they are ambiguous."""
        name = self.raw.names[at]
        if kind == "vector":
            vectors = read_vectors(self.raw.cells[at], name)
            return Column(name, kind, np.zeros(len(self.raw)), describes=False, vectors=vectors)
        declared = kind is None and at in self._categorical
        if kind in (None, "numeric") and self.ready[at] and not declared:
            return Column(name, "numeric", self.raw.numbers[:, at])
        distinct = self.distinct(at)
        if declared:
            return self._categories(name, distinct, None, ())
        if kind in (None, "numeric", "date"):
            column = self._quantity(name, distinct, kind)
            return column or self._categories(name, distinct, None, ())
        return self._categories(name, distinct, kind, levels)

    def labels(
        self, name: str, distinct: DistinctCells, known: Sequence[Cell] = (), by_value: bool = False
    ) -> Column:
        """The cells as plain categories, which never fails."""
        gaps = category_gaps(distinct, self.missing_values, known)
        values, levels = categories_of(distinct, gaps, by_value)
        return Column(name, "binary" if len(levels) == 2 else "nominal", values, levels)

    def _categories(
        self, name: str, distinct: DistinctCells, kind: ColumnType | None, levels: Sequence[Cell]
    ) -> Column:
        column = self.labels(name, distinct, levels, by_value=kind == "ordinal" and not levels)
        found, said = column.levels, truths(column.levels)
        if levels:
            if len(set(map(label_key, levels))) < len(levels):
                raise UnusableError(f"The `levels` of {quoted(name)} repeat. List each once.")
            values = recode(column.values, match_levels(found, levels))
            if (values < 0).any():
                problem = f"is not among its `levels` ({listed(levels)}). Add it, or mend the cell."
                raise distinct.error(name, values < 0, problem)
            column = replace(column, values=values, levels=tuple(levels))
        elif said and len(said) == 1 and kind != "nominal":
            # Yes is code 1 even where no row says no.
            other: Cell = "no" if said[0] else "yes"
            if not isinstance(found[0], str):
                other = not said[0] if isinstance(found[0], bool) else int(not said[0])
            pair = (other, found[0]) if said[0] else (found[0], other)
            column = Column(name, "binary", column.values + said[0], pair)
        elif kind == "asymmetric" and found and not said:
            raise UnusableError(
                f"Column {quoted(name)} holds {listed(found)}, but an asymmetric column is yes/no "
                "or 0/1. Give its `levels` as [absent, present], or another type in `types`."
            )
        elif kind == "ordinal" and not said and any(isinstance(level, str) for level in found):
            raise UnusableError(
                f"Ordinal column {quoted(name)} needs `levels`: its values ({listed(found)}) from "
                "lowest to highest."
            )
        if kind in ("binary", "asymmetric") and len(column.levels) > 2:
            raise UnusableError(
                f"Column {quoted(name)} holds {listed(column.levels)}, but a column of type "
                f"{kind} has two values. Make it nominal in `types`."
            )
        return replace(column, type=kind) if kind else column

    def _quantity(
        self, name: str, distinct: DistinctCells, kind: ColumnType | None
    ) -> Column | None:
        gaps = distinct.among(NUMERIC_GAPS | self.missing_values)
        if gaps.all():
            if kind is None and not category_gaps(distinct, self.missing_values).all():
                return None
            return Column(name, kind or "numeric", np.full(len(distinct.codes), np.nan))
        cells = Quantities(name, distinct, gaps, kind is not None, self.raw.reading)
        column = None if kind == "date" else cells.as_numbers(self.decimal, self._gap_codes)
        return column or cells.as_dates(self.date_order)

    def table(self, columns: list[Column], target: Classes | None, id_at: int | None) -> Table:
        """`columns` are in the raw table's order. If all are its own numbers, nothing is copied."""
        values = numbers = self.raw.numbers
        base = numbers[:, 0].base
        for at, column in enumerate(columns):
            if column.values.base is not base:
                values = values.astype(np.float64) if values is numbers else values
                values[:, at] = column.values
        return Table(self.raw, columns, values, target, id_at, self.missing_values)
