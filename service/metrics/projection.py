"""`reduce`: rows are projected onto principal components before the metric sees them.

The projection is among the metric's statistics, so a saved model keeps it.
"""

import numpy as np
from scipy.sparse import csr_array

from service.core.arrays import Floats
from service.core.context import Context
from service.core.layout import Layout
from service.metrics.base import Prepared, Statistics
from service.numerics.singles import SingleRows
from service.simd.jit import compiled

MEAN, AXES = "reduce_mean", "reduce_axes"

_BLOCK_ROWS = 512


def components_layout(statistics: Statistics) -> Layout:
    plain = Layout.numeric(statistics[AXES].shape[1])
    names = tuple(f"component {at + 1}" for at in range(len(plain.names)))
    return Layout(names, plain.kinds, plain.weights)


def project(rows: Prepared, statistics: Statistics, context: Context) -> Floats:
    mean, axes = statistics[MEAN], statistics[AXES]
    if isinstance(rows, csr_array):
        return np.asarray(rows @ axes - np.einsum("i,ij", mean, axes))
    count = len(rows.chosen) if isinstance(rows, SingleRows) else len(rows)
    out = np.empty((count, axes.shape[1]))

    def fill(start: int) -> None:
        part = slice(start, start + _BLOCK_ROWS)
        block = rows.widen(rows.chosen[part]) if isinstance(rows, SingleRows) else rows[part]
        out[part] = onto_axes(np.ascontiguousarray(block), mean, axes)

    context.unmetered().each(fill, range(0, count, _BLOCK_ROWS))
    return out


@compiled
def onto_axes(values: Floats, mean: Floats, axes: Floats) -> Floats:
    """Not BLAS, whose rounding depends on a row's place: identical rows must stay identical."""
    rows = np.zeros((len(values), axes.shape[1]))
    for block in range(0, len(values), 16):
        for column in range(len(mean)):
            for row in range(block, min(block + 16, len(values))):
                centered = values[row, column] - mean[column]
                for axis in range(axes.shape[1]):
                    rows[row, axis] += centered * axes[column, axis]
    return rows
