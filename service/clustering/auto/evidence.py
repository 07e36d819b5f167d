"""Label-free evidence for a clustering, in shares that mean the same under every metric."""

from dataclasses import dataclass

import numpy as np

from service.arrays import Ints
from service.clustering.auto.sample import sample_of
from service.clustering.labellers import NOISE
from service.clustering.result import Clustering
from service.clustering.spectral.affinity import neighbor_graph
from service.context import Context
from service.pairwise.points import Points


@dataclass(frozen=True)
class Evidence:
    cut: float
    """The mean share of a cluster's ties to nearest neighbours that leave it."""
    score: float
    """Higher is better."""


def weigh(points: Points, clustering: Clustering, context: Context) -> Evidence:
    sample, chosen = sample_of(points, context)
    cut = leaving_share(sample, clustering.labels[chosen], context)
    return Evidence(cut, -float(np.log(cut + 1e-3)))


def leaving_share(points: Points, labels: Ints, context: Context) -> float:
    if len(np.unique(labels[labels != NOISE])) < 2:
        return 1.0
    edges = neighbor_graph(points, context).tocoo()
    groups = np.unique(labels, return_inverse=True)[1]
    owners = groups[edges.row]
    leaving = np.bincount(owners, edges.data * (owners != groups[edges.col]))
    return float((leaving / np.bincount(owners, edges.data)).mean())
