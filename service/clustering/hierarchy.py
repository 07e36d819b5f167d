"""Hierarchies as SciPy linkage matrices: made from edges between rows, and cut into clusters."""

import numpy as np

from schemas.algorithms import AlgorithmOptions
from service.arrays import Floats, Ints
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.compiled.forest import root_of
from service.compiled.jit import compiled
from service.pairwise.points import Points
from service.pairwise.spanning_tree import Tree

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
def linkage(tree: Tree, count: int) -> Floats:
    """Join `count` rows along the edges, in their order. Sizes count distinct rows."""
    merges, parents = np.empty((len(tree.left), 4)), np.arange(count + len(tree.left))
    sizes = np.ones(len(parents))
    for edge in range(len(merges)):
        one, other = root_of(parents, tree.left[edge]), root_of(parents, tree.right[edge])
        low, high = min(one, other), max(one, other)
        parents[low] = parents[high] = count + edge
        sizes[count + edge] = sizes[low] + sizes[high]
        merges[edge, 0], merges[edge, 1] = low, high
        merges[edge, 2], merges[edge, 3] = tree.lengths[edge], sizes[count + edge]
    return merges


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
