"""Joins each metric's options to its code."""

from typing import assert_never

import numpy as np

from schemas import metrics
from service.core.arrays import Floats
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.layout import Layout
from service.metrics.angular import Angular
from service.metrics.base import Metric, Statistics
from service.metrics.finite import check_finite
from service.metrics.gower import Gower
from service.metrics.laflin import Laflin
from service.metrics.mahalanobis import Mahalanobis
from service.metrics.matching import Matching
from service.metrics.minkowski import Canberra, Chebyshev, Euclidean, Manhattan, Minkowski
from service.metrics.precomputed import Precomputed
from service.metrics.view import View


def build_metric(options: metrics.MetricOptions, layout: Layout, statistics: Statistics) -> Metric:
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
        case metrics.Precomputed():
            return Precomputed(options, layout, statistics)
        case _:
            assert_never(options)


def fit_metric(
    options: metrics.MetricOptions, values: Floats, layout: Layout, context: Context
) -> tuple[Metric, Floats]:
    """The metric fitted on encoded `values`, and those values as prepared rows."""
    if not np.count_nonzero(layout.weights):
        raise UnusableError("Every feature has weight 0; give at least one a positive weight.")
    metric = build_metric(options, layout, {})
    with np.errstate(all="ignore"):
        fitted, rows = metric.fit(check_finite(values, metric), context)
    return fitted, check_finite(rows, metric)


def prepare_rows(metric: Metric, values: Floats, context: Context) -> Floats:
    """Further encoded rows, prepared as the fitted ones were."""
    with np.errstate(all="ignore"):
        return check_finite(metric.prepare(check_finite(values, metric), context), metric)


def euclidean_metric(width: int) -> Metric:
    """For rows that are bare coordinates already."""
    return Euclidean(metrics.Euclidean(), Layout.numeric(width), {})


def precomputed_metric(count: int) -> Metric:
    """For rows that are a position and then `count` distances already."""
    return Precomputed(metrics.Precomputed(), Layout.numeric(count), {})
