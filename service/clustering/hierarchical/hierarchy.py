"""Hierarchies as SciPy linkage matrices, and their cuts into clusters."""

import numpy as np

from schemas.algorithms import AlgorithmOptions
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.geometry.points import Points
from service.numerics.forest import Tree
from service.simd.jit import compiled

TIE = 1e-12
"""Distances that differ by less than this share are equal but for rounding."""


def clustering_at(points: Points, merges: Floats, k: int, options: AlgorithmOptions) -> Clustering:
    """The hierarchy cut into k clusters. A new row joins its nearest fitted row."""
    labels = cut(merges, len(points), k)
    return Clustering(labels, options, Anchors(labels, points.rows), merges=merges)


def empty_tree(count: int) -> Tree:
    """Room for the merges of `count` rows, each named by one row of either side."""
    return Tree(np.empty(count - 1, np.int64), np.empty(count - 1, np.int64), np.empty(count - 1))


def by_rising_length(tree: Tree) -> Tree:
    order = np.argsort(tree.lengths, kind="stable")
    return Tree(tree.left[order], tree.right[order], tree.lengths[order])


@compiled
def cut(merges: Floats, count: int, k: int) -> Ints:
    """Each row's cluster, from 0 to k − 1, once the first `count` − k merges are made."""
    labels, found = np.full(2 * count - k, -1), 0
    for node in range(len(labels) - 1, -1, -1):
        if labels[node] < 0:
            labels[node] = found
            found += 1
        if node >= count:
            for side in range(2):
                labels[int(merges[node - count, side])] = labels[node]
    return labels[:count].copy()
