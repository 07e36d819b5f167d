"""Leiden's communities of the neighbour graph, at a resolution or for a given k."""

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components

from schemas.algorithms import Leiden
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Ints, Words
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.neighbor_graph import NEIGHBORS, NeighborGraph, neighbors_per_row
from service.geometry.points import Points
from service.geometry.search.nearest import search_cost
from service.geometry.spanning_tree import linked_tree
from service.metrics.base import Metric
from service.numerics.forest import Tree

# A second iteration mends a few rows, and takes as long as the first.
_MOST_ROWS_TWICE = 30_000
# The search for a resolution ends with at most this many times k communities, or after these
# tries. Merging many more than that gives worse clusters than a lower resolution does.
_SPARE, _TRIES = 1.1, 6
# With more of the edge weight between them, clusters may be slices of one group.
_CUT_BETWEEN_GROUPS = 0.2
_NO_TREE = Tree(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def cost(options: Leiden, metric: Metric, rows: int) -> Cost:
    search = search_cost(metric, rows, rows, NEIGHBORS, search=options.search)
    runs = _TRIES / 2 if options.k else 1
    return search + Cost(1e-5 * rows * runs, 1200 * rows)


def fit(points: Points, options: Leiden, context: Context) -> Clustering:
    graph, rest = graph_of(points, context.stage(0, 0.7)), context.unmetered()
    if options.k is None:
        options = options.model_copy(update={"resolution": options.resolution or 1.0})
        labels = communities(points, options.resolution or 1.0, rest)
    else:
        # A high resolution splits large groups before it parts small ones. Going higher still
        # parts those too, and the merges then mend the large ones first.
        plain = communities(points, 1.0, rest)
        lacking = max(0, options.k - int(plain.max()) - 1)
        labels = _at_least(points, min(options.k + lacking // 2, len(points)), rest)
        labels = _merged(graph, labels, options.k)
        if not lacking and _has_giant(labels, options.k):
            even = _merged(graph, plain, options.k, evenly=True)
            labels = even if _cut(graph, even) <= _CUT_BETWEEN_GROUPS else labels
        labels = _linked(points, labels, options.k, rest)
    return Clustering(labels, options, Anchors(labels, points.rows))


def graph_of(points: Points, context: Context) -> csr_array:
    """The neighbour graph's weights. Communities need no spanning tree."""

    def build() -> csr_array:
        neighbors = points.neighbors(neighbors_per_row(len(points)), context)
        # On a large table the index takes more memory than the graph.
        points.index.release()
        return NeighborGraph(neighbors, _NO_TREE).affinity

    return points.shared("unlinked graph", build)


def communities(points: Points, resolution: float, context: Context) -> Ints:
    """Numbered from 0, without gaps."""

    def find() -> Ints:
        from graspologic_native import leiden_csr  # Most requests never need it.

        graph, count = graph_of(points, context), len(points)
        context.checkpoint()
        ends = graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)
        iterations = 2 if count <= _MOST_ROWS_TWICE else 1
        settings = {"resolution": resolution, "iterations": iterations, "seed": context.seed}
        found = leiden_csr(*ends, graph.data, count, **settings)[1]
        labels = np.fromiter(map(found.__getitem__, range(count)), np.int64, count)
        return np.unique(labels, return_inverse=True)[1]

    if len(points) == 1:
        return np.zeros(1, np.int64)
    return points.shared(("communities", resolution, context.seed), find)


def _at_least(points: Points, k: int, context: Context) -> Ints:
    """The fewest communities, but at least k, that a short search over resolutions finds."""
    pieces = connected_components(graph_of(points, context), connection="strong")[0]
    best, enough = np.arange(len(points)), max(_SPARE * k, pieces)
    resolution, low, high, tries = 1.0, 0.0, np.inf, 0
    while best.max() + 1 > enough and (tries < _TRIES or high == np.inf):
        labels = communities(points, resolution, context)
        count, tries = labels.max() + 1, tries + 1
        if count < k:
            low = resolution
        else:
            high, best = resolution, min(best, labels, key=np.max)
        # Communities grow in number about as the square root of the resolution.
        step = np.clip((k / count) ** 2, *((1.3, 16) if count < k else (1 / 16, 1 / 1.3)))
        resolution = (low * high) ** 0.5 if low and high < np.inf else resolution * step
    return best


def _has_giant(labels: Ints, k: int) -> bool:
    """A low resolution joins all the broad topics before it joins the tight little ones."""
    return bool(np.bincount(labels).max() / len(labels) > max(1 / 2, 3 / k))


def _cut(graph: csr_array, labels: Ints) -> float:
    return float(1 - summed(graph, labels).trace() / graph.sum())


def _merged(graph: csr_array, labels: Ints, k: int, evenly: bool = False) -> Ints:
    """Joins communities until k are left or no edge is.

    The first to join another is the one that gives it the largest share of its edges' weight.
    `evenly` divides that share by the weights of both, so that small communities go first.
    """
    between, numbers = summed(graph, labels), np.arange(labels.max() + 1)
    while (spare := between.shape[0] - k) > 0 and (pairs := triu(between, 1, "coo")).nnz:
        volumes = between.sum(axis=1)
        shares = pairs.data / np.minimum(volumes[pairs.row], volumes[pairs.col])
        if evenly:
            shares /= volumes[pairs.row] * volumes[pairs.col]
        # A few at a time, as each merge changes the shares.
        first = np.argsort(-shares, kind="stable")[: 1 + spare // 8]
        joined = _joined(len(volumes), pairs.row[first], pairs.col[first])
        between, numbers = summed(between, joined), joined[numbers]
    return numbers[labels]


def _linked(points: Points, labels: Ints, k: int, context: Context) -> Ints:
    """Where the graph has more than k pieces, the nearest pieces join."""
    if (count := int(labels.max()) + 1) == k:
        return labels
    neighbors = points.neighbors(neighbors_per_row(len(points)), context)
    tree = linked_tree(points.index, neighbors, context)
    left, right = labels[tree.left], labels[tree.right]
    shortest = np.flatnonzero(left != right)[: count - k]
    return _joined(count, left[shortest], right[shortest])[labels]


def summed(graph: csr_array, labels: Ints) -> csr_array:
    """The graph whose nodes are the communities."""
    members = csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    return csr_array(members.T @ (graph @ members))


def _joined(count: int, left: Ints | Words, right: Ints | Words) -> Ints:
    links = csr_array((np.ones(len(left)), (left, right)), (count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)
