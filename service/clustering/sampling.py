"""Fits on a sample of the distinct rows, and labels the others as a saved model would."""

from dataclasses import replace

import numpy as np

from schemas.algorithms import GMM, AlgorithmOptions, KMeans, KMedoids
from service.clustering import registry
from service.clustering.result import Clustering
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.geometry.search.nearest import search_cost
from service.metrics.base import Metric


def drawn(points: Points, size: int | None, context: Context) -> tuple[Points, Ints]:
    """At most `size` rows and their positions. Everyone gets the same, and shares their graph."""

    def draw() -> tuple[Points, Ints]:
        chosen = points.sample(size or len(points), context.rng())
        return points.take(chosen), chosen

    if size is None or size >= len(points):
        return points, np.arange(len(points))
    return points.shared(("sample", size, context.seed), draw)


def sampled_cost(options: AlgorithmOptions, metric: Metric, rows: int, size: int | None) -> Cost:
    if size is None or size >= rows:
        return registry.cost(options, metric, rows)
    anchors = (options.k or 8) if isinstance(options, GMM | KMeans | KMedoids) else size
    return registry.cost(options, metric, size) + search_cost(metric, rows, anchors, 1)


def fit_sample(
    points: Points, options: AlgorithmOptions, size: int | None, context: Context
) -> Clustering:
    if size is None or size >= len(points):
        return registry.fit(points, options, context)
    sample, chosen = drawn(points, size, context)
    fitted = registry.fit(sample, options, context.stage(0, 0.6))
    labels = fitted.labeller.bind(points.metric)(points.rows, context.stage(0.6, 1))
    medoids = None if fitted.medoids is None else chosen[fitted.medoids]
    whole = replace(fitted, labels=labels, medoids=medoids, objective=None, merges=None)
    return whole.by_falling_size(points.weights)
