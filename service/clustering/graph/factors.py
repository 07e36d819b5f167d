"""Solves with a sparse positive definite matrix, from its factors L·D·Lᵀ.

SuperLU finds the factors. Its own solve calls BLAS for each supernode, which on graphs this sparse
takes twice as long as two plain passes over L.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from service.core.arrays import Floats
from service.simd.jit import compiled

_Places = NDArray[np.uint32]


def solver(matrix: csr_array) -> Callable[[Floats], Floats]:
    # It needs no pivoting, and a symmetric ordering halves the fill.
    # Padding small supernodes with zeros (`relax`) can double the time on graphs this sparse.
    factors = splu(
        matrix.T,
        "MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=4,
        options={"SymmetricMode": True},
    )
    lower, pivots = factors.L, factors.U.diagonal()
    places = [each.astype(np.uint32) for each in (factors.perm_c, lower.indptr, lower.indices)]
    return lambda vector: _substitute(places[0], places[1], places[2], lower.data, pivots, vector)


@compiled
def _substitute(
    moved: _Places, starts: _Places, rows: _Places, entries: Floats, pivots: Floats, vector: Floats
) -> Floats:
    """L is stored by columns, with its diagonal of ones anywhere among their entries."""
    x = np.empty(len(vector))
    x[moved] = vector
    for column in range(len(x)):
        known = x[column]
        for place in range(starts[column], starts[column + 1]):
            x[rows[place]] -= entries[place] * known
        x[column] = known / pivots[column]
    for column in range(len(x) - 1, -1, -1):
        total, x[column] = x[column], 0
        for place in range(starts[column], starts[column + 1]):
            total -= entries[place] * x[rows[place]]
        x[column] = total
    return x[moved]
