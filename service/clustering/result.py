"""The one shape in which every algorithm answers."""

from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import AlgorithmOptions
from service.clustering.labellers import NOISE, Labeller
from service.core.arrays import Floats, Ints
from service.simd.jit import compiled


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
    recall: float | None = None
    """Of the neighbour search, if that was approximate."""

    def by_falling_size(self, weights: Floats) -> "Clustering":
        """Renumber the clusters from 0 by falling size; equal sizes go by their first row."""
        numbers, ranked = _rank(self.labels, weights, self.labeller.labels)
        return replace(
            self,
            labels=numbers[self.labels],
            labeller=self.labeller.renumbered(numbers),
            medoids=None if self.medoids is None else self.medoids[ranked],
        )


@compiled
def _rank(labels: Ints, weights: Floats, assignable: Ints) -> tuple[Ints, Ints]:
    """Each label's new number, and the labels in that order."""
    highest = assignable.max() if len(assignable) else 0
    # The spare last place maps NOISE to itself, and so do clusters that ended up empty.
    numbers = np.full(max(labels.max(), highest) + 2, NOISE)
    present, negated_sizes, count = np.empty(len(numbers), np.int64), np.zeros(len(numbers)), 0
    for row, label in enumerate(labels):
        if label != NOISE:
            if numbers[label] == NOISE:
                numbers[label], present[count] = count, label
                count += 1
            negated_sizes[numbers[label]] -= weights[row]
    ranked = present[np.argsort(negated_sizes[:count], kind="mergesort")]
    for number, label in enumerate(ranked):
        numbers[label] = number
    return numbers, ranked
