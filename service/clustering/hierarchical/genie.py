"""Genie: single linkage, but a smallest cluster merges first while the sizes are too unequal."""

from typing import NamedTuple

import numpy as np

from schemas.algorithms import Genie
from service.clustering.hierarchical.hierarchy import clustering_at
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points
from service.numerics.forest import Tree, linkage, root_of
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH, absolute, fill, least_of, load, smaller, total_of, where

_GINI_THRESHOLD = 0.3


class _Tally(NamedTuple):
    sizes: Floats
    counts: Floats
    places: Ints
    """Where each size stands in the other two, or -1."""


def fit(points: Points, options: Genie, k: int, context: Context) -> Clustering:
    merges = points.shared(
        "genie", lambda: _hierarchy(points.spanning_tree(context), points.weights)
    )
    return clustering_at(points, merges, k, options)


@compiled
def _hierarchy(tree: Tree, weights: Floats) -> Floats:
    order = _merge_order(tree, weights.astype(np.int64))
    # Merges come out of the order of their lengths, and a dendrogram's heights must not fall.
    heights = tree.lengths[order]
    for step in range(1, len(heights)):
        heights[step] = max(heights[step], heights[step - 1])
    return linkage(Tree(tree.left[order], tree.right[order], heights), len(weights))


@compiled
def _merge_order(tree: Tree, sizes: Ints) -> Ints:
    """The tree's edges in the order in which Genie uses them."""
    count, total = len(sizes), sizes.sum()
    parents, order = np.arange(count), np.empty(count - 1, np.int64)
    # The sizes that occur and how often; there are at most √(2·total) different ones.
    room = (int(np.sqrt(2 * total)) // WIDTH + 2) * WIDTH
    tally = _Tally(np.zeros(room), np.zeros(room), np.full(total + 1, -1))
    kinds, inequality = 0, 0.0
    for size in sizes:
        kinds = _count(tally, kinds, size, 1)
    for one in range(kinds):
        for other in range(one):
            gap = abs(tally.sizes[one] - tally.sizes[other])
            inequality += tally.counts[one] * tally.counts[other] * gap
    # The unused edges as a linked list, whose head is the last place.
    following, head = np.arange(1, count + 1), count - 1
    following[head] = 0
    # No unused edge up to `passed` touches a cluster of size `smallest`.
    smallest, passed = 0, head
    for step in range(count - 1):
        before = head
        if inequality > _GINI_THRESHOLD * (count - step - 1) * total:
            # Sizes only grow, so the smallest size changes only when no cluster has it.
            least = smallest if tally.places[smallest] >= 0 else _smallest(tally, kinds)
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
        inequality += _change(tally, kinds, a, b)
        for size, sign in ((a, -1), (b, -1), (a + b, 1)):
            kinds = _count(tally, kinds, size, sign)
        parents[other if a >= b else one] = one if a >= b else other
        sizes[one] = sizes[other] = a + b
    return order


@inlined
def _change(tally: _Tally, kinds: int, a: int, b: int) -> float:
    """What merging clusters of these sizes adds to Σ |sizeᵢ − sizeⱼ|. Floats hold it exactly."""
    total = fill(0)
    for run in range((kinds + WIDTH - 1) // WIDTH):
        sizes = load(tally.sizes, run)
        gaps = absolute(sizes - (a + b)) - absolute(sizes - a) - absolute(sizes - b)
        total += load(tally.counts, run) * gaps
    # The tally still holds the two themselves.
    return float(total_of(total)) + abs(a - b) - a - b


@inlined
def _smallest(tally: _Tally, kinds: int) -> int:
    least = fill(np.inf)
    for run in range((kinds + WIDTH - 1) // WIDTH):
        least = smaller(least, where(load(tally.counts, run) > 0, load(tally.sizes, run), np.inf))
    return int(least_of(least))


@inlined
def _count(tally: _Tally, kinds: int, size: int, sign: int) -> int:
    """Add or remove a cluster. Returns the number of different sizes."""
    sizes, counts, places = tally
    if places[size] < 0:
        places[size], sizes[kinds] = kinds, size
        kinds += 1
    place = places[size]
    counts[place] += sign
    if not counts[place]:
        kinds -= 1
        sizes[place], counts[place], counts[kinds] = sizes[kinds], counts[kinds], 0
        places[int(sizes[place])], places[size] = place, -1
    return kinds
