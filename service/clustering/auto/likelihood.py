"""How well a Gaussian for each cluster accounts for the rows, whichever algorithm formed them.

With many columns, neighbours show little of a group's outline, and this shows more.
"""

import numpy as np

from service.clustering.mixture.shrinkage import shrunk
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points
from service.simd.jit import compiled

_COMPONENTS = 12
_EXACT_COLUMNS = 100
# Added to every variance, so that a cluster with one value in a column isn't infinitely likely.
_RIDGE = 0.003
# The share of the Bayesian information criterion's penalty that is charged.
_PENALTY = 0.5


def likelihood(points: Points, labels: Ints, context: Context) -> float:
    """The log-likelihood per row of the rows and their labels, less a penalty for each cluster."""
    rows = _components(points, context)
    sizes, covariances = _covariances(rows, points.weights, labels)
    total, width = sizes.sum(), rows.shape[1]
    spreads = np.linalg.slogdet(shrunk(covariances, sizes) + _RIDGE * np.eye(width))[1]
    fit = sizes @ (np.log(sizes / total) - spreads / 2)
    # Shrinking leaves about half of a covariance's entries free.
    parameters = len(sizes) * (width + width * (width + 1) / 4)
    return float(fit - _PENALTY * parameters * np.log(total) / 2) / float(total)


def _components(points: Points, context: Context) -> Floats:
    """The rows on their leading principal components, each of variance 1."""

    def find() -> Floats:
        shares = (points.weights / points.weights.sum())[:, None]
        rows = points.rows.whole()
        centered = (rows - (rows * shares).sum(axis=0)) * np.sqrt(shares)
        if points.rows.width <= _EXACT_COLUMNS:
            vectors, spreads, _ = np.linalg.svd(centered, full_matrices=False)
        else:
            from sklearn.utils.extmath import randomized_svd

            vectors, spreads, _ = randomized_svd(centered, _COMPONENTS, random_state=context.seed)
        count = min(_COMPONENTS, int((spreads > 1e-4 * spreads[0]).sum()))
        return np.ascontiguousarray(vectors[:, :count] / np.sqrt(shares))

    return points.shared("components", find)


@compiled
def _covariances(rows: Floats, weights: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """The size and the covariance of each cluster that has rows."""
    k, width = labels.max() + 1, rows.shape[1]
    sizes, means, products = np.zeros(k), np.zeros((k, width)), np.zeros((k, width, width))
    for row, label in enumerate(labels):
        sizes[label] += weights[row]
        for one in range(width):
            weighted = weights[row] * rows[row, one]
            means[label, one] += weighted
            for other in range(width):
                products[label, one, other] += weighted * rows[row, other]
    for label in np.flatnonzero(sizes):
        for one in range(width):
            for other in range(width):
                products[label, one, other] -= (
                    means[label, one] * means[label, other] / sizes[label]
                )
                products[label, one, other] /= sizes[label]
    return sizes[sizes > 0], products[sizes > 0]
