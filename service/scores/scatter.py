"""How rows scatter around their clusters' means, in Euclidean terms, and the scores built on it."""

from collections.abc import Iterator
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
        # Sums are of differences from a member, so a large offset costs no digits.
        origins, owners = rows.read(groups.members[groups.bounds[:-1]]), groups.owners

        def parts() -> Iterator[tuple[Floats, Ints, Floats, Floats, float]]:
            for start, stop in blocks(len(owners), 1e-8 * rows.width):
                values = rows.read(groups.members[start:stop])
                yield values, owners[start:stop], groups.weights[start:stop], origins, unit

        for part in parts():
            _add_to_means(*part, sizes, means)
        within = sum(_add_to_radii(*part, means, radii) for part in parts())
        return cls(sizes, means + (origins - origins[:1]) * unit, radii / sizes, within)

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
def _add_to_means(
    rows: Floats,
    owners: Ints,
    weights: Floats,
    origins: Floats,
    unit: float,
    sizes: Floats,
    means: Floats,
) -> None:
    for row, cluster in enumerate(owners):
        share = weights[row] / sizes[cluster]
        for column in range(rows.shape[1]):
            means[cluster, column] += (rows[row, column] - origins[cluster, column]) * unit * share


@compiled
def _add_to_radii(
    rows: Floats,
    owners: Ints,
    weights: Floats,
    origins: Floats,
    unit: float,
    means: Floats,
    radii: Floats,
) -> float:
    """Returns these rows' weighted sum of squared distances from their means."""
    within = 0.0
    for row, cluster in enumerate(owners):
        squares = 0.0
        for column in range(rows.shape[1]):
            offset = (rows[row, column] - origins[cluster, column]) * unit
            squares += (offset - means[cluster, column]) ** 2
        within += weights[row] * squares
        radii[cluster] += weights[row] * np.sqrt(squares)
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
