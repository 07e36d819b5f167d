"""Reading a second table, a query or rows to predict, the way `data` was read."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from schemas.base import Cell, Schema
from schemas.tables import ColumnType, ReadOptions, Role
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import counted, listed, quoted
from service.tables.cells.dates import Order
from service.tables.cells.numbers import Mark
from service.tables.cells.spellings import key_of
from service.tables.raw_table import RawTable, distinct_names
from service.tables.table import Classes, Column, Table
from service.tables.typing.categories import match_levels, recode
from service.tables.typing.columns import ColumnTyper
from service.tables.typing.role_detection import Assignment, widest_vector
from service.tables.typing.roles import unused_column
from service.tables.typing.vector_form import VectorForm, as_one_vector_column


class Template(Schema):
    """The columns of `data`, as far as another table must match them."""

    names: list[str]
    named: bool
    """Whether `data` came with names, or was given its positions as names."""
    features: list[str]
    types: list[ColumnType]
    """For each feature."""
    levels: dict[str, list[Cell]]
    target: str | None
    gap_like_classes: list[Cell]
    """Classes such as NA, which only the other classes showed not to be gaps."""
    id: str | None
    decimal: Mark | None
    date_orders: dict[str, Order]
    missing_values: list[str]
    vectors: dict[str, VectorForm] = Field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> Self:
        raw, features = table.raw, table.features
        classes = table.target.names if table.target else []
        return cls(
            names=[column.name for column in table.columns],
            named=raw.headers is not None,
            features=[column.name for column in features],
            types=[column.type for column in features],
            levels={column.name: _seen_levels(column) for column in features if column.levels},
            target=next((c.name for c in table.columns if c.role == "target"), None),
            gap_like_classes=[name for name in classes if name in ("NA", "-")],
            id=None if table.id_position is None else raw.names[table.id_position],
            vectors={c.name: VectorForm.of(c.vectors) for c in features if c.vectors is not None},
            missing_values=sorted(table.missing_values),
            decimal=raw.reading and raw.reading.decimal,
            date_orders={c.name: c.date_order for c in table.columns if c.date_order},
        )

    def read(
        self,
        raw: RawTable,
        options: ReadOptions,
        context: Context,
        matrix: bool,
        features_only: bool = False,
    ) -> Table:
        """With `features_only`, the other columns are not typed, and hold no real values."""
        if self.types == ["vector"] and raw.plain.all():
            # {"vector": [0.1, 0.2]} was read as a column with a row for each component.
            is_one = raw.numbers.shape == (self.vectors[self.features[0]].length, 1)
            raw = as_one_vector_column(raw) if raw.headers is None or is_one else raw
        positions = self._match(raw, matrix)
        names = {at: name for name, at in positions.items()}
        types = dict(zip(self.features, self.types, strict=True))
        typer = ColumnTyper.of(raw, options)
        typer = replace(typer, missing_values=typer.missing_values | {*self.missing_values})
        if typer.decimal is None and raw.reading and raw.reading.format == "csv":
            typer = replace(typer, decimal=self.decimal)
        columns = []
        for at in range(len(raw.names)):
            name = names.get(at)
            if name in types:
                column = self._feature(typer, at, name, types[name], context)
            elif features_only:
                column = Column(raw.names[at], "numeric", raw.numbers[:, at], role="ignored")
            elif name is not None and name in (self.target, self.id):
                role: Role = "id" if name == self.id else "target"
                column = unused_column(typer, at, (role, "as in `data`"))
            else:
                column = self._unused(typer, at, name)
            columns.append(column)
        # Columns take the names that they have in `data`, and the others make way.
        rest = [at for at in range(len(columns)) if at not in names]
        unique = distinct_names([*names.values(), *(raw.names[at] for at in rest)])
        for at, name in zip([*names, *rest], unique, strict=True):
            if columns[at].name != name:
                columns[at] = replace(columns[at], name=name)
        target = None
        if self.target in positions and not features_only:
            distinct = typer.distinct(positions[self.target])
            target = Classes.of(typer.labels(self.target, distinct, self.gap_like_classes))
        id_at = None if self.id is None else positions.get(self.id)
        return typer.table(columns, target if target and target.names else None, id_at)

    def _match(self, raw: RawTable, matrix: bool) -> dict[str, int]:
        """Where in the raw table each column of `data` is."""
        if self.named and raw.headers is not None:
            found = {name: raw.positions[name] for name in self.names if name in raw.positions}
            taken = set(found.values())
            for name in self.names:
                if name not in found and (at := raw.find(name)) is not None and at not in taken:
                    found[name] = at
                    taken.add(at)
            # Stores and formats each have their own name for the one vector of a record.
            is_renamed = self.types == ["vector"] and self.features[0] not in found
            if is_renamed and (at := widest_vector(raw)) is not None:
                found = {name: own for name, own in found.items() if own != at}
                found[self.features[0]] = at
            absent = [name for name in self.features if name not in found]
            if not absent:
                return found
            if not matrix:
                raise UnusableError(
                    f"The new rows lack {listed(absent)}, which `data` has as features. Their "
                    f"columns are {listed(raw.names, 12)}. Add what is absent, even if empty."
                )
        features = set(self.features)
        for names in (
            self.names,
            self.features,
            [name for name in self.names if name != self.target],
            [name for name in self.names if name in features or name == self.target],
        ):
            if len(names) == len(raw.names):
                return {name: at for at, name in enumerate(names)}
        raise UnusableError(
            f"The new rows have {counted(len(raw.names), 'column')}, but `data` has "
            f"{counted(len(self.features), 'feature')} ({listed(self.features)}). Send these "
            "in this order, or name the columns of both tables."
        )

    def _unused(self, typer: ColumnTyper, at: int, name: str | None) -> Column:
        assignment: Assignment = "ignored", "not a feature of `data`"
        if order := self.date_orders.get(name or ""):
            # These rows alone may not show whether the day or the month comes first.
            dated = replace(typer, date_order=typer.date_order or order)
            return unused_column(dated, at, assignment, "date")
        return unused_column(typer, at, assignment)

    def _feature(
        self, typer: ColumnTyper, at: int, name: str, kind: ColumnType, context: Context
    ) -> Column:
        if kind == "vector":
            return self.vectors[name].conform(typer.column(at, kind), typer.raw.cells[at], context)
        if kind in ("numeric", "date"):
            if typer.date_order is None and name in self.date_orders:
                try:
                    return typer.column(at, kind)
                except UnusableError:
                    typer = replace(typer, date_order=self.date_orders[name])
            return typer.column(at, kind)
        known = self.levels.get(name, [])
        column = typer.labels(name, typer.distinct(at), known)
        if kind != "ordinal":
            return replace(column, type=kind)
        ranks = match_levels(column.levels, known)
        if unseen := [level for level, rank in zip(column.levels, ranks, strict=True) if rank < 0]:
            ranks[ranks < 0] = [_rank_between(level, known) for level in unseen]
            context.warn(
                "unseen_category",
                f"{listed(unseen, 3)} in {quoted(name)} is not among its levels. A number ranks "
                "between its neighbours, and a word counts as missing.",
            )
        return Column(name, kind, recode(column.values, ranks), tuple(known))


def _seen_levels(column: Column) -> list[Cell]:
    """In a part of a table, such as a training fold, some categories may not occur."""
    if column.type != "nominal":
        return list(column.levels)
    codes = np.unique(column.values[~np.isnan(column.values)]).astype(np.int64)
    return [column.levels[code] for code in codes.tolist()]


def _rank_between(level: Cell, known: list[Cell]) -> float:
    keys = [key for key in map(key_of, [level, *known]) if not isinstance(key, str)]
    if len(keys) <= len(known) or not known or keys[1:] != sorted(keys[1:]):
        return np.nan
    return float(np.interp(keys[0], keys[1:], range(len(known))))
