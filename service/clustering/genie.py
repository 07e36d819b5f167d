"""Genie: single linkage, but a smallest cluster merges first while the sizes are too unequal."""

import numpy as np

from schemas.algorithms import Genie
from service.arrays import Floats, Ints
from service.clustering.hierarchy import clustering_at, linkage
from service.clustering.result import Clustering
from service.compiled.forest import root_of
from service.compiled.jit import compiled, inlined
from service.context import Context
from service.pairwise.points import Points
from service.pairwise.spanning_tree import Tree

_GINI_THRESHOLD = 0.3


def fit(points: Points, options: Genie, k: int, context: Context) -> Clustering:
    merges = points.shared("genie", lambda: _hierarchy(points, context))
    return clustering_at(points, merges, k, options)


def _hierarchy(points: Points, context: Context) -> Floats:
    tree = points.spanning_tree(context)
    order = _merge_order(tree, points.weights.astype(np.int64))
    # Merges come out of the order of their lengths, and a dendrogram's heights must not fall.
    heights = np.maximum.accumulate(tree.lengths[order])
    return linkage(Tree(tree.left[order], tree.right[order], heights), len(points))


@compiled
def _merge_order(tree: Tree, sizes: Ints) -> Ints:
    """The tree's edges in the order in which Genie uses them."""
    count, total = len(sizes), sizes.sum()
    parents, order = np.arange(count), np.empty(count - 1, np.int64)
    # The sizes that occur and how often; there are at most √(2·total) different ones.
    tally, kinds, inequality = np.zeros((2, count + 1), np.int64), 0, 0
    for size in sizes:
        kinds, change = _count(tally, kinds, size, 1)
        inequality += change
    # The unused edges as a linked list, whose head is the last place.
    following, head = np.arange(1, count + 1), count - 1
    following[head] = 0
    # No unused edge up to `passed` touches a cluster of size `smallest`.
    smallest, passed = 0, head
    for step in range(count - 1):
        before = head
        if inequality > _GINI_THRESHOLD * (count - step - 1) * total:
            least = tally[0, :kinds].min()
            before = passed if least == smallest else head
            while (
                sizes[root_of(parents, tree.left[following[before]])] != least
                and sizes[root_of(parents, tree.right[following[before]])] != least
            ):
                before = following[before]
            smallest, passed = least, before
        edge = order[step] = following[before]
        following[before] = following[edge]
        passed = head if passed == edge else passed
        one, other = root_of(parents, tree.left[edge]), root_of(parents, tree.right[edge])
        a, b = sizes[one], sizes[other]
        for size, sign in ((a, -1), (b, -1), (a + b, 1)):
            kinds, change = _count(tally, kinds, size, sign)
            inequality += change
        parents[other if a >= b else one] = one if a >= b else other
        sizes[one] = sizes[other] = a + b
    return order


@inlined
def _count(tally: Ints, kinds: int, size: int, sign: int) -> tuple[int, int]:
    """Add or remove a cluster. Returns the number of sizes, and the change in Σ |sizeᵢ − sizeⱼ|."""
    change, place = 0, kinds
    for kind in range(kinds):
        change += tally[1, kind] * abs(tally[0, kind] - size)
        place = kind if tally[0, kind] == size else place
    if place == kinds:
        tally[0, place], tally[1, place] = size, 0
        kinds += 1
    tally[1, place] += sign
    if not tally[1, place]:
        kinds -= 1
        tally[0, place], tally[1, place] = tally[0, kinds], tally[1, kinds]
    return kinds, sign * change
