"""HDBSCAN: the most stable clusters in the spanning tree of mutual reachability.

Equally long edges are removed together, as in the paper, so their order decides nothing.
"""

import numpy as np

from schemas.algorithms import HDBSCAN
from service.clustering import default_estimates
from service.clustering.density.crowding import (
    core_distances,
    rows_holding,
    tree_cost,
    warn_if_all_noise,
)
from service.clustering.density.resolution import resolution
from service.clustering.hierarchical.hierarchy import TIE
from service.clustering.labellers import NOISE, Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.metrics.base import Metric
from service.numerics.forest import linkage
from service.simd.jit import compiled

_LARGEST_DEFAULT = 25


def cost(options: HDBSCAN, metric: Metric, rows: int) -> Cost:
    size = options.min_cluster_size or round(_default_size(rows))
    return tree_cost(metric, rows, size, options.search) + default_estimates.cost(metric, rows)


def fit(points: Points, options: HDBSCAN, context: Context) -> Clustering:
    count = len(points)
    size = options.min_cluster_size or rows_holding(
        points,
        min(
            _default_size(count),
            default_estimates.find_groups(points, context).smallest_size(points),
        ),
    )
    least = options.min_radius
    if least is None:
        least = 0.0 if options.min_cluster_size else resolution(points, size, context.unmetered())
    labels, reach, merges = np.full(count, NOISE), np.zeros(count), None
    # A table of one row is a cluster too, although the option can't go below 2.
    if size <= max(points.weights.sum(), 2):
        min_samples = min(size, int(points.weights.sum()))
        cores, _ = core_distances(points, min_samples, context.stage(0, 0.5))
        cores = np.maximum(cores, least)
        merges = linkage(points.spanning_tree(context.stage(0.5, 1), cores), count)
        labels, reach = _select(merges, cores, points.weights, min_samples)
    warn_if_all_noise(labels, "Use a smaller `min_cluster_size`", context)
    used = options.model_copy(update={"min_cluster_size": size, "min_radius": least})
    return Clustering(labels, used, Anchors(labels, points.rows, reach), merges=merges)


def _default_size(rows: int) -> float:
    return float(min(np.sqrt(rows), _LARGEST_DEFAULT))


@compiled
def _select(merges: Floats, cores: Floats, weights: Floats, size: int) -> tuple[Ints, Floats]:
    """Each row's cluster, and the distance at which that cluster parts from the others."""
    count, root = len(cores), 2 * len(cores) - 2
    heights, masses, parents = np.empty(root + 1), np.zeros(root + 1), np.full(root + 1, root)
    for node in range(root + 1):
        heights[node] = cores[node] if node < count else merges[node - count, 2]
        masses[node] = weights[node] if node < count else 0
        for side in range(0 if node < count else 2):
            child = int(merges[node - count, side])
            parents[child] = node
            masses[node] += masses[child]
    # Nodes as high as their parent are part of one split, which goes by its top node.
    splits, large_parts = np.arange(root + 1), np.zeros(root + 1, np.int64)
    for node in range(root - 1, -1, -1):
        split = splits[parents[node]]
        if heights[node] >= heights[split] * (1 - TIE):
            splits[node] = split
        elif masses[node] >= size:
            large_parts[split] += 1
    # A cluster goes by the node where it begins. Its stability adds up, at each split along it,
    # the rows still in it times the rise in density (1 / height) since the split before.
    clusters, stability = np.full(root + 1, root), np.zeros(root + 1)
    for node in range(root - 1, -1, -1):
        split = splits[parents[node]]
        clusters[node] = clusters[split]
        if splits[node] == node and masses[node] >= size:
            clusters[node] = node if large_parts[split] > 1 else clusters[split]
            stability[clusters[node]] += masses[node] * (1 / heights[node] - 1 / heights[split])
    below, chosen = np.zeros(root + 1), np.full(root + 1, NOISE)
    for node in range(root):
        if clusters[node] == node:
            chosen[node] = node if stability[node] >= below[node] * (1 - TIE) else NOISE
            below[clusters[parents[node]]] += max(stability[node], below[node])
    # The whole table is a cluster only when it never splits.
    chosen[root] = NOISE if below[root] > 0 else root
    for node in range(root - 1, -1, -1):
        if chosen[parents[node]] != NOISE:
            chosen[node] = chosen[parents[node]]
    reach = np.zeros(count)
    for row in range(count):
        reach[row] = 0 if chosen[row] == NOISE else heights[parents[chosen[row]]]
    return chosen[:count].copy(), reach
