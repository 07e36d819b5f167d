"""The k-nearest-neighbour (kNN) graph of a table, with a spanning tree that keeps it connected.

It is made from neighbour lists and a tree, and doesn't depend on how those were found.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from service.core.arrays import Floats, Ints
from service.geometry.search.nearest import Neighbors
from service.numerics.forest import Tree

NEIGHBORS = 10
WEAKEST_EDGE = 1e-4
# A row's local scale is its distance to this neighbour, out of `NEIGHBORS`.
_SCALE_NEIGHBOR = 7


@dataclass(frozen=True, eq=False)
class NeighborGraph:
    neighbors: Neighbors
    tree: Tree

    def __len__(self) -> int:
        return len(self.neighbors.indices)

    def edges(self) -> tuple[Ints, Ints, Floats]:
        """Sources, targets and lengths: each row to its neighbours, then the tree's other edges."""
        (indices, distances), tree = self.neighbors, self.tree
        extra = (indices[tree.left] != tree.right[:, None]).all(axis=1)
        return (
            np.concatenate([np.repeat(np.arange(len(self)), indices.shape[1]), tree.left[extra]]),
            np.concatenate([indices.ravel(), tree.right[extra]]),
            np.concatenate([distances.ravel(), tree.lengths[extra]]),
        )

    @cached_property
    def affinity(self) -> csr_array:
        """Symmetric edge weights exp(−d²/σᵢσⱼ), where σ is each row's local scale."""
        if len(self) == 1:
            return csr_array((1, 1))
        distances = self.neighbors.distances
        roots = np.sqrt(distances[:, -(-distances.shape[1] * _SCALE_NEIGHBOR // NEIGHBORS) - 1])
        sources, targets, lengths = self.edges()
        with np.errstate(all="ignore"):
            relative = np.where(lengths > 0, lengths / (roots[sources] * roots[targets]), 0)
            weights = np.maximum(np.exp(-(relative**2)), WEAKEST_EDGE)
        return undirected(weights, sources, targets, len(self))


def neighbors_per_row(rows: int) -> int:
    """Fewer in a tiny table, where ten neighbours would reach into every other cluster."""
    return min(NEIGHBORS, max(2, rows // 4))


def undirected(weights: Floats, sources: Ints, targets: Ints, count: int) -> csr_array:
    """An edge given in both directions keeps its larger weight."""
    ends = sources.astype(np.int32), targets.astype(np.int32)
    directed = csr_array((weights, ends), shape=(count, count))
    return directed.maximum(directed.T)
