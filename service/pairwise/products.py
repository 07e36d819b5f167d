"""The matrix of a wide table in a Euclidean space, by one matrix product.

BLAS blocks for the cache in a way that a kernel of one row can't. Its ‖x‖² + ‖y‖² − 2x·y cancels
for near pairs, so those are measured again directly. The last digits vary with BLAS's threads,
which is why only returned matrices come this way, and nothing that decides a label.
"""

import numpy as np

from service.arrays import Floats
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, measure, scratch_for
from service.compiled.lanes import WIDTH
from service.context import Context
from service.metrics.base import Metric
from service.pairwise.blocks import blocks, worth_spreading
from service.pairwise.matrix import cross_matrix, square_matrix

_FEWEST_COLUMNS, _FEWEST_ROWS = 200, 200
# Below this share of the squared lengths, a squared distance has lost too many digits.
_NEAR = 1e-3


def returned_matrix(metric: Metric, queries: Floats, rows: Floats, context: Context) -> Floats:
    """As `cross_matrix`, or `square_matrix` when `queries` is `rows`, by the quickest way."""
    wide = rows.shape[1] >= _FEWEST_COLUMNS and min(len(queries), len(rows)) >= _FEWEST_ROWS
    spread = worth_spreading(len(queries) * len(rows) * metric.pair_seconds, context)
    if wide and metric.laws.euclidean_space and not spread:
        matrix = _by_product(metric, queries, rows, context)
        if matrix is not None:
            return matrix
    if queries is rows:
        return square_matrix(metric, rows, context)
    return cross_matrix(metric, queries, rows, context)


def _by_product(metric: Metric, queries: Floats, rows: Floats, context: Context) -> Floats | None:
    """None when the squares would leave the range of floats."""
    center = rows[:: len(rows) // 64].mean(axis=0)
    right = rows - center
    left = right if queries is rows else queries - center
    norms = np.einsum("ij,ij->i", right, right)
    own = norms if queries is rows else np.einsum("ij,ij->i", left, left)
    if not 1e-200 < norms.max() < 1e200 or not own.max() < 1e200:
        return None
    tiles, angular = metric.tiles(queries, rows), metric.laws.center == "direction"
    out: Floats = left @ right.T
    context.each(
        lambda block: _finish(*tiles, own, norms, angular, out, *block),
        blocks(len(queries), 2e-9 * len(rows)),
    )
    return out


@compiled
def _finish(
    kernel: Kernel,
    queries: Floats,
    panels: Floats,
    own: Floats,
    norms: Floats,
    angular: bool,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Turn products into distances. −1 marks a near pair until the kernel has measured it."""
    scratch, exact = scratch_for(kernel), np.empty(WIDTH)
    for query in range(start, stop):
        line = out[query]
        for row in range(len(norms)):
            lengths = own[query] + norms[row]
            squared = lengths - 2 * line[row]
            distance = min(squared / 2, 2.0) if angular else np.sqrt(squared)
            line[row] = distance if squared > _NEAR * lengths + 1e-250 else -1.0
        measured = -1
        for row in range(len(norms)):
            if line[row] < 0:
                if measured != row // WIDTH:
                    measured = row // WIDTH
                    measure(kernel, queries, query, panels, measured, scratch, np.inf, exact)
                line[row] = exact[row % WIDTH]
