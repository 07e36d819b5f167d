"""Figures of a dataset's columns over all its rows, by which they are scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np

from schemas.tables import ReadOptions
from service.core.context import Context
from service.numerics.moments import Moments
from service.tables.features.shaping import Shape
from service.tables.population import Totals
from service.tables.raw_table import RawTable
from service.tables.table import Table
from service.tables.typing.query import Template
from service.tasks.partitioned.passes import Source

Figures = tuple[Moments, float, float]
"""Of one column in one partition: its moments, its least value and its greatest."""


def figures_of(table: Table, name: str, shape: Shape | None = None) -> Figures:
    values = (shape or Shape()).applied(table.column(name).values)
    low, high = table.raw.extremes[:, table.positions[name]]
    if np.isnan(low) or not np.may_share_memory(values, table.raw.numbers):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return Moments.of(values), low, high


@dataclass(frozen=True)
class Statistics:
    """Keeps what it has measured, and makes a pass only for what it hasn't."""

    source: Source
    context: Context
    _known: dict[tuple[str, str], Totals] = field(default_factory=dict)

    def note(
        self, names: list[str], parts: list[list[Figures]], shapes: Sequence[Shape | None] = ()
    ) -> None:
        """`parts` has each partition's figures for these columns."""
        for at, name in enumerate(names):
            moments, lows, highs = zip(*(part[at] for part in parts), strict=True)
            count, mean, deviation = Moments.merged(moments).overall()
            low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
            totals = Totals(count / len(self.source), mean, deviation, low, high)
            self._known[name, repr(shapes[at] if shapes else None)] = totals

    def of(self, table: Table, names: list[str], shapes: list[Shape | None]) -> list[Totals]:
        """Of these features of a sample, once shaped."""
        keys = [(name, repr(shape)) for name, shape in zip(names, shapes, strict=True)]
        if unknown := [at for at, key in enumerate(keys) if key not in self._known]:
            names, shapes = [names[at] for at in unknown], [shapes[at] for at in unknown]
            job = Template.of(table), self.source.options, names, shapes
            step = f"statistics-{sha256(repr((names, shapes)).encode()).hexdigest()[:16]}"
            context = self.context.quiet().unmetered()
            self.note(names, self.source.scan(step, _measure, job, context), shapes)
        return [self._known[key] for key in keys]


def _measure(
    job: tuple[Template, ReadOptions, list[str], list[Shape | None]],
    raw: RawTable,
    _: int,
    context: Context,
) -> list[Figures]:
    template, options, names, shapes = job
    table = template.read(raw, options, context, matrix=False, features_only=True)
    return [figures_of(table, name, shape) for name, shape in zip(names, shapes, strict=True)]
