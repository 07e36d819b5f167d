"""One algorithm at one k under one preparation of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schemas.algorithms import NJW, AlgorithmOptions
from service.clustering import registry
from service.clustering.graph.njw import group_rows, spectrum_of
from service.clustering.graph.subspace import Spectrum
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

_ROWS_PER_CLUSTER = 8
# Of k-means on the eigenvectors, in a trial. The winner is fitted again with more.
_RESTARTS = 4
# Eigenvalues are found for this many clusters, and for twice as many while the last is still low.
_FIRST_CLUSTERS, _LOW_EIGENVALUE = 50, 0.05


@dataclass(frozen=True, eq=False)
class View:
    """The sample under one preparation. Its graph judges every trial, whichever view fitted it."""

    points: Points
    positions: Ints
    """For each row of the first view, its place among `points`."""
    algorithms: Sequence[AlgorithmOptions]
    """To be tried on it, perhaps none."""

    @staticmethod
    def first(points: Points, algorithms: Sequence[AlgorithmOptions]) -> "View":
        return View(points, np.arange(len(points)), algorithms)

    @cached_property
    def counterparts(self) -> Ints:
        """For each of `points`, a row of the first view. Of several, the last stands in."""
        return last_of_each(self.positions, np.arange(len(self.positions)), len(self.points))


@dataclass(frozen=True, eq=False)
class Trial:
    view: View
    options: AlgorithmOptions
    k: int
    labels: Ints
    """For the rows of the first view."""

    @staticmethod
    def fit(
        view: View, options: AlgorithmOptions, k: int, known: Spectrum | None, context: Context
    ) -> "Trial":
        """`known` is the view's spectrum, which serves NJW at every k that it covers."""
        if known and options == NJW() and k <= len(known.values):
            labels = group_rows(known.vectors[:, :k], view.points.weights, context, _RESTARTS)
        else:
            labels = registry.fit(view.points, options.model_copy(update={"k": k}), context).labels
        return Trial(view, options, k, labels[view.positions])


def last_of_each(groups: Ints, places: Ints, count: int) -> Ints:
    """The highest of the `places` in each of `count` groups."""
    found = np.zeros(count, np.int64)
    np.maximum.at(found, groups, places)
    return found


def most_clusters(rows: int) -> int:
    """The largest k worth trying on so many distinct rows."""
    return min(max(rows // _ROWS_PER_CLUSTER, min(rows // 2, 6), 2), rows)


def spectrum(points: Points, least: int, most: int, context: Context) -> Spectrum:
    """Of the neighbour graph, to one past the largest k from `least` to `most` worth trying."""
    clusters = min(least - 2 + _FIRST_CLUSTERS, most)
    while True:
        found = spectrum_of(points, NJW(), min(clusters + 1, len(points)), context.unmetered())
        if clusters == most or found.values[-1] > _LOW_EIGENVALUE:
            return found
        clusters = min(2 * clusters, most)
