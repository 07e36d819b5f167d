"""Routines on sparse rows, which are SciPy CSR arrays."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from service.core.arrays import Floats, Ints


def canonical_form(matrix: csr_array) -> csr_array:
    """A float64 copy with rising columns and no stored zeros, so that equal rows look alike."""
    copy: csr_array = csr_array(matrix).astype(np.float64, copy=True)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def entry_rows(matrix: csr_array) -> Ints:
    """The row of each stored number."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def group_sums(rows: Floats, groups: Ints, count: int, weights: Floats | None = None) -> Floats:
    """The sum of the dense rows in each of `count` groups, added in the rows' order."""
    weights = np.ones(len(rows)) if weights is None else weights
    members = csc_array((weights, groups, np.arange(len(rows) + 1)), (count, len(rows)))
    return np.asarray(members @ rows)


def at_unit_length(matrix: csr_array) -> csr_array:
    """With a last column that flags the rows of zeros."""
    rows, count = entry_rows(matrix), matrix.shape[0]
    # Dividing first gives proportional rows the very same bits, and rules out overflow.
    data = matrix.data / abs(matrix).max(axis=1).toarray()[rows]
    lengths = np.sqrt(np.bincount(rows, data * data, count))
    unit = csr_array((data / lengths[rows], matrix.indices, matrix.indptr), matrix.shape)
    return csr_array(hstack([unit, csr_array((lengths == 0)[:, None] * 1.0)], format="csr"))


def distinct_sparse_rows(matrix: csr_array) -> tuple[Ints, Ints, Floats]:
    """As `distinct_rows`, in the order of the rows' bytes."""
    entries = np.empty(matrix.nnz, [("column", ">i4"), ("value", ">f8")])
    entries["column"], entries["value"] = matrix.indices, matrix.data
    packed, ends = entries.tobytes(), matrix.indptr.astype(np.int64) * entries.itemsize
    keys = np.array([packed[start:stop] for start, stop in pairwise(ends.tolist())], dtype=object)
    _, firsts, positions, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    return firsts, positions, counts.astype(np.float64)
