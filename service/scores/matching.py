"""The one-to-one match of clusters to classes that agrees on the most rows."""

import numpy as np

from service.core.arrays import Floats, Ints
from service.scores.contingency import Contingency

# The solver's time grows with the classes times the clusters; this many take a few seconds.
_LARGEST_PROBLEM = 1e9


def matched_cells(table: Contingency, counts: Floats) -> Ints | None:
    """The cells with the largest sum of `counts`, or None when it would take too long."""
    best = table.best_cells(counts)
    if np.bincount(table.columns[best]).max() == 1:
        return best
    few, many = sorted((table.rows, table.columns), key=np.max)
    height, width = int(few.max()) + 1, int(many.max()) + 1
    if height * width > _LARGEST_PROBLEM:
        return None

    from scipy.sparse import csr_array  # slow to import, and most tables don't get this far
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # The solver matches every row and takes no zeros. So each row gets a spare column of its
    # own, and every cell one more than its count.
    spare = np.arange(height)
    cells = np.concatenate([few, spare]), np.concatenate([many, width + spare])
    graph = csr_array((np.concatenate([counts, np.zeros(height)]) + 1, cells))
    _, partners = min_weight_full_bipartite_matching(graph, maximize=True)
    return np.flatnonzero(partners[few] == many)
