"""Numbers clusters after their counterparts in an earlier clustering of the same rows."""

import numpy as np

from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.errors import UnusableError
from service.scores.contingency import Contingency
from service.scores.matching import matched_cells

# Counterparts share at least this much of the rows that are in either.
_LEAST_JACCARD = 0.1


def aligned_numbers(old: Ints, new: Ints, first_unused: int) -> Ints:
    """A number for each new cluster and, last, for the noise. As many rows as can keep theirs."""
    table = Contingency.of(old, new)
    counts = np.where(table.jaccard() >= _LEAST_JACCARD, table.counts, 0)
    if (cells := matched_cells(table, counts)) is None:
        raise UnusableError("There are too many clusters to match one to one. Drop `align_to`.")
    cells = cells[counts[cells] > 0]
    numbers = np.full(new.max() + 2, NOISE)
    numbers[table.labels[table.columns[cells]]] = table.classes[table.rows[cells]]
    unmatched = np.flatnonzero(numbers[:-1] == NOISE)
    numbers[unmatched] = first_unused + np.arange(len(unmatched))
    return numbers
