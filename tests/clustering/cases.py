"""Tables and shortcuts that the algorithms' tests share."""

import numpy as np

from service.clustering import registry
from service.core.context import Context
from tests.support import points_of


def lumpy(rows, columns, repeats=False, seed=0):
    """Five overlapping groups of different widths. With `repeats`, rows occur up to 3 times."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 5, rows)
    noise = rng.normal(size=(rows, columns)) * (0.4 + 0.2 * groups[:, None])
    values = rng.normal(size=(5, columns))[groups] * 5 + noise
    return np.repeat(values, rng.integers(1, 4, rows), axis=0) if repeats else values


def clustered(values, options, metric="euclidean", context=None):
    """The clustering, and a label per row."""
    points, positions = points_of(metric, values)
    clustering = registry.fit(points, options, context or Context())
    return clustering, clustering.labels[positions]


def same_partition(one, other):
    """Whether the labels differ only in their numbers; noise must be noise in both."""
    one, other = np.asarray(one), np.asarray(other)
    pairs = len(set(zip(one.tolist(), other.tolist(), strict=True)))
    return pairs == len(set(one)) == len(set(other)) and ((one < 0) == (other < 0)).all()
