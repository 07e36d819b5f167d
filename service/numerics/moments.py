"""Counts, means and spreads of columns, which can be merged across the partitions of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.errors import UnusableError
from service.simd.jit import compiled

# Consecutive rows add to different sums, so that no addition waits for the one before.
_LANES = 4


class Moments(NamedTuple):
    """Of one column, with an entry for each group of rows. Gaps are left out."""

    counts: Floats
    means: Floats
    squares: Floats
    """The sum of squared deviations from the mean."""

    @staticmethod
    def of(values: Floats, groups: Ints | None = None, count: int = 1) -> "Moments":
        """`groups` run from 0 to `count` − 1. Without them, all the rows are one group."""
        values = np.ascontiguousarray(values, np.float64)
        # Measured from one of the values, so that a large offset costs no digits.
        origin = values[0] if values[0] == values[0] else np.nan_to_num(np.fmin.reduce(values))
        if groups is None and not np.isnan(total := (shifted := values - origin).sum()):
            sums = np.array([[len(values)], [total], [np.einsum("i,i", shifted, shifted)]])
        else:
            groups = np.zeros(len(values), np.int64) if groups is None else groups
            sums = _sums(values, origin, groups, count).sum(axis=1).T
        if not np.isfinite(sums).all():
            raise UnusableError("Some values are too large to add up. Use other units for them.")
        means = sums[1] / np.maximum(sums[0], 1)
        return Moments(sums[0], origin + means, np.maximum(sums[2] - means * sums[1], 0))

    @staticmethod
    def merged(parts: Sequence["Moments"]) -> "Moments":
        """The same groups, over all of these parts of the rows."""
        return _pooled(*np.array(parts).transpose(1, 0, 2))

    def overall(self) -> tuple[float, float, float]:
        """The count, the mean and the standard deviation of all the groups together."""
        [count], [mean], [squares] = _pooled(*(own[:, None] for own in self))
        return float(count), float(mean), float(np.sqrt(squares / max(count, 1)))


def _pooled(counts: Floats, means: Floats, squares: Floats) -> Moments:
    total = counts.sum(axis=0)
    # Starting from one of the means keeps that of a constant column exact.
    origin = means[counts.argmax(axis=0), np.arange(len(total))]
    mean = origin + (counts * (means - origin)).sum(axis=0) / np.maximum(total, 1)
    return Moments(total, mean, (squares + counts * (means - mean) ** 2).sum(axis=0))


@compiled
def _sums(values: Floats, origin: float, groups: Ints, count: int) -> Floats:
    sums = np.zeros((count, _LANES, 3))
    for row in range(len(values)):
        value = values[row] - origin
        if value == value:
            group, lane = np.uint64(groups[row]), np.uint64(row % _LANES)
            sums[group, lane, 0] += 1
            sums[group, lane, 1] += value
            sums[group, lane, 2] += value * value
    return sums
