"""A metric's contour map: distances from the median row, as two columns vary."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from schemas.operations.diagnose import Contour, DiagnoseOptions
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.geometry.matrix import cross_matrix
from service.tables.table import CATEGORIES, Column, Table
from service.tasks.space import FeatureSpace

_MOST_STEPS, _FEWEST_STEPS, _CELLS = 61, 11, 4_000_000


@dataclass(frozen=True)
class ContourGrid:
    table: Table
    axes: list[Column]

    @classmethod
    def of(cls, table: Table, options: DiagnoseOptions) -> Self:
        usable = [
            column
            for column in table.features
            if column.type == "numeric" and np.nanmin(column.values) < np.nanmax(column.values)
        ]
        axes = [table.column(name) for name in options.axes] if options.axes else usable[:2]
        if options.matrix or len(set(axes)) < 2:
            raise UnusableError(
                "A contour map needs two different numeric features whose values vary. "
                "Name them in `axes`, or ask for JSON without `axes`."
            )
        for column in axes:
            if column not in usable:
                raise UnusableError(
                    f"`axes` names {quoted(column.name)}, which is not a numeric feature whose "
                    "values vary. Choose another column."
                )
        return cls(table, axes)

    def contour(self, space: FeatureSpace, context: Context) -> Contour:
        steps = _steps(self.table)
        x, y = (np.linspace(np.nanmin(c.values), np.nanmax(c.values), steps) for c in self.axes)
        # Copies of a row, overwritten: the median row first, and then the grid.
        rows = self.table.take(np.zeros(1 + steps**2, np.int64))
        for source, column in zip(self.table.features, rows.features, strict=True):
            column.values[:] = _middle(source)
        across, up = (rows.column(column.name).values for column in self.axes)
        across[1:], up[1:] = np.tile(x, steps), np.repeat(y, steps)
        placed = space.place(rows, context.quiet())
        distances = cross_matrix(
            space.metric, placed.take(slice(1, None)), placed.take(slice(1)), context
        )
        return Contour(
            axes=[column.name for column in self.axes],
            center=[across[0], up[0]],
            x=x,
            y=y,
            distances=distances.reshape(steps, steps),
        )


def grid_cost(table: Table) -> Cost:
    cells = _steps(table) ** 2 * len(table.columns)
    return Cost(1e-7 * cells + 3e-8 * table.values.size, 40 * cells)


def _steps(table: Table) -> int:
    return min(max(int((_CELLS / len(table.columns)) ** 0.5), _FEWEST_STEPS), _MOST_STEPS)


def _middle(column: Column) -> float:
    present = column.values[~np.isnan(column.values)]
    if column.type in CATEGORIES:
        return float(np.bincount(present.astype(np.int64)).argmax())
    return float(np.median(present))
