"""From a table to rows under a metric: the step that every operation on features starts with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

from schemas.metrics import (
    AutoMetric,
    Cosine,
    Euclidean,
    Gower,
    Haversine,
    MetricOptions,
    Precomputed,
)
from schemas.options import MeasureOptions, TableOptions
from schemas.tables import EncodeOptions
from service.core import strategy
from service.core.arrays import Flags, Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.geometry.components import fit_reduced
from service.geometry.points import Points, distinct
from service.geometry.rows import Rows
from service.geometry.scaled_columns import ScaledColumns
from service.metrics.base import Metric
from service.metrics.haversine import are_places
from service.metrics.registry import fit_metric, prepare_rows, takes_rows_as_encoded
from service.tables.features.encoder import Encoder
from service.tables.raw_table import RawTable
from service.tables.table import Table
from service.tables.typing.roles import build_table

Measured = TypeVar("Measured", bound=MeasureOptions)
Encoding = TypeVar("Encoding", bound=EncodeOptions)

_SPARSE_COMPONENTS = 100
_PREPARING = ("scale", "transform", "shared_unit", "reduce")


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """A table's rows prepared for a metric. Every statistic in it comes from that table alone."""

    table: Table
    options: EncodeOptions
    encoder: Encoder
    metric: Metric
    rows: Rows
    left_out: Flags | None = None
    """Rows that are not among `points`, if there are any."""

    @classmethod
    def fit(
        cls,
        table: Table,
        options: EncodeOptions,
        metric: MetricOptions,
        context: Context,
        *,
        standardize: bool,
    ) -> "FeatureSpace":
        """With `standardize`, a scale-dependent metric gets scale=auto when `scale` is absent."""
        if options.scale is None:
            scale = "auto" if standardize and metric.laws.scale_dependent else "none"
            options = options.model_copy(update={"scale": scale})
        elif options.scale == "auto" and metric.laws.encoding not in ("numeric", "mixed"):
            options = options.model_copy(update={"scale": "none"})
        if not metric.laws.coordinates and (options.scale != "none" or options.weights):
            raise UnusableError(f"metric={metric.metric} takes no `scale` and no `weights`.")
        encoder = Encoder.fit(table, options, metric.laws.encoding, context)
        values = encoder.encode(table, context)
        fitted, prepared = (
            fit_reduced(metric, values, options.reduce, context)
            if options.reduce
            else fit_metric(metric, values, encoder.layout, context)
        )
        chosen = {
            "transform": (encoder.transforms | (options.transform or {})) or None,
            "shared_unit": encoder.shared_unit if options.scale == "auto" else None,
        }
        return cls(table, options.model_copy(update=chosen), encoder, fitted, Rows(prepared))

    @property
    def points(self) -> Points:
        return self._distinct[0]

    @property
    def positions(self) -> Ints:
        """Each row's place among `points`, or -1 for one that is left out."""
        return self._distinct[1]

    @cached_property
    def represented(self) -> Points:
        """`points`, which in the sample of a larger table weigh as the rows that they stand for."""
        if (population := self.table.population) is None:
            return self.points
        weights = np.bincount(self.positions + 1, population.weights)[1:].astype(np.float64)
        return Points(self.metric, self.points.rows, weights)

    @property
    def row_count(self) -> float:
        return float(self.represented.weights.sum())

    @cached_property
    def _distinct(self) -> tuple[Points, Ints]:
        if self.left_out is None:
            return distinct(self.metric, self.rows)
        positions = np.full(len(self.rows), -1)
        points, positions[~self.left_out] = distinct(self.metric, self.rows.take(~self.left_out))
        return points, positions

    def by_row(self, labels: Ints) -> Ints:
        """From a label per point to a label per row. A row that is left out gets -1."""
        return np.append(labels, -1)[self.positions]

    def changed(self, change: dict[str, Any], context: Context) -> "FeatureSpace":
        """The same table with some options, `metric` among them, in place of those it has."""
        rest = {name: value for name, value in change.items() if name != "metric"}
        options = self.options.model_copy(update=rest)
        metric = change.get("metric", self.metric.options)
        space = FeatureSpace.fit(self.table, options, metric, context, standardize=False)
        return replace(space, left_out=self.left_out)

    def place(self, table: Table, context: Context) -> Rows:
        return place(self.encoder, self.metric, table, context)

    def split(
        self, training: Ints, held_out: Ints, context: Context
    ) -> tuple["FeatureSpace", Rows]:
        """A space fitted on the training rows alone, and the held-out rows placed in it."""
        table = self.table.take(training)
        if not self.metric.laws.coordinates:
            return replace(self, table=table, rows=self.rows.take(training)), self.rows.take(
                held_out
            )
        quiet = context.quiet()
        space = FeatureSpace.fit(table, self.options, self.metric.options, quiet, standardize=False)
        return space, space.place(self.table.take(held_out), quiet)

    def resolved(self, options: Measured, **more: Any) -> Measured:
        """The options with the metric and the preparation that were used."""
        settled = {name: getattr(self.options, name) for name in _PREPARING}
        return options.model_copy(update=settled | {"metric": self.metric.options} | more)


def densely(table: Table, options: Encoding) -> Encoding:
    """The options for work that needs dense rows: sparse ones get `reduce`."""
    if options.reduce or not any(issparse(column.vectors) for column in table.features):
        return options
    width = sum(column.width for column in table.features)
    return options.model_copy(update={"reduce": min(_SPARSE_COMPONENTS, width)})


def read_table(raw: RawTable, options: TableOptions, context: Context, **more: Any) -> Table:
    matrix = isinstance(options, MeasureOptions) and isinstance(options.metric, Precomputed)
    return build_table(raw, options, context, matrix=matrix, **more)


def metric_for_learning(options: MeasureOptions, table: Table) -> MetricOptions:
    """What `metric=auto` means when clustering or classifying."""
    if not isinstance(options.metric, AutoMetric):
        return options.metric
    if table.is_vectors:
        return Cosine()
    # Whoever scales or weighs the coordinates takes them as flat.
    as_typed = options.scale in (None, "auto", "none") and not (
        options.weights or options.transform
    )
    features = table.features
    if as_typed and all(column.type == "numeric" for column in features):
        names, columns = [own.name for own in features], [own.values for own in features]
        if are_places(names, columns):
            return Haversine()
    return Euclidean()


def measuring_space(raw: RawTable, options: MeasureOptions, context: Context) -> FeatureSpace:
    """The space of the operations that return distances, which stay in the user's own units."""
    table = read_table(raw, options, context)
    mixed = isinstance(options.metric, AutoMetric) and table.is_mixed
    metric = Gower() if mixed else metric_for_learning(options, table)
    return FeatureSpace.fit(table, options, metric, context, standardize=False)


def place(encoder: Encoder, metric: Metric, table: Table, context: Context) -> Rows:
    """New rows, prepared as the fitted ones were."""
    if strategy.scales_when_read(len(table)) and takes_rows_as_encoded(metric):
        scaling = encoder.plain_scaling(table)
        if scaling is not None:
            return ScaledColumns(table.raw.numbers.T, *scaling)
    return Rows(prepare_rows(metric, encoder.encode(table, context), context))
