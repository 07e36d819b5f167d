"""How rows scatter around their clusters' means, in Euclidean terms, and the scores built on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.scores.groups import Groups
from service.simd.jit import compiled

# Means this close, next to their clusters' radii, differ only by rounding.
_COINCIDENT = 1e-12


@dataclass(frozen=True)
class Scatter:
    """Lengths are in an arbitrary unit, which keeps their squares within range."""

    sizes: Floats
    means: Floats
    radii: Floats
    """Each cluster's mean distance from its mean."""
    within: float
    """The sum of squared distances from the means."""

    @classmethod
    def of(cls, rows: Rows, groups: Groups) -> Self:
        _, exponent = np.frexp(max(rows.magnitudes().max(), 1e-300))
        unit, sizes = 2.0 ** -int(exponent), groups.sizes
        means, radii = np.zeros((len(sizes), rows.width)), np.zeros(len(sizes))
        members, weights, bounds = groups.members, groups.weights, groups.bounds
        within = _gather(rows.whole(), unit, members, weights, bounds, sizes, means, radii)
        return cls(sizes, means, radii, within)

    @property
    def between(self) -> Floats:
        """Per column, the sum of squares that the clusters explain."""
        overall = np.average(self.means, axis=0, weights=self.sizes)
        squares: Floats = self.sizes @ (self.means - overall) ** 2
        return squares

    def calinski_harabasz(self) -> float:
        if not self.within:
            return np.inf
        count = len(self.sizes)
        return float(self.between.sum() / (count - 1) * (self.sizes.sum() - count)) / self.within

    def davies_bouldin(self, clusters: Ints, context: Context) -> float:
        """The mean over these clusters of their worst overlap with any other."""
        worst = np.zeros(len(clusters))
        context.each(
            lambda block: _worst_overlaps(self.means, self.radii, clusters, worst, *block),
            blocks(len(clusters), 1e-9 * self.means.size),
        )
        return float(worst.mean()) if worst.max() < 1 / _COINCIDENT else np.inf


@compiled
def _gather(
    rows: Floats,
    unit: float,
    members: Ints,
    weights: Floats,
    bounds: Ints,
    sizes: Floats,
    means: Floats,
    radii: Floats,
) -> float:
    """Sums are of differences from a member, so a large offset costs no digits."""
    within, width = 0.0, rows.shape[1]
    for cluster in range(len(sizes)):
        mean, origin = means[cluster], rows[members[bounds[cluster]]]
        for place in range(bounds[cluster], bounds[cluster + 1]):
            row, share = members[place], weights[place] / sizes[cluster]
            for column in range(width):
                mean[column] += (rows[row, column] - origin[column]) * unit * share
        for place in range(bounds[cluster], bounds[cluster + 1]):
            row, squares = members[place], 0.0
            for column in range(width):
                squares += ((rows[row, column] - origin[column]) * unit - mean[column]) ** 2
            within += weights[place] * squares
            radii[cluster] += weights[place] * np.sqrt(squares) / sizes[cluster]
        for column in range(width):
            mean[column] += (origin[column] - rows[members[0], column]) * unit
    return within


@compiled
def _worst_overlaps(
    means: Floats, radii: Floats, clusters: Ints, worst: Floats, start: int, stop: int
) -> None:
    for place in range(start, stop):
        cluster = clusters[place]
        for other in range(len(means)):
            if other != cluster:
                squares = 0.0
                for column in range(means.shape[1]):
                    squares += (means[cluster, column] - means[other, column]) ** 2
                overlap = (radii[cluster] + radii[other]) / np.sqrt(squares) if squares else np.inf
                worst[place] = max(worst[place], overlap)
