"""Rows as points on a plane, at distances as near as can be to those of the metric."""

import numpy as np

from service.core.arrays import Floats
from service.core.context import Context
from service.geometry.matrix import cross_matrix
from service.geometry.rows import Rows
from service.metrics.base import Metric

_LANDMARKS = 400
_NEGLIGIBLE = 1e-10


def project(metric: Metric, rows: Rows, context: Context) -> tuple[Floats, Floats]:
    """Two coordinates per row, in units of the largest distance, and each axis's share of spread.

    This is classical scaling. Past `_LANDMARKS` rows it is solved for that many, and the others
    are placed by their distances to those (de Silva and Tenenbaum's landmark method).
    """
    landmarks = np.sort(context.rng().permutation(len(rows))[:_LANDMARKS])
    distances = cross_matrix(metric, rows, rows.take(landmarks), context)
    squares = np.square(distances / (distances.max() or 1))
    means = squares[landmarks].mean(axis=0)
    products = (means + squares.mean(axis=1, keepdims=True) - means.mean() - squares) / 2
    values, vectors = np.linalg.eigh(products[landmarks])
    points, shares = np.zeros((len(rows), 2)), np.zeros(2)
    for axis, (value, vector) in enumerate(zip(values[:-3:-1], vectors.T[:-3:-1], strict=True)):
        if value > _NEGLIGIBLE:
            along = products @ vector / np.sqrt(value)
            # An eigenvector's sign is arbitrary, and the picture must not be.
            points[:, axis] = along * np.sign(along[np.abs(along).round(9).argmax()])
            shares[axis] = value / values[values > 0].sum()
    return points.round(9), shares
