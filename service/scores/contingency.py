"""How many rows of each class got each label. Only the cells that occur are kept."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from service.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Contingency:
    rows: Ints
    """Each cell's place in `classes`, rising."""
    columns: Ints
    """Each cell's place in `labels`."""
    counts: Floats
    classes: Ints
    """The classes that occur, rising."""
    labels: Ints
    class_sizes: Floats
    label_sizes: Floats

    @classmethod
    def of(cls, classes: Ints, labels: Ints, weights: Floats | None = None) -> Self:
        """Both are codes from -1, which counts like any other here. `weights` are above 0."""
        width = int(labels.max(initial=0)) + 2
        keys = (classes + 1) * width + (labels + 1)
        # Counting is faster than sorting, while the dense table is no larger than the input.
        if weights is not None or keys.max(initial=0) <= 4 * len(keys) + 1024:
            dense = np.bincount(keys, weights)
            cells = np.flatnonzero(dense)
            counts = dense[cells]
        else:
            cells, counts = np.unique(keys, return_counts=True)
        sizes = counts.astype(np.float64)
        rows, present_classes, class_sizes = _margin(cells // width, sizes)
        columns, present_labels, label_sizes = _margin(cells % width, sizes)
        return cls(rows, columns, sizes, present_classes, present_labels, class_sizes, label_sizes)

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def jaccard(self) -> Floats:
        """Per cell, its share of the rows in its class or its label; 0 where either is -1."""
        either = self.class_sizes[self.rows] + self.label_sizes[self.columns] - self.counts
        real = (self.classes[self.rows] >= 0) & (self.labels[self.columns] >= 0)
        return np.where(real, self.counts / either, 0)

    def best_cells(self, merits: Floats) -> Ints:
        """For each class, its cell with the highest merit; the first of equal ones."""
        order = np.lexsort((-merits, self.rows))
        return order[np.searchsorted(self.rows, np.arange(len(self.classes)))]


def _margin(shifted: Ints, counts: Floats) -> tuple[Ints, Ints, Floats]:
    sizes = np.bincount(shifted, counts).astype(np.float64)
    present = np.flatnonzero(sizes)
    return np.searchsorted(present, shifted), present - 1, sizes[present]
