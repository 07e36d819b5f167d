"""Whether a clustering found groups, or only cut one group into slices.

It is set beside the best that can be done on a `reference`, which holds one group. A low sum of
squares shows compact groups even where they touch, and a low cut shows groups of any shape.
"""

import numpy as np

from schemas.algorithms import NJW, AlgorithmOptions, Genie, KMeans
from service.clustering import registry
from service.clustering.auto.evidence import CLEAN_CUT, evidence_for, is_separate
from service.clustering.auto.reference import Cloud
from service.clustering.auto.sample import sample_of
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

# A figure must stay under a share of the reference's. For a pair (a, b) that share is a − b/√rows,
# as few rows fall into groups more often by chance.
_BELL, _BOX = (0.86, 0.2), (0.94, 0.5)
_CUT = 0.76, 1.2
# The graph shows nothing with fewer rows than these, in the table or per cluster.
_FEWEST_ROWS, _ROWS_PER_CLUSTER = 30, 4
# With more clusters, the eigenvectors of a reference take too long.
_SPECTRAL_CLUSTERS = 50
# Clusters touch at a higher cut than this, if they average enough rows to hold their neighbours.
_TOUCHING_CUT, _ROOMY_CLUSTER = 0.12, 25


def is_clear(points: Points, labels: Ints, context: Context) -> bool:
    sample, chosen = sample_of(points, context)
    labels, context = labels[chosen], context.quiet().unmetered()
    k = len(np.unique(labels[labels != NOISE]))
    if k < 2:
        return False
    cloud = Cloud.of(sample, context)
    if _is_compact(cloud, labels, k, context):
        return True
    if len(sample) < max(_FEWEST_ROWS, _ROWS_PER_CLUSTER * k):
        return False
    # Groups that lie side by side along a common factor, such as size, part only once whitened.
    clouds = [cloud, *cloud.whitened()]
    return any(_is_parted(own, labels, k, context) for own in clouds)


def do_touch(points: Points, labels: Ints, context: Context) -> bool:
    """Whether many near neighbours lie across a border, as when real groups are sliced further."""
    sample, chosen = sample_of(points, context)
    labels = labels[chosen]
    if len(sample) < _ROOMY_CLUSTER * (labels.max() + 1) or (labels == NOISE).any():
        return False
    return evidence_for(sample, labels, context.quiet().unmetered()).cut > _TOUCHING_CUT


def _is_compact(cloud: Cloud, labels: Ints, k: int, context: Context) -> bool:
    """A skewed or even spread is easier to slice than a bell, so a box must be beaten too."""

    def least(points: Points) -> float:
        return _unexplained(points, _labels(points, KMeans(restarts=3), k, context))

    def beats(own: float, limit: tuple[float, float], bell: bool) -> bool:
        return own < _share(limit, cloud.points) * least(cloud.reference(bell, context)) - 1e-9

    own = _unexplained(cloud.points, labels)
    return beats(own, _BELL, bell=True) and beats(min(own, least(cloud.points)), _BOX, bell=False)


def _is_parted(cloud: Cloud, labels: Ints, k: int, context: Context) -> bool:
    reference = cloud.reference(True, context)
    algorithms: list[AlgorithmOptions] = [KMeans(restarts=3), Genie()]
    algorithms += [NJW()] * (k <= _SPECTRAL_CLUSTERS)
    own = evidence_for(cloud.points, labels, context).cut
    if is_separate(cloud.points, labels, own, context):
        return True
    return all(
        own + CLEAN_CUT
        < _share(_CUT, cloud.points)
        * (evidence_for(reference, _labels(reference, one, k, context), context).cut + CLEAN_CUT)
        for one in algorithms
    )


def _share(limit: tuple[float, float], points: Points) -> float:
    return float(limit[0] - limit[1] / np.sqrt(points.weights.sum()))


def _labels(points: Points, options: AlgorithmOptions, k: int, context: Context) -> Ints:
    settled = options.model_copy(update={"k": min(k, len(points))})
    return registry.fit(points, settled, context).labels


def _unexplained(points: Points, labels: Ints) -> float:
    """The share of the sum of squares that is not between clusters. Noise explains none of it."""
    weights, rows = points.weights, points.rows.whole()
    centered = rows - np.average(rows, axis=0, weights=weights)
    centered /= np.abs(centered).max() or 1
    sums = np.array([np.bincount(labels - NOISE, weights * own)[1:] for own in centered.T])
    sizes = np.bincount(labels - NOISE, weights)[1:]
    between = (np.square(sums).sum(axis=0) / np.maximum(sizes, 1)).sum()
    return float(1 - between / ((weights @ np.square(centered)).sum() or 1))
