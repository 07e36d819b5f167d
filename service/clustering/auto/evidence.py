"""Label-free evidence for a clustering, in shares that mean the same under every metric."""

from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from service.clustering.auto.sample import sample_of
from service.clustering.labellers import NOISE
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points
from service.scores.internal import silhouettes
from service.simd.jit import compiled

# Cuts below this are all as good as none.
CLEAN_CUT = 0.002
# Thin curves have a cut over 5%, yet a row's two closest neighbours cross a twentieth as often.
_CROSSING, _CLOSEST, _RARER = 0.05, 2, 0.05
# It takes this many rows to see that, in the table and per cluster.
_THIN_ROWS, _THIN_ROWS_EACH = 150, 40


@dataclass(frozen=True)
class Evidence:
    cut: float
    """The mean share of a cluster's edges to nearest neighbours that leave it."""
    balance: float
    """The smallest cluster's size over the size that equal clusters of all the rows would have."""
    modularity: float
    """The share of all edges that lie inside clusters, beyond the share that chance would give."""

    @property
    def score(self) -> float:
        """Higher is better; equal clusters with no edges between them get 6.2.

        Balance keeps a few outliers, which are easy to cut off, from passing for a cluster.
        """
        return -log(self.cut + CLEAN_CUT) + log(self.balance) / 3


def weigh(points: Points, clustering: Clustering, context: Context) -> Evidence:
    sample, chosen = sample_of(points, context)
    return evidence_for(sample, clustering.labels[chosen], context)


def evidence_for(points: Points, labels: Ints, context: Context) -> Evidence:
    """Fewer than two clusters say nothing, and get the worst evidence."""
    sizes = np.bincount(labels - NOISE, points.weights)[1:]
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return Evidence(1.0, 1 / float(points.weights.sum()), 0.0)
    graph = points.graph(context).affinity
    volumes, leaving = _edge_weights(graph.indptr, graph.indices, graph.data, labels)
    shares, total = leaving[present] / volumes[present], volumes.sum()
    balance = sizes[present].min() * len(present) / points.weights.sum()
    modularity = 1 - leaving.sum() / total - np.square(volumes / total).sum()
    return Evidence(float(shares.mean()), float(balance), float(modularity))


def is_separate(points: Points, labels: Ints, cut: float, context: Context) -> bool:
    """Whether the clusters are thin curves that run side by side without touching.

    Ten neighbours then reach from one to the next, so the `cut` is high, but the closest hardly do.
    """
    closest = points.graph(context).neighbors.indices[:, :_CLOSEST]
    thin = cut > _CROSSING and len(points) >= max(_THIN_ROWS, _THIN_ROWS_EACH * (labels.max() + 1))
    return bool(thin and (labels[closest] != labels[:, None]).mean() < _RARER * cut)


def mean_silhouette(points: Points, labels: Ints, context: Context) -> float:
    """Rows set aside as noise count as 0, or the lumps in any cloud would pass for groups."""
    widths = np.nan_to_num(silhouettes(points, labels, context))
    return float(np.average(widths, weights=points.weights))


@compiled
def _edge_weights(
    starts: NDArray[np.int32], ends: NDArray[np.int32], weights: Floats, labels: Ints
) -> tuple[Floats, Floats]:
    """For each cluster and then the noise: the weight of its edges, and of those that leave it."""
    volumes, leaving = np.zeros(labels.max() + 2), np.zeros(labels.max() + 2)
    for row, label in enumerate(labels):
        for edge in range(starts[row], starts[row + 1]):
            volumes[label] += weights[edge]
            leaving[label] += weights[edge] * (labels[ends[edge]] != label)
    return volumes, leaving
