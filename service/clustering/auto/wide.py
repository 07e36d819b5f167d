"""The default for wide tables such as embeddings: Leiden's communities, on all the rows.

Such a table may hold a hundred topics, and a sample shows only the largest. But modularity cuts
groups with few dimensions into patches, and a graph of noise has no communities, so those tables
are left to the usual contest.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from schemas.algorithms import AutoAlgorithm, Leiden
from schemas.candidates import Candidate, CountScore
from service.clustering import registry
from service.clustering.auto.evidence import CLEAN_CUT, mean_silhouette
from service.clustering.auto.sample import sample_of
from service.clustering.graph.leiden import communities, graph_of, summed
from service.clustering.result import Clustering
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

# The fewest rows and columns of a wide table.
_SMALLEST_VECTORS, _SMALLEST_PLAIN = (100, 32), (500, 64)
_FEWEST_DIRECTIONS, _SAMPLE_ROWS = 10, 256
# With more of the edge weight than this between communities, the graph is mostly noise.
_NOISY_CUT = 0.4
# A cut above this may run through one large group, so half the resolution is tried.
_LEAKY_CUT = 0.05
# That is kept if it leaves this share of the cut at most, and is below the cut at which even noise
# can be halved.
_MENDED_SHARE, _MENDED_CUT = 0.4, 0.1
# Twice the resolution is taken if the log of the count rises by this many times the rise in cut.
_CHEAP_SPLITS = 20
_MOST_DOUBLINGS = 3
# Communities that are merged down to k must keep this share of the modularity at resolution 1.
_KEPT_MODULARITY = 1 / 3


@dataclass(frozen=True)
class Partition:
    resolution: float
    labels: Ints
    cut: float
    """The share of the edge weight that lies between communities."""
    modularity: float

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def is_wide(points: Points, vectors: bool) -> bool:
    """Whether the rows spread in many directions, by their covariance's participation ratio."""
    rows, columns = _SMALLEST_VECTORS if vectors else _SMALLEST_PLAIN
    numeric = points.metric.laws.encoding == "numeric"
    if not numeric or len(points) < rows or len(points.metric.layout.names) < columns:
        return False
    sample = points.rows.read(slice(0, None, 1 + len(points) // _SAMPLE_ROWS))
    centered = sample - sample.mean(axis=0)
    centered /= np.abs(centered).max() or 1
    products = centered @ centered.T
    return bool(np.trace(products) ** 2 >= _FEWEST_DIRECTIONS * np.square(products).sum())


def fit(
    points: Points, given: AutoAlgorithm, least: int, most: int, context: Context
) -> tuple[Clustering, list[Partition]] | None:
    """The clustering and the partitions that were weighed, or None if communities don't suit."""
    searched = registry.searched(points, Leiden(search=given.search))
    if (found := _weigh_resolutions(searched, not given.k, context)) is None:
        return None
    (best, tried), rest = found, context.unmetered()
    k = given.k or min(max(best.k, least), most)
    options = Leiden(k=k, search=given.search)
    if not given.k and k == best.k:
        options = Leiden(resolution=best.resolution, search=given.search)
    clustering = registry.fit(points, options, rest)
    # Where communities form no larger groups, merging them leaves one giant and a few strays.
    kept = _measured(searched, clustering.labels, 0, rest).modularity / tried[0].modularity
    if k < best.k and kept < _KEPT_MODULARITY:
        return None
    return clustering, [] if given.k else tried


def _weigh_resolutions(
    points: Points, may_refine: bool, context: Context
) -> tuple[Partition, list[Partition]] | None:
    """The best partition and all that were tried, from resolution 1. None if they show noise."""
    graph_of(points, context.stage(0, 0.7))
    tried: dict[float, Partition] = {}

    def at(resolution: float) -> Partition:
        if resolution not in tried:
            labels = communities(points, resolution, context.unmetered())
            tried[resolution] = _measured(points, labels, resolution, context)
        return tried[resolution]

    best = at(1.0)
    # Modularity splits a group that holds most of the rows, at the price of many edges.
    while best.cut > _LEAKY_CUT and best.resolution > 2**-_MOST_DOUBLINGS:
        coarser = at(best.resolution / 2)
        if coarser.k < 2 or coarser.cut > min(_MENDED_SHARE * best.cut, _MENDED_CUT):
            break
        best = coarser
    if best.cut > _NOISY_CUT or best.k < 2:
        return None
    # It also joins small groups that have only a few edges between them.
    while may_refine and best.cut > CLEAN_CUT and 1 <= best.resolution < 2**_MOST_DOUBLINGS:
        finer = at(2 * best.resolution)
        if finer.k <= best.k or log(finer.k / best.k) < _CHEAP_SPLITS * (finer.cut - best.cut):
            break
        best = finer
    return best, list(tried.values())


def described(
    points: Points, labels: Ints, tried: list[Partition], context: Context
) -> tuple[list[Candidate], list[CountScore] | None]:
    """The `candidates` and `by_k` of a result with these labels. Their score is the modularity."""
    final, sizes = _measured(points, labels, 0, context), np.bincount(labels, points.weights)
    candidate = Candidate(
        algorithm="leiden",
        metric=points.metric.options.metric,
        k=final.k,
        chosen=True,
        score=round(final.modularity, 3),
        cut=round(final.cut, 6),
        balance=round(float(sizes.min() / sizes.mean()), 6),
        reason="The rows spread in many directions, where the communities of their neighbour "
        f"graph do best: {final.cut:.1%} of its edge weight lies between clusters.",
    )
    if not tried:
        return [candidate], None
    sample, chosen = sample_of(points, context)
    by_k = [
        CountScore(
            k=k,
            score=round(own.modularity, 3),
            silhouette=round(mean_silhouette(sample, own.labels[chosen], context), 3),
            algorithm="leiden",
            too_small=False,
        )
        for k, own in sorted({own.k: own for own in [*tried, final]}.items())
    ]
    return [candidate], by_k


def _measured(points: Points, labels: Ints, resolution: float, context: Context) -> Partition:
    between = summed(graph_of(points, context), labels)
    shares = between.sum(axis=1) / between.sum()
    cut = float(1 - between.trace() / between.sum())
    return Partition(resolution, labels, cut, float(1 - cut - np.square(shares).sum()))
