"""Fills each gap from the most similar row that has the value, its donor.

Filling with the mean would pile the rows with gaps in one place, where they pass for a cluster.
"""

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.numerics.ordering import canonical_sample
from service.simd.jit import compiled

_FEWEST, _MOST = 32, 1000
# These bound the size of a saved model, and the comparisons that filling a table takes.
_STORED_CELLS, _COMPARISONS = 100_000, 1e9
_BATCH_COMPARISONS = 20_000_000
# The mean squared difference between two standardised values, for a cell that a donor lacks.
_UNKNOWN = 2.0


def choose_donors(values: Floats) -> Floats:
    most = min(_STORED_CELLS / values.shape[1], _COMPARISONS / values.size, _MOST)
    return canonical_sample(values, max(int(most), _FEWEST))


def fill_from_donors(
    values: Floats, donors: Floats, factors: Floats, coded: Flags, context: Context
) -> None:
    """In place. `factors` scale the differences, and `coded` columns hold categories.

    A gap stays where no donor has the column.
    """
    rows, columns = np.flatnonzero(np.isnan(values).any(axis=1)), np.ascontiguousarray(donors.T)
    batches = np.array_split(rows, 1 + len(rows) * donors.size // _BATCH_COMPARISONS)
    context.unmetered().each(lambda some: _fill(values, some, columns, factors, coded), batches)


@compiled
def _fill(values: Floats, rows: Ints, donors: Floats, factors: Floats, coded: Flags) -> None:
    """`donors` is (columns, donors)."""
    distances = np.empty(donors.shape[1])
    for row in rows:
        distances[:] = 0
        for at, value in enumerate(values[row]):
            if not np.isnan(value):
                factor, cap = factors[at], 1.0 if coded[at] else np.inf
                for donor in range(len(distances)):
                    gap = abs(donors[at, donor] - value)
                    distances[donor] += _UNKNOWN if np.isnan(gap) else (min(gap, cap) * factor) ** 2
        for at, value in enumerate(values[row]):
            if np.isnan(value):
                values[row, at] = _nearest_value(donors[at], distances, coded[at])


@compiled
def _nearest_value(offered: Floats, distances: Floats, coded: bool) -> float:
    """Equally near donors give their mean, or the category that most of them have."""
    least, chosen, count = np.inf, np.nan, 0
    for donor, value in enumerate(offered):
        if distances[donor] > least or np.isnan(value):
            continue
        if distances[donor] < least or not count:
            least, chosen, count = distances[donor], value, 1
        elif coded:
            count += 1 if value == chosen else -1
        else:
            count += 1
            chosen += value / count - chosen / count
    return chosen
