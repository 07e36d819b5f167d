"""A quick look for compact groups in a sample, to guide the algorithms that take no k.

No formula in the distances alone suits both two large groups and eight small ones, so the
defaults of those algorithms start from a formula and are then fitted to these groups.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points, matrix_points
from service.metrics.base import Metric
from service.scores.internal import silhouettes

SAMPLE_ROWS = 500
_MOST_GROUPS, _FEWEST_ROWS = 24, 3
_SIZE_SHARE, _STRAY_SHARE = 0.85, 0.05
# Silhouettes: under a weak one there are no groups, and a group that reaches the last is plain.
_WEAK, _WEAK_RANKS, _PLAIN = 0.2, 0.45, 0.7
# One bell curve cut in two has a silhouette of up to this, falling with its dimensions.
_CHANCE, _CHANCE_DECAY = 0.62, 0.7


class SampleGroups(NamedTuple):
    sample: Points
    distances: Floats
    labels: Ints
    """A group for each row of the sample; all 0 when none were found."""

    @property
    def group_count(self) -> int:
        return int(self.labels.max()) + 1

    def smallest_size(self, points: Points) -> float:
        """A number of distinct rows that even the smallest group has with some to spare."""
        smallest = np.bincount(self.labels).min() * len(points) / len(self.sample)
        return max(_FEWEST_ROWS, _SIZE_SHARE * float(smallest))

    def gap(self) -> float:
        """The least distance between rows of different groups."""
        return float(self.distances[self.labels[:, None] != self.labels].min(initial=np.inf))


def cost(metric: Metric, rows: int) -> Cost:
    pairs = min(rows, SAMPLE_ROWS) ** 2
    return Cost(pairs * (metric.pair_seconds + 1e-7), 48 * pairs)


def find_groups(points: Points, context: Context) -> SampleGroups:
    sample = points.take(points.sample(SAMPLE_ROWS, context.rng()))
    distances = sample.matrix(context.unmetered())
    # Both branches round the distances, so that equal ones stay equal after a change of units.
    if points.metric.laws.saturates:
        # Its distances level off even inside a group, so groups show only in their order.
        _, places, counts = np.unique(distances.round(12), return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts)[places] / places.size
        kept, labels = _best_cut(ranks, _WEAK_RANKS, context.single())
    else:
        relative = (distances / (distances.max() or 1)).astype(np.float32)
        kept, labels = _best_cut(relative.astype(np.float64), _WEAK, context.single())
    return SampleGroups(sample.take(kept), distances[np.ix_(kept, kept)], labels)


def _best_cut(distances: Floats, weak: float, context: Context) -> tuple[Ints, Ints]:
    """The cut with the best silhouette above chance, or a finer one whose groups are all plain."""
    count = len(distances)
    best, chosen = 0.0, (np.arange(count), np.zeros(count, np.int64))
    among, chance = None, 1.0
    for kept, groups in _cuts(distances):
        # Strays only ever grow in number from one cut to the next.
        if among is None or len(kept) != len(among):
            matrix = distances[np.ix_(kept, kept)]
            among = matrix_points(matrix)
            chance = max(weak, _CHANCE / _dimensions(matrix) ** _CHANCE_DECAY)
        widths = silhouettes(among, groups, context)
        score = widths.sum() / count
        worst = (np.bincount(groups, widths) / np.bincount(groups)).min()
        if score > max(best, chance) or worst >= _PLAIN:
            best, chosen = max(best, score), (kept, groups)
    return chosen


def _cuts(distances: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Ever finer cuts of Ward's hierarchy: the rows left in groups of a few, and those groups."""
    count = len(distances)
    if count < 2 * _FEWEST_ROWS or not distances.any():
        return
    from scipy.cluster.hierarchy import fcluster, linkage

    merges = linkage(distances[np.triu_indices(count, 1)], "ward")
    for k in range(2, _MOST_GROUPS + 1):
        cut = fcluster(merges, k, "maxclust")
        kept = np.flatnonzero(np.bincount(cut)[cut] >= _FEWEST_ROWS)
        if len(kept) < (1 - _STRAY_SHARE) * count:
            return
        if (groups := np.unique(cut[kept], return_inverse=True)[1]).any():
            yield kept, groups


def _dimensions(distances: Floats) -> float:
    """How many equally wide directions would spread the rows like this."""
    inner = distances**2
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1)[:, None]
    return max(1.0, float(inner.trace() ** 2 / (np.square(inner).sum() or 1)))
