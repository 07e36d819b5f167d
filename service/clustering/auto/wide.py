"""The default for wide tables such as embeddings: Leiden's communities, on all the rows.

Such a table may hold a hundred topics, and a sample shows only the largest. But modularity cuts
groups with few dimensions into patches, and a graph of noise has no communities, so those tables
are left to the usual contest.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from schemas.algorithms import Leiden
from schemas.candidates import Candidate, CountScore
from service.clustering.auto.evidence import CLEAN_CUT, mean_silhouette
from service.clustering.auto.sample import sample_of
from service.clustering.graph.leiden import communities, graph_of, summed
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

# The fewest rows and columns: of vectors, and of plain numeric columns.
_SMALLEST = {True: (100, 32), False: (500, 64)}
_FEWEST_DIRECTIONS, _SAMPLE_ROWS = 10, 256
# With more of the edge weight than this between communities, the graph is mostly noise.
_NOISY_CUT = 0.4
# From a cut above the first, half the resolution is taken if it leaves under the second's share
# of that cut, and no more than twice the first: even noise can be halved at a cut of 0.25.
_LEAKY_CUT, _MENDED = 0.05, 0.4
# Twice the resolution is taken if the log of the count rises by this many times the rise in cut.
_CHEAP_SPLITS = 20
_MOST_DOUBLINGS = 3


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
    rows, columns = _SMALLEST[vectors]
    numeric = points.metric.laws.encoding == "numeric"
    if not numeric or len(points) < rows or len(points.metric.layout.names) < columns:
        return False
    sample = points.rows.read(slice(0, None, 1 + len(points) // _SAMPLE_ROWS))
    centered = sample - sample.mean(axis=0)
    centered /= np.abs(centered).max() or 1
    products = centered @ centered.T
    return bool(np.trace(products) ** 2 >= _FEWEST_DIRECTIONS * np.square(products).sum())


def choose(
    points: Points, k: int | None, least: int, most: int, context: Context
) -> tuple[Leiden, list[Partition]] | None:
    """The options, and the partitions that were weighed. None if the graph shows no communities."""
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
        if coarser.k < 2 or coarser.cut > min(_MENDED * best.cut, 2 * _LEAKY_CUT):
            break
        best = coarser
    if best.cut > _NOISY_CUT or best.k < 2:
        return None
    if k:
        return Leiden(k=k), []
    # It also joins small groups that have only a few edges between them.
    while best.cut > CLEAN_CUT and 1 <= best.resolution < 2**_MOST_DOUBLINGS:
        finer = at(2 * best.resolution)
        if finer.k <= best.k or log(finer.k / best.k) < _CHEAP_SPLITS * (finer.cut - best.cut):
            break
        best = finer
    bounded = min(max(best.k, least), most)
    options = Leiden(resolution=best.resolution) if bounded == best.k else Leiden(k=bounded)
    return options, list(tried.values())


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
