"""Agglomerative clustering: picks the method for the linkage, and cuts its hierarchy."""

from schemas.algorithms import Agglomerative
from service.clustering.density.crowding import tree_cost
from service.clustering.hierarchical import nn_chain, ward
from service.clustering.hierarchical.hierarchy import TIE, clustering_at
from service.clustering.result import Clustering
from service.core import strategy
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.metrics.base import Metric
from service.numerics.forest import linkage


def cost(options: Agglomerative, metric: Metric, rows: int) -> Cost:
    match _linkage(options, metric):
        case "single":
            return tree_cost(metric, rows)
        case "ward" if not strategy.stores_distances(metric.pair_seconds, rows):
            return ward.cost(rows, len(metric.layout.names))
        case _:
            return nn_chain.cost(metric, rows)


def fit(points: Points, options: Agglomerative, context: Context) -> Clustering:
    rule = _linkage(options, points.metric)
    merges = points.shared(("linkage", rule), lambda: _hierarchy(points, rule, context))
    k = options.k
    if k is None:
        assert options.threshold is not None, "k is settled before fitting"
        k = 1 + int((merges[:, 2] > options.threshold * (1 + TIE)).sum())
    resolved = options if options.linkage else options.model_copy(update={"linkage": rule})
    return clustering_at(points, merges, k, resolved)


def _linkage(options: Agglomerative, metric: Metric) -> str:
    return options.linkage or ("ward" if metric.laws.euclidean_space else "average")


def _hierarchy(points: Points, rule: str, context: Context) -> Floats:
    if rule == "single":
        tree = points.spanning_tree(context)
    elif rule == "ward" and not strategy.stores_distances(points.metric.pair_seconds, len(points)):
        tree = ward.merge_all(points.rows.whole(), points.weights, context)
    else:
        tree = nn_chain.merge_all(points.euclidean() if rule == "ward" else points, rule, context)
    if rule == "ward":
        tree = tree._replace(lengths=tree.lengths * points.metric.unit)
    return linkage(tree, len(points))
