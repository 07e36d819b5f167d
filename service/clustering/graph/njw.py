"""Ng, Jordan and Weiss: k-means on the rows of the leading eigenvectors, at unit length."""

import numpy as np

from schemas.algorithms import NJW, KMeans
from service.clustering.graph.affinity import Graph, build_graph, with_sigma
from service.clustering.graph.spectrum import lowest_eigenpairs
from service.clustering.graph.subspace import Spectrum
from service.clustering.kmeans import lloyd
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core import strategy
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points, euclidean_points


def fit(points: Points, options: NJW, k: int, context: Context) -> Clustering:
    options = with_sigma(points, options, context.stage(0, 0.1))
    spectrum = spectrum_of(points, options, k, context.stage(0.1, 0.8))
    labels = group_rows(spectrum.vectors, points.weights, context.stage(0.8, 1))
    return Clustering(labels, options, Anchors(labels, points.rows), spectrum.converged)


def spectrum_of(points: Points, options: NJW, count: int, context: Context) -> Spectrum:
    """Kept per `count`: part of a longer spectrum would differ in its last digits."""
    graph = build_graph(points, options, context.stage(0, 0.6))
    key = "spectrum", options.affinity, options.sigma, count
    return points.shared(key, lambda: _solve(points, graph, count, context.stage(0.6, 1)))


def _solve(points: Points, graph: Graph, count: int, context: Context) -> Spectrum:
    if isinstance(graph, np.ndarray) or not strategy.reorders_graph(len(points)):
        return lowest_eigenpairs(graph, count, context)
    # In the index's order, a row's neighbours are near it in memory.
    order = points.index.order
    spectrum = lowest_eigenpairs(graph[order][:, order], count, context)
    return spectrum._replace(vectors=spectrum.vectors[np.argsort(order)])


def group_rows(vectors: Floats, weights: Floats, context: Context, restarts: int = 10) -> Ints:
    """As many clusters as there are vectors."""
    embedded = euclidean_points(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), weights)
    return lloyd.fit(embedded, KMeans(restarts=restarts), vectors.shape[1], context).labels
