"""Joins each algorithm's options to its code."""

from dataclasses import replace
from typing import assert_never

from schemas import algorithms
from schemas.algorithms import AlgorithmOptions
from service.clustering import affinity_propagation, kmedoids
from service.clustering.density import crowding, dbscan, hdbscan, mean_shift
from service.clustering.graph import affinity, leiden, ncut, njw
from service.clustering.hierarchical import agglomerative, birch, genie
from service.clustering.kmeans import lloyd
from service.clustering.mixture import gmm
from service.clustering.result import Clustering
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.geometry.neighbor_graph import NEIGHBORS
from service.geometry.points import Points
from service.geometry.search.nearest import search_by_cost
from service.metrics.base import Metric


def check_k(k: int | None, points: Points) -> None:
    if k is not None and k > len(points):
        count = len(points)
        there = "is 1 distinct row" if count == 1 else f"are {count:,} distinct rows"
        raise UnusableError(f"k={k} is too many clusters: there {there}. Use k={count} or less.")


def cost(options: AlgorithmOptions, metric: Metric, rows: int) -> Cost:
    """Of fitting `rows` distinct rows."""
    match options := _with_search(options, metric, rows):
        case algorithms.KMeans():
            return lloyd.cost(options, metric, rows)
        case algorithms.NJW() | algorithms.NCut():
            return affinity.cost(options, metric, rows)
        case algorithms.Leiden():
            return leiden.cost(options, metric, rows)
        case algorithms.KMedoids():
            return kmedoids.cost(options, metric, rows)
        case algorithms.Agglomerative():
            return agglomerative.cost(options, metric, rows)
        case algorithms.Genie():
            return crowding.tree_cost(metric, rows)
        case algorithms.DBSCAN():
            return dbscan.cost(options, metric, rows)
        case algorithms.HDBSCAN():
            return hdbscan.cost(options, metric, rows)
        case algorithms.AffinityPropagation():
            return affinity_propagation.cost(options, metric, rows)
        case algorithms.MeanShift():
            return mean_shift.cost(options, metric, rows)
        case algorithms.Birch():
            return birch.cost(options, metric, rows)
        case algorithms.GMM():
            return gmm.cost(options, metric, rows)
        case _:
            assert_never(options)


def fit(points: Points, options: AlgorithmOptions, context: Context) -> Clustering:
    """Fit with `k` already settled or a threshold given; number the clusters by falling size."""
    if isinstance(options, algorithms.Counted):
        check_k(options.k, points)
    options = _with_search(options, points.metric, len(points))
    points = searched(points, options)
    clustering = _fit(points, options, context).by_falling_size(points.weights)
    return replace(clustering, recall=points.index.recall) if points.approximate else clustering


def searched(points: Points, options: AlgorithmOptions) -> Points:
    """The points whose neighbours a fit with these options uses."""
    options = _with_search(options, points.metric, len(points))
    approximate = isinstance(options, algorithms.OnGraph) and options.search == "approximate"
    return points.approximated() if approximate else points


def _with_search(options: AlgorithmOptions, metric: Metric, rows: int) -> AlgorithmOptions:
    if not isinstance(options, algorithms.OnGraph) or options.search:
        return options
    by_cost = isinstance(options, algorithms.Leiden) or (
        isinstance(options, algorithms.Spectral) and options.affinity == "neighbors"
    )
    search = search_by_cost(metric, rows, NEIGHBORS) if by_cost else "exact"
    return options.model_copy(update={"search": search})


def _fit(points: Points, options: AlgorithmOptions, context: Context) -> Clustering:
    match options:
        case algorithms.KMeans():
            return lloyd.fit(points, options, _settled(options), context)
        case algorithms.NJW():
            return njw.fit(points, options, _settled(options), context)
        case algorithms.NCut():
            return ncut.fit(points, options, _settled(options), context)
        case algorithms.Leiden():
            return leiden.fit(points, options, context)
        case algorithms.KMedoids():
            return kmedoids.fit(points, options, _settled(options), context)
        case algorithms.Agglomerative():
            return agglomerative.fit(points, options, context)
        case algorithms.Genie():
            return genie.fit(points, options, _settled(options), context)
        case algorithms.DBSCAN():
            return dbscan.fit(points, options, context)
        case algorithms.HDBSCAN():
            return hdbscan.fit(points, options, context)
        case algorithms.AffinityPropagation():
            return affinity_propagation.fit(points, options, context)
        case algorithms.MeanShift():
            return mean_shift.fit(points, options, context)
        case algorithms.Birch():
            return birch.fit(points, options, context)
        case algorithms.GMM():
            return gmm.fit(points, options, _settled(options), context)
        case _:
            assert_never(options)


def _settled(options: algorithms.Counted) -> int:
    assert options.k is not None, "k is chosen before fitting"
    return options.k
