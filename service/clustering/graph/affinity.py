"""The weighted graph over the distinct rows. A spanning tree keeps it in one piece."""

from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from schemas.algorithms import Spectral
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.matrix import to_similarities
from service.geometry.neighbor_graph import NEIGHBORS, WEAKEST_EDGE, undirected
from service.geometry.points import Points
from service.geometry.search.nearest import search_cost
from service.metrics.base import Metric
from service.metrics.laflin import SIGMA_SHARE

Graph = csr_array | Floats
Options = TypeVar("Options", bound=Spectral)

# In a dense graph the tree only stands in for weights that underflow.
_WEAKEST_DENSE_EDGE = 1e-12
# Clear of subnormal numbers, which are slow to multiply.
_LEAST_GAUSSIAN = 1e-87


def cost(options: Spectral, metric: Metric, rows: int) -> Cost:
    """Of the graph, its eigenvectors and their clustering."""
    vectors = min(rows, 1.25 * (options.k or 32) + 12)
    seconds, memory = 2e-6 * rows * vectors + 1e-9 * rows * vectors**2, 64 * rows * vectors
    if options.affinity == "neighbors":
        search = search_cost(metric, rows, rows, NEIGHBORS, search=options.search)
        remedy = "Ask for fewer clusters, or use algorithm=genie"
        return Cost(2 * search.seconds + seconds, search.memory + memory + 4000 * rows, remedy)
    remedy = f"affinity={options.affinity} needs every distance; affinity=neighbors doesn't"
    return Cost(seconds + rows**2 * (metric.pair_seconds + 5e-8), memory + 26 * rows**2, remedy)


def with_sigma(points: Points, options: Options, context: Context) -> Options:
    """The options with the default width filled in, where one is needed."""
    if options.affinity != "gaussian" or options.sigma is not None:
        return options
    return options.model_copy(update={"sigma": SIGMA_SHARE * distance_range(points, context)})


def distance_range(points: Points, context: Context) -> float:
    return points.shared("range", lambda: float(points.matrix(context).max()) or 1.0)


def build_graph(points: Points, options: Spectral, context: Context) -> Graph:
    if options.affinity == "neighbors":
        return points.graph(context).affinity
    distances = points.matrix(context)
    if isinstance(options.sigma, float):
        graph = np.empty_like(distances)
        to_similarities(distances, options.sigma, graph, context, _LEAST_GAUSSIAN)
    else:
        largest = distance_range(points, context)
        if largest > 1:
            context.warn(
                "option_adjusted",
                f"Distances reach {largest:.3g}, where 1 − d is negative, so affinity=similarity "
                f"used 1 − d/{largest:.3g}.",
            )
        graph = np.divide(distances, -max(largest, 1))
        graph += 1
    _join_dense(graph, points, context)
    # A distinct row stands for its copies, which are linked to each other but not to themselves.
    if points.weights.max() > 1:
        graph *= points.weights
        graph *= points.weights[:, None]
    np.fill_diagonal(graph, points.weights * (points.weights - 1))
    return graph


def subgraph(graph: Graph, points: Points, members: Ints, context: Context) -> Graph:
    """The graph among some of the rows, joined up again where leaving out the rest broke it."""
    if len(members) == len(points):
        return graph
    if isinstance(graph, np.ndarray):
        dense = graph[np.ix_(members, members)]
        _join_dense(dense, points.take(members), context)
        return dense
    part = graph[members][:, members]
    if connected_components(part, connection="strong")[0] == 1:
        return part
    tree = points.take(members).spanning_tree(context)
    weights = np.full(len(tree.left), WEAKEST_EDGE)
    return part.maximum(undirected(weights, tree.left, tree.right, len(members)))


def _join_dense(graph: Floats, points: Points, context: Context) -> None:
    # A row that is linked to all the others already holds the graph together.
    if np.count_nonzero(graph < _WEAKEST_DENSE_EDGE, axis=1).all():
        left, right, _ = points.spanning_tree(context)
        graph[left, right] = graph[right, left] = graph[left, right].clip(_WEAKEST_DENSE_EDGE)
