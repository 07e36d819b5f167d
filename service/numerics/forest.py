"""Trees over rows, and the union-find that joins rows along their edges."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.numerics.ordering import settle_ties
from service.simd.jit import compiled, inlined


class Tree(NamedTuple):
    """Edges by rising length, `left` < `right`."""

    left: Ints
    right: Ints
    lengths: Floats


@compiled
def sorted_tree(edges: Floats, by_length: Ints) -> Tree:
    """From a line per edge: its length, lower row and higher row. Equal ones go by their rows."""
    settle_ties(edges, by_length)
    left, right, lengths = np.empty_like(by_length), np.empty_like(by_length), np.empty(len(edges))
    for place, edge in enumerate(by_length):
        lengths[place], left[place], right[place] = edges[edge, 0], edges[edge, 1], edges[edge, 2]
    return Tree(left, right, lengths)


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


@inlined
def root_of(parents: Ints, node: int) -> int:
    """The node's group. Halves the path to it on the way."""
    at = np.uint64(node)
    while np.uint64(parents[at]) != at:
        parents[at] = grandparent = parents[np.uint64(parents[at])]
        at = np.uint64(grandparent)
    return np.int64(at)  # type: ignore[return-value]
