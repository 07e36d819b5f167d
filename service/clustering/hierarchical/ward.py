"""Ward's linkage by the nearest-neighbour chain over centroids, in memory linear in the rows.

Merging clusters of sizes a and b adds d² / (1/a + 1/b) to the sum of squares, d being the distance
between their centroids. The centroids stay packed at the front of their panels.
"""

from typing import NamedTuple

import numpy as np

from service.clustering.hierarchical.hierarchy import TIE, by_rising_length, empty_tree
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.blocks import blocks
from service.numerics.forest import Tree
from service.simd.jit import compiled, inlined
from service.simd.kernel import pack
from service.simd.lanes import WIDTH, bits, least_of, load, lowest_bit, pointer, where
from service.simd.norms import sum_of_squares

# In the first column, this puts a centroid out of every other's reach.
_AWAY = 1e150
# Rows are scaled up or down to this power of two, about 1e140. That changes no digit, keeps them
# clear of `_AWAY`, and leaves the most room for the squares of small distances.
_EXPONENT = 465


class _State(NamedTuple):
    centroids: Floats
    inverse_sizes: Floats
    names: Ints
    """Per place in the panels, a row of the cluster there."""
    chain: Ints
    links: Floats
    """The cost of merging each cluster of the chain with the one before."""
    depth: Ints


def cost(rows: int, columns: int) -> Cost:
    return Cost(rows**2 * (5e-10 + 2e-10 * columns), 8 * rows * (3 * columns + 16))


def merge_all(rows: Floats, weights: Floats, context: Context) -> Tree:
    """The lengths are SciPy's: the root of twice the rise in the sum of squares."""
    (count, columns), tree = rows.shape, empty_tree(len(rows))
    # Relative to a middle row, a large offset costs the centroids no digits. Halving
    # first keeps the differences finite.
    halves = rows / 2 - rows[count // 2] / 2
    shift = _EXPONENT - np.frexp(np.abs(halves).max())[1]
    centroids = pack(np.ldexp(halves, shift, out=halves), columns)
    centroids[-1, 0, (count - 1) % WIDTH + 1 :] = _AWAY
    inverse_sizes = np.ones(len(centroids) * WIDTH)
    inverse_sizes[:count] = 1 / weights
    chain, links = np.zeros(count, np.int64), np.full(count, np.inf)
    state = _State(centroids, inverse_sizes, np.arange(count), chain, links, np.ones(1, np.int64))
    for start, stop in blocks(count - 1, cost(count, columns).seconds / count):
        context.checkpoint(1 - (1 - start / count) ** 2)
        _merge(state, tree, start, stop)
    return by_rising_length(tree._replace(lengths=np.ldexp(tree.lengths, 1 - shift)))


@compiled
def _merge(state: _State, tree: Tree, start: int, stop: int) -> None:
    centroids, inverse_sizes, names, chain, links, _ = state
    x, depth = np.empty(centroids.shape[1]), state.depth[0]
    for done in range(start, stop):
        last = len(names) - done - 1
        while True:
            other, rise = _nearest(state, chain[depth - 1], last, links[depth - 1], x)
            for place in range(depth):
                # Rounding could otherwise close a cycle in the chain.
                other = -1 if chain[place] == other else other
            if other < 0:
                break
            chain[depth], links[depth] = other, rise
            depth += 1
        left = min(chain[depth - 1], chain[depth - 2])
        right = max(chain[depth - 1], chain[depth - 2])
        tree.left[done], tree.right[done] = names[left], names[right]
        tree.lengths[done] = np.sqrt(2 * links[depth - 1])
        share = inverse_sizes[left] / (inverse_sizes[left] + inverse_sizes[right])
        for column in range(len(x)):
            own = centroids[left // WIDTH, column, left % WIDTH]
            gap = centroids[right // WIDTH, column, right % WIDTH] - own
            centroids[left // WIDTH, column, left % WIDTH] = own + share * gap
            moved = centroids[last // WIDTH, column, last % WIDTH]
            centroids[right // WIDTH, column, right % WIDTH] = moved
        centroids[last // WIDTH, 0, last % WIDTH] = _AWAY
        inverse_sizes[left] = share * inverse_sizes[right]
        inverse_sizes[right], names[right] = inverse_sizes[last], names[last]
        # An empty chain starts again from place 0, which is always in use.
        depth = max(depth - 2, 1)
        for place in range(depth):
            chain[place] = right if chain[place] == last else chain[place]
    state.depth[0] = depth


@inlined
def _nearest(state: _State, place: int, last: int, best: float, x: Floats) -> tuple[int, float]:
    """The cluster that is cheapest to merge with, or -1 if none costs less than `best`."""
    centroids, m, found = state.centroids, len(x), -1
    for column in range(m):
        x[column] = centroids[place // WIDTH, column, place % WIDTH]
    centroids[place // WIDTH, 0, place % WIDTH] = _AWAY
    own = state.inverse_sizes[place]
    for panel in range(last // WIDTH + 1):
        squares = sum_of_squares(pointer(x, 0), pointer(centroids, panel * m * WIDTH), m)
        divisors = load(state.inverse_sizes, panel) + own
        if least_of(squares - divisors * (best * (1 - TIE))) < 0:
            rises = where(squares < _AWAY * _AWAY / 2, squares / divisors, np.inf)
            if least_of(rises) < best:
                best = least_of(rises)
                found = panel * WIDTH + lowest_bit(bits(rises <= best * (1 + TIE)))
    centroids[place // WIDTH, 0, place % WIDTH] = x[0]
    return found, best
