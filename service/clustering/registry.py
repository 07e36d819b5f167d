"""Joins each algorithm's options to its code."""

from schemas import algorithms
from schemas.algorithms import AlgorithmOptions
from service.clustering import kmeans
from service.clustering.result import Clustering
from service.clustering.spectral import affinity, ncut, njw
from service.context import Context
from service.cost import Cost
from service.errors import UnusableError
from service.metrics.base import Metric
from service.pairwise.points import Points


def check_k(k: int | None, points: Points) -> None:
    if k is not None and k > len(points):
        count = len(points)
        there = "is 1 distinct row" if count == 1 else f"are {count:,} distinct rows"
        raise UnusableError(f"k={k} is too many clusters: there {there}. Use k={count} or less.")


def cost(options: AlgorithmOptions, metric: Metric, rows: int) -> Cost:
    """Of fitting `rows` distinct rows."""
    match options:
        case algorithms.KMeans():
            return kmeans.cost(options, metric, rows)
        case algorithms.NJW() | algorithms.NCut():
            return affinity.cost(options, metric, rows)
    raise UnusableError(f"algorithm={options.algorithm} is not available.")


def fit(points: Points, options: AlgorithmOptions, context: Context) -> Clustering:
    """Fit with `k` already settled, and number the clusters by falling size."""
    match options:
        case algorithms.KMeans(k=int(k)):
            check_k(k, points)
            return kmeans.fit(points, options, k, context).by_falling_size(points.weights)
        case algorithms.NJW(k=int(k)):
            check_k(k, points)
            return njw.fit(points, options, k, context).by_falling_size(points.weights)
        case algorithms.NCut(k=int(k)):
            check_k(k, points)
            return ncut.fit(points, options, k, context).by_falling_size(points.weights)
    raise UnusableError(f"algorithm={options.algorithm} is not available.")
