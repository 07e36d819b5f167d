"""Keeps a Gaussian from fitting a few rows, or one value of a column, all too well."""

import numpy as np

from service.core.arrays import Floats


def shrunk(covariances: Floats, sizes: Floats) -> Floats:
    """Each covariance as if it also had two rows per column from the pooled one."""
    prior, weights = 2 * covariances.shape[1], sizes[:, None, None]
    pooled = (covariances * weights).sum(axis=0) / sizes.sum()
    return np.asarray((covariances * weights + prior * pooled) / (weights + prior))


def rounding_variances(rows: Floats) -> Floats:
    """For each column, the variance of rounding to the usual step between its values."""
    steps = np.diff(np.sort(rows, axis=0), axis=0).T
    return np.array([np.median(own[own > 0]) ** 2 / 12 if own.any() else 0 for own in steps])
