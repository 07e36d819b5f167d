"""Recognises clusters that only set apart the rows with a column's commonest value.

Half of all customers may have bought exactly once. Those rows lie in one plane, so their neighbours
are each other and a Gaussian fits them perfectly, although two purchases are hardly different.
"""

import numpy as np

from service.core.arrays import Floats, Ints
from service.tables.features.discrete import FEW_VALUES, is_discrete
from service.tables.table import Column

# A value that fills more than this share of a column, such as a count of 0 or 1, is its pile.
_PILE_SHARE = 1 / 3
# Clusters follow a pile if they misplace at most this share of its rows, or of the rest if fewer.
_STRAYS = 0.04


def pile_of(column: Column) -> float | None:
    values, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    return float(values[counts.argmax()]) if counts.max() > _PILE_SHARE * counts.sum() else None


def follows_pile(column: Column, labels: Ints) -> bool:
    """Whether the column is an amount with a pile, and each cluster lies on the pile or off it."""
    if column.type != "numeric" or is_discrete(column, FEW_VALUES):
        return False
    if (pile := pile_of(column)) is None:
        return False
    known = ~np.isnan(column.values)
    values, labels = column.values[known], labels[known]
    on, off = np.bincount(labels, values == pile), np.bincount(labels, values != pile)
    follows = np.minimum(on, off).sum() <= _STRAYS * min(on.sum(), off.sum())
    return bool(follows) and not _stands_apart(pile, values)


def _stands_apart(pile: float, values: Floats) -> bool:
    """Whether the gap around the pile is wider than the other values are spread."""
    near, far = np.quantile(np.abs(values[values != pile] / 2 - pile / 2), [0.1, 0.9])
    return bool(near > far - near)
