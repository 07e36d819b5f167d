"""The matrix of a wide table in a Euclidean space, by one matrix product.

BLAS blocks for the cache in a way that a kernel of one row can't. Its ‖x‖² + ‖y‖² − 2x·y cancels
for near pairs, so those are measured again directly. The last digits vary with BLAS's threads,
which is why only returned matrices come this way, and nothing that decides a label.
"""

import numpy as np

from service.core import strategy
from service.core.arrays import Floats
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.matrix import cross_matrix, square_matrix
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.simd.jit import compiled
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import WIDTH

# Below this share of the squared lengths, a squared distance has lost too many digits.
_NEAR = 1e-3


def returned_matrix(metric: Metric, queries: Rows, rows: Rows, context: Context) -> Floats:
    """As `cross_matrix`, or `square_matrix` when `queries` is `rows`, by the quickest way."""
    spread = strategy.spreads(len(queries) * len(rows) * metric.pair_seconds, context.workers)
    dense = rows.sparse is None
    if (
        dense
        and not spread
        and strategy.multiplies_matrix(metric.laws, len(queries), len(rows), rows.width)
    ):
        matrix = _by_product(metric, queries.whole(), rows.whole(), context)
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
    out: Floats = left @ right.T
    angular, parts = metric.laws.center == "direction", blocks(len(queries), 2e-9 * len(rows))
    near = sum(context.each(lambda part: _to_distances(own, norms, angular, out, *part), parts))
    if queries is rows:
        np.fill_diagonal(out, 0)
        near -= len(rows)
    if near:
        tiles = metric.tiles(queries, rows)
        context.unmetered().each(lambda part: _measure_marked(*tiles, out, *part), parts)
    return out


@compiled
def _to_distances(
    own: Floats, norms: Floats, angular: bool, out: Floats, start: int, stop: int
) -> int:
    """Turn products into distances. Near pairs are marked with −1, and counted."""
    near = 0
    for query in range(start, stop):
        line, length = out[query], own[query]
        for row in range(len(norms)):
            lengths = length + norms[row]
            squared = lengths - 2 * line[row]
            distance = min(squared / 2, 2.0) if angular else np.sqrt(squared)
            safe = squared > _NEAR * lengths + 1e-250
            line[row] = distance if safe else -1.0
            near += not safe
    return near


@compiled
def _measure_marked(
    kernel: Kernel, queries: Floats, panels: Floats, out: Floats, start: int, stop: int
) -> None:
    scratch, exact = scratch_for(kernel), np.empty(WIDTH)
    for query in range(start, stop):
        line, measured = out[query], -1
        for row in range(len(line)):
            if line[row] < 0:
                if measured != row // WIDTH:
                    measured = row // WIDTH
                    measure(kernel, queries, query, panels, measured, scratch, np.inf, exact)
                line[row] = exact[row % WIDTH]
