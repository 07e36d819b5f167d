"""Label-free evidence for a clustering, in shares that mean the same under every metric."""

from dataclasses import dataclass
from math import log

import numpy as np

from service.clustering.auto.sample import sample_of
from service.clustering.labellers import NOISE
from service.clustering.result import Clustering
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points
from service.scores.internal import silhouettes

# Cuts below this are all as good as none.
_CLEAN_CUT = 0.002


@dataclass(frozen=True)
class Evidence:
    cut: float
    """The mean share of a cluster's edges to nearest neighbours that leave it."""
    balance: float
    """The smallest cluster's size over the size that equal clusters of all the rows would have."""

    @property
    def terms(self) -> dict[str, float]:
        """Balance keeps a few outliers, which are easy to cut off, from passing for a cluster."""
        return {"cut": -log(self.cut + _CLEAN_CUT), "balance": log(self.balance) / 3}

    @property
    def score(self) -> float:
        """Higher is better; equal clusters with no edges between them get 6.2."""
        return sum(self.terms.values())


def weigh(points: Points, clustering: Clustering, context: Context) -> Evidence:
    sample, chosen = sample_of(points, context)
    return evidence_for(sample, clustering.labels[chosen], context)


def evidence_for(points: Points, labels: Ints, context: Context) -> Evidence:
    """Fewer than two clusters say nothing, and get the worst evidence."""
    sizes = np.bincount(labels - NOISE, points.weights)[1:]
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return Evidence(1.0, 1 / float(points.weights.sum()))
    graph = points.graph(context).affinity
    owners = np.repeat(labels - NOISE, np.diff(graph.indptr))
    leaving = np.bincount(owners, graph.data * (owners != labels[graph.indices] - NOISE))
    shares = leaving[present + 1] / np.bincount(owners, graph.data)[present + 1]
    balance = sizes[present].min() * len(present) / points.weights.sum()
    return Evidence(float(shares.mean()), float(balance))


def mean_silhouette(points: Points, labels: Ints, context: Context) -> float:
    """Rows set aside as noise count as 0, or the lumps in any cloud would pass for groups."""
    widths = np.nan_to_num(silhouettes(points, labels, context))
    return float(np.average(widths, weights=points.weights))
