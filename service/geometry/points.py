"""A table's distinct rows under a metric: what every clustering algorithm is given.

The rows are in canonical order and weighted by how often they occur. So row order decides
nothing, and identical rows share a label, with no effort from any algorithm.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from service.core import strategy
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.geometry.matrix import square_matrix
from service.geometry.neighbor_graph import NeighborGraph, neighbors_per_row
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import Neighbors, nearest
from service.geometry.spanning_tree import spanning_tree
from service.metrics.base import Metric
from service.metrics.registry import euclidean_metric, precomputed_metric
from service.numerics.forest import Tree

Structure = TypeVar("Structure")


@dataclass(frozen=True, eq=False)
class Points:
    metric: Metric
    rows: Rows
    weights: Floats
    approximate: bool = False
    """Whether neighbours, and the tree and graph that follow from them, may be approximate."""
    _structures: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the shared structures, which another worker may not need."""
        return Points, (self.metric, self.rows, self.weights, self.approximate)

    def take(self, chosen: Ints | Flags) -> "Points":
        """Some of the rows. Keep `chosen` rising, to keep the canonical order."""
        return Points(self.metric, self.rows.take(chosen), self.weights[chosen], self.approximate)

    def sample(self, size: int, rng: np.random.Generator) -> Ints:
        """The positions of at most `size` rows, rising."""
        if size >= len(self):
            return np.arange(len(self))
        return np.sort(rng.choice(len(self), size, replace=False))

    def shared(self, key: Hashable, build: Callable[[], Structure]) -> Structure:
        """Build a costly structure once, however many algorithms ask. Don't modify it."""
        if key not in self._structures:
            self._structures[key] = build()
        return cast(Structure, self._structures[key])

    @property
    def is_euclidean(self) -> bool:
        return self.metric.laws.center == "mean" and self.metric.laws.euclidean_space

    def euclidean(self) -> "Points":
        """The same rows under Euclidean distance, for a metric that has a Euclidean space."""
        if self.is_euclidean:
            return self
        return self.shared(
            "euclidean", lambda: Points(euclidean_metric(self.rows.width), self.rows, self.weights)
        )

    def approximated(self) -> "Points":
        """The same rows with structures of their own, which an approximate search builds."""
        return self.shared(
            "approximate", lambda: Points(self.metric, self.rows, self.weights, True)
        )

    @property
    def index(self) -> Index:
        return self.shared(
            "index", lambda: Index(self.metric, self.rows, approximate=self.approximate)
        )

    @property
    def panels(self) -> Floats:
        return self.shared("panels", lambda: self.metric.pack(self.rows.whole()))

    def matrix(self, context: Context) -> Floats:
        return self.shared("matrix", lambda: square_matrix(self.metric, self.rows, context))

    def neighbors(self, k: int, context: Context) -> Neighbors:
        """Each row's k nearest other rows, or all the others when there are fewer."""
        k = min(k, len(self) - 1)
        known: Neighbors | None = self._structures.get("neighbors")
        if known is None or known.indices.shape[1] < k:
            known = nearest(self.index, self.rows, k, context, own=True)
            self._structures["neighbors"] = known
        indices, distances = known.indices[:, :k], known.distances[:, :k]
        return Neighbors(np.ascontiguousarray(indices), np.ascontiguousarray(distances))

    def spanning_tree(self, context: Context, floors: Floats | None = None) -> Tree:
        """See `spanning_tree`; `floors` are finite. Only the plain tree is kept."""

        def build() -> Tree:
            self.neighbors(strategy.spanning_tree_neighbors(self.rows.width), context.stage(0, 0.5))
            longest = self._structures["neighbors"]
            tree = spanning_tree(self.index, longest, context.stage(0.5, 1), floors)
            if len(tree.left) < len(self) - 1:
                raise UnusableError("Some distances overflow. Use scale=standard, or other units.")
            return tree

        return self.shared("tree", build) if floors is None else build()

    def graph(self, context: Context) -> NeighborGraph:
        def build() -> NeighborGraph:
            neighbors = self.neighbors(neighbors_per_row(len(self)), context.stage(0, 0.6))
            return NeighborGraph(neighbors, self.spanning_tree(context.stage(0.6, 1)))

        return self.shared("graph", build)


def distinct(metric: Metric, rows: Rows) -> tuple[Points, Ints]:
    """The distinct rows, and for each of `rows` its position among them."""
    kept, positions, counts = rows.distinct()
    return Points(metric, kept, counts), positions


def euclidean_points(rows: Floats, weights: Floats) -> Points:
    """Bare coordinates, such as an embedding, as they stand: not sorted and not collapsed."""
    return Points(euclidean_metric(rows.shape[1]), Rows(rows), weights)


def matrix_points(distances: Floats) -> Points:
    """The rows of a square matrix of distances, as they stand and each of weight 1."""
    count = len(distances)
    rows = Rows(np.column_stack([np.arange(count), distances]))
    return Points(precomputed_metric(count), rows, np.ones(count))
