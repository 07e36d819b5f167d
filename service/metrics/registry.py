"""Joins each metric's options to its code."""

from dataclasses import replace
from typing import assert_never, overload

import numpy as np

from schemas import metrics
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.layout import Layout
from service.metrics.angular import Angular
from service.metrics.base import BaseMetric, Compact, Encoded, Metric, Prepared, Statistics, Storage
from service.metrics.dtw import DTW
from service.metrics.finite import check_finite
from service.metrics.gower import Gower
from service.metrics.haversine import Haversine
from service.metrics.laflin import Laflin
from service.metrics.mahalanobis import Mahalanobis
from service.metrics.matching import Matching
from service.metrics.minkowski import Canberra, Chebyshev, Euclidean, Manhattan, Minkowski
from service.metrics.precomputed import Precomputed
from service.metrics.projection import AXES, components_layout, project
from service.metrics.view import View
from service.numerics.singles import SingleRows
from service.numerics.sparse import canonical_form


def build_metric(options: metrics.MetricOptions, layout: Layout, statistics: Statistics) -> Metric:
    if AXES in statistics:
        layout = components_layout(statistics)
    match options:
        case metrics.View():
            return View(options, layout, statistics)
        case metrics.Euclidean():
            return Euclidean(options, layout, statistics)
        case metrics.Manhattan():
            return Manhattan(options, layout, statistics)
        case metrics.Minkowski():
            return Minkowski(options, layout, statistics)
        case metrics.Chebyshev():
            return Chebyshev(options, layout, statistics)
        case metrics.Canberra():
            return Canberra(options, layout, statistics)
        case metrics.Mahalanobis():
            return Mahalanobis(options, layout, statistics)
        case metrics.Cosine() | metrics.Correlation():
            return Angular(options, layout, statistics)
        case metrics.Hamming() | metrics.Jaccard():
            return Matching(options, layout, statistics)
        case metrics.Gower():
            return Gower(options, layout, statistics)
        case metrics.Laflin():
            return Laflin(options, layout, statistics, build_metric)
        case metrics.Haversine():
            return Haversine(options, layout, statistics)
        case metrics.DTW():
            return DTW(options, layout, statistics)
        case metrics.Precomputed():
            return Precomputed(options, layout, statistics)
        case _:
            assert_never(options)


@overload
def fit_metric(
    options: metrics.MetricOptions, values: Floats, layout: Layout, context: Context
) -> tuple[Metric, Floats]: ...
@overload
def fit_metric(
    options: metrics.MetricOptions, values: Encoded, layout: Layout, context: Context
) -> tuple[Metric, Prepared]: ...
def fit_metric(
    options: metrics.MetricOptions, values: Encoded, layout: Layout, context: Context
) -> tuple[Metric, Prepared]:
    """The metric fitted on encoded `values`, and those values as prepared rows."""
    if not np.count_nonzero(layout.weights):
        raise UnusableError("Every feature has weight 0; give at least one a positive weight.")
    metric = build_metric(options, layout, {})
    with np.errstate(all="ignore"):
        if (compact := _kept_compact(metric, values, context)) is not None:
            return replace(metric, storage=Storage.of(compact)), compact
        fitted, rows = metric.fit(_widened(metric, values, context), context)
    return fitted, check_finite(rows, metric)


@overload
def prepare_rows(metric: Metric, values: Floats, context: Context) -> Floats: ...
@overload
def prepare_rows(metric: Metric, values: Encoded, context: Context) -> Prepared: ...
def prepare_rows(metric: Metric, values: Encoded, context: Context) -> Prepared:
    """Further encoded rows, prepared as the fitted ones were."""
    if AXES in metric.statistics:
        values = project(
            before_projection(metric.options, values, context), metric.statistics, context
        )
    with np.errstate(all="ignore"):
        if (compact := _kept_compact(metric, values, context)) is not None:
            return compact
        prepared = metric.prepare(widened := _widened(metric, values, context), context)
    return prepared if prepared is widened else check_finite(prepared, metric)


def takes_rows_as_encoded(metric: Metric) -> bool:
    return type(metric).prepare is BaseMetric.prepare and AXES not in metric.statistics


def before_projection(
    options: metrics.MetricOptions, values: Encoded, context: Context
) -> Prepared:
    """The rows whose components `reduce` takes: under cosine, at unit length."""
    plain = options if isinstance(options, metrics.Cosine) else metrics.Euclidean()
    return prepare_rows(build_metric(plain, Layout.numeric(0), {}), values, context)


def fit_projected(
    options: metrics.MetricOptions, rows: Prepared, projection: Statistics, context: Context
) -> tuple[Metric, Floats]:
    """As `fit_metric`, on the components of rows from `before_projection`."""
    values, layout = project(rows, projection, context), components_layout(projection)
    fitted, prepared = fit_metric(options, values, layout, context)
    return replace(fitted, statistics=fitted.statistics | projection), prepared


def _kept_compact(metric: Metric, values: Encoded, context: Context) -> Compact | None:
    """Float32 or sparse rows prepared in that storage, if the metric can."""
    if not isinstance(values, np.ndarray):
        return metric.prepare_compact(check_finite(canonical_form(values), metric), context)
    if values.dtype != np.float32:
        return None
    singles = check_finite(values.astype(np.float32, copy=False), metric)
    return metric.prepare_compact(SingleRows.of(singles), context)


def _widened(metric: Metric, values: Encoded, context: Context) -> Floats:
    name = metric.options.metric
    if not isinstance(values, np.ndarray):
        raise UnusableError(
            f"metric={name} needs dense rows, and this table is sparse. "
            "Use metric=cosine or metric=euclidean, or add `reduce`."
        )
    if values.dtype == np.float32:
        remedy = f"metric={name} needs a float64 copy of the rows, unlike cosine and euclidean"
        Cost(memory=20 * values.size, remedy=remedy).check(context.limits)
    return check_finite(values.astype(np.float64, copy=False), metric)


def euclidean_metric(width: int) -> Metric:
    """For rows that are bare coordinates already."""
    return Euclidean(metrics.Euclidean(), Layout.numeric(width), {})


def precomputed_metric(count: int) -> Metric:
    """For rows that are a position and then `count` distances already."""
    return Precomputed(metrics.Precomputed(), Layout.numeric(count), {})
