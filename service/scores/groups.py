"""Rows by cluster, and samples of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from service.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Groups:
    """The rows that are not noise, cluster after cluster. Empty clusters are skipped."""

    members: Ints
    weights: Floats
    """How many rows each member stands for."""
    bounds: Ints
    """Where each cluster starts in `members`, and where the last one ends."""

    @classmethod
    def of(cls, labels: Ints, weights: Floats) -> Self:
        # NumPy sorts 16-bit keys in linear time.
        keys = labels.astype(np.int16) if labels.max(initial=0) < 2**15 else labels
        members = np.argsort(keys, kind="stable")[np.count_nonzero(labels < 0) :]
        counts = np.bincount(labels[labels >= 0])
        return cls(members, weights[members], np.append(0, np.cumsum(counts[counts > 0])))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def sizes(self) -> Floats:
        return np.add.reduceat(self.weights, self.bounds[:-1])

    @property
    def owners(self) -> Ints:
        """Each member's cluster."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    def span(self, cluster: int) -> slice:
        return slice(self.bounds[cluster], self.bounds[cluster + 1])

    def thinned(self, most: int, rng: np.random.Generator) -> "Groups":
        """At most `most` members of each cluster, weighted to stand for all of it."""
        weights = self.weights.copy()
        for cluster in np.flatnonzero(np.diff(self.bounds) > most).tolist():
            weights[self.span(cluster)] = thin(weights[self.span(cluster)], most, rng)
        kept = np.flatnonzero(weights)
        return Groups(self.members[kept], weights[kept], np.searchsorted(kept, self.bounds))


def thin(weights: Floats, most: int, rng: np.random.Generator) -> Floats:
    """New weights with the same sum, at most `most` of them above 0.

    One row is drawn from each equal slice of the total weight, so a row that occurs very often
    is never missed.
    """
    ends = np.cumsum(weights)
    step = ends[-1] / most
    drawn = np.searchsorted(ends[:-1], (np.arange(most) + rng.random(most)) * step)
    thinned: Floats = np.bincount(drawn, minlength=len(weights)) * step
    return thinned
