"""The one shape in which every algorithm answers."""

from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import AlgorithmOptions
from service.arrays import Floats, Ints
from service.clustering.labellers import NOISE, Labeller


@dataclass(frozen=True)
class Clustering:
    labels: Ints
    """A cluster per distinct row, or NOISE."""
    options: AlgorithmOptions
    """The options with every default resolved: fitting with these gives the same labels."""
    labeller: Labeller
    converged: bool = True
    objective: float | None = None
    medoids: Ints | None = None
    """Per cluster, the distinct row that is its centre, where centres are rows."""
    merges: Floats | None = None
    """The hierarchy over the distinct rows as a SciPy linkage matrix, where there is one."""

    def by_falling_size(self, weights: Floats) -> "Clustering":
        """Renumber the clusters from 0 by falling size; equal sizes go by their first row."""
        members = self.labels != NOISE
        present, first = np.unique(self.labels[members], return_index=True)
        sizes = np.bincount(self.labels[members], weights[members])[present]
        ranked = present[np.lexsort((first, -sizes))]
        # The spare last place maps NOISE to itself, and so do clusters that ended up empty.
        numbers = np.full(max(self.labels.max(), self.labeller.labels.max(initial=0)) + 2, NOISE)
        numbers[ranked] = np.arange(len(ranked))
        return replace(
            self,
            labels=numbers[self.labels],
            labeller=self.labeller.renumbered(numbers),
            medoids=None if self.medoids is None else self.medoids[ranked],
        )
