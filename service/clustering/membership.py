"""How firmly a row belongs to its cluster, and how unusual it is, under any algorithm and metric.

Each cluster is represented by *prototypes*: its centre where the algorithm has one, and otherwise
a sample of its members. A row's distance to a cluster is that to the centre, or the mean over the
nearest few members. Fitted rows and new rows are measured alike.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from service.clustering.centers import centers
from service.clustering.labellers import NOISE, Anchors, Labeller, Mixture, standardized
from service.clustering.mixture.gaussians import NEGLIGIBLE, log_densities
from service.clustering.result import Clustering
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.matrix import cross_matrix
from service.geometry.points import Points
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.simd.jit import compiled, inlined
from service.simd.lanes import (
    WIDTH,
    bits,
    fill,
    least_of,
    load,
    lowest_bit,
    pointer,
    smaller,
    where,
)

# The clusters share this many sampled members, within these bounds for each. Every row is measured
# against them all, which must take less time than finding its label did.
_SAMPLED, _FEWEST_MEMBERS, _MOST_MEMBERS = 128, 2, 64
_NEAREST_MEMBERS = 4
# The outlier score ranks a row among all fitted rows, or as many as can be measured in this time.
_RANKED_SECONDS, _FEWEST_RANKED = 2.0, 2000
_EVEN_KNOTS, _TOP_KNOTS = 384, 128
_BLOCK_CELLS = 1 << 18
# Many probabilities round to 1. This much of the confidence by distance still ranks those rows.
_TIE_BREAK = 1e-6
# Confidence fades in a row that is more than this many times as far from its cluster as expected.
_TOO_FAR = 2


class Membership(NamedTuple):
    """A value per row."""

    distance: Floats
    confidence: Floats
    runner_up: Ints
    outlier: Floats


@dataclass(frozen=True)
class Prototypes:
    """Only arrays, so it can be stored. Cluster i owns `rows[starts[i]:starts[i + 1]]`."""

    rows: Rows
    starts: Ints
    labels: Ints
    """Each cluster's label. When every row is noise, the noise stands in as the only cluster."""
    sizes: Floats
    knots: Floats
    """Rising values of how unusual the fitted rows are."""
    shares: Floats
    """The share of the fitted rows below each knot."""
    reach: Floats
    """One distance, within which nearly all rows lie from their cluster."""

    @classmethod
    def of(cls, points: Points, clustering: Clustering, context: Context) -> Self:
        count = int(clustering.labels.max()) + 1
        groups = clustering.labels if count else np.zeros(len(points), np.int64)
        sizes = np.bincount(groups + 1, points.weights)[1:].astype(np.float64)
        rows, starts = _choose(points, clustering.labeller, groups, count, context)
        labels, unset = np.arange(count) if count else np.array([NOISE]), np.zeros(1)
        draft = cls(rows, starts, labels, sizes, unset, unset, unset)
        affordable = int(_RANKED_SECONDS / _row_seconds(points.metric, len(rows)))
        chosen = points.sample(max(affordable, _FEWEST_RANKED), context.rng(3))
        ranked = points if len(chosen) == len(points) else points.take(chosen)
        own = clustering.labels[chosen]
        found = draft._measure(points.metric, clustering.labeller, ranked.rows, own, context)
        knots, shares = _quantiles(found.outlier, ranked.weights)
        members = found.distance[groups[chosen] != NOISE]
        reach = np.quantile(np.append(members, 0), [0.99], method="higher")
        return replace(draft, knots=knots, shares=shares, reach=reach)

    def renumbered(self, numbers: Ints) -> Self:
        return replace(self, labels=numbers[self.labels])

    def places(self, labels: Ints) -> Ints:
        """Which of the clusters each label is, or -1."""
        table = np.full(max(self.labels.max(), labels.max(initial=0)) + 2, -1)
        table[self.labels] = np.arange(len(self.labels))
        table[NOISE] = -1
        return table[labels]

    def measure(
        self, metric: Metric, labeller: Labeller, rows: Rows, labels: Ints, context: Context
    ) -> Membership:
        found = self._measure(metric, labeller, rows, labels, context)
        # Being likelier here than elsewhere means little for a row that is far from everything,
        # or that a broad Gaussian took from the edge of a narrow one next to it.
        limit = _TOO_FAR * np.minimum(found.outlier, self.reach)
        far = np.flatnonzero(found.distance > limit)
        found.confidence[far] *= np.square(limit[far] / found.distance[far])
        return found._replace(outlier=np.interp(found.outlier, self.knots, self.shares, 0, 1))

    def _measure(
        self, metric: Metric, labeller: Labeller, rows: Rows, labels: Ints, context: Context
    ) -> Membership:
        """`outlier` is still the distance to the nearest ordinary cluster, and nothing fades."""
        count, own, ordinary = len(rows), self.places(labels), _ordinary(self.sizes)
        found = Membership(np.empty(count), np.empty(count), np.empty_like(own), np.empty(count))
        step, alone = max(WIDTH, _BLOCK_CELLS // (len(self.rows) + rows.width)), context.single()

        def measure_block(block: slice) -> None:
            part = Membership._make(field[block] for field in found)
            distances = cross_matrix(metric, rows.take(block), self.rows, alone)
            _by_distance(distances, self.starts, ordinary, own[block], part)
            if isinstance(labeller, Mixture):
                values = standardized(rows.read(block), labeller.origin, labeller.axes)
                logs = log_densities(labeller.gaussians, values)
                _by_density(logs, self.places(labeller.labels), own[block], part)

        context.each(measure_block, [slice(at, at + step) for at in range(0, count, step)])
        return found._replace(runner_up=np.append(self.labels, NOISE)[found.runner_up])


def membership_cost(metric: Metric, rows: int, prototypes: int = _SAMPLED) -> Cost:
    return Cost(1e-3 + rows * _row_seconds(metric, prototypes), 200 * rows)


def _row_seconds(metric: Metric, prototypes: int) -> float:
    return 2e-7 + max(prototypes, WIDTH) * metric.pair_seconds


def _choose(
    points: Points, labeller: Labeller, groups: Ints, count: int, context: Context
) -> tuple[Rows, Ints]:
    """The prototypes' `rows` and `starts`: the centres if there are any, or else some members."""
    if isinstance(labeller, Mixture):
        rule = points.metric.laws.center
        return Rows(centers(points, groups, count, rule, context)), np.arange(count + 1)
    if isinstance(labeller, Anchors) and count == (labeller.labels != NOISE).sum() > 0:
        return labeller.rows.take(np.argsort(labeller.labels)[-count:]), np.arange(count + 1)
    most = int(np.clip(_SAMPLED // max(count, 1), _FEWEST_MEMBERS, _MOST_MEMBERS))
    # Systematic sampling of each cluster's shuffled rows, in which a row counts by its weight.
    order = np.lexsort((context.rng(4).random(len(points)), groups))
    order = order[groups[order] != NOISE]
    sizes = np.bincount(groups[order], points.weights[order])
    taken = np.minimum(sizes, most).astype(np.int64)
    starts, owners = np.append(0, np.cumsum(taken)), np.repeat(np.arange(len(taken)), taken)
    within = (np.arange(starts[-1]) - starts[owners] + 0.5) * (sizes / taken)[owners]
    before = (np.cumsum(sizes) - sizes)[owners]
    places = np.searchsorted(np.cumsum(points.weights[order]), before + within)
    return points.rows.take(order[places]), starts


def _ordinary(sizes: Floats) -> Flags:
    """Which clusters are not just a few outliers, whose rows would otherwise look typical.

    Those have one row or under a tenth of the median row's cluster, and under √(all rows).
    """
    rising = np.sort(sizes)
    usual = rising[np.searchsorted(np.cumsum(rising), sizes.sum() / 2)]
    return np.asarray(sizes >= min(max(usual / 10, 2), np.sqrt(sizes.sum()), usual))


def _quantiles(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The `knots` and `shares`: evenly spaced quantiles, and each of the highest values."""
    knots, places = np.unique(np.nan_to_num(values), return_inverse=True)
    counts = np.bincount(places, weights)
    below = (np.cumsum(counts) - counts) / counts.sum()
    even = np.searchsorted(below, np.linspace(0, 1, _EVEN_KNOTS), "right") - 1
    top = np.arange(len(knots))[-_TOP_KNOTS:]
    kept = np.unique(np.concatenate([even, np.minimum(even + 1, top[-1]), top]))
    return knots[kept], below[kept]


@compiled
def _by_distance(
    distances: Floats, starts: Ints, ordinary: Flags, own: Ints, found: Membership
) -> None:
    """From the distances to the prototypes. Noise is measured against its nearest cluster."""
    padded, lanes = np.zeros(distances.shape[1] + WIDTH), np.arange(float(WIDTH))
    for row in range(len(distances)):
        for at in range(distances.shape[1]):
            padded[at] = distances[row, at]
        mine, other, runner_up, unusual = np.inf, np.inf, -1, np.inf
        for cluster in range(len(ordinary)):
            start, count = starts[cluster], starts[cluster + 1] - starts[cluster]
            distance = padded[start]
            if count > 1:
                # A cluster beyond the nearest two so far changes nothing, so a bound will do.
                bound = np.inf if cluster == own[row] else max(other, unusual)
                distance = _mean_of_nearest(padded, start, count, lanes, bound)
            if cluster == own[row]:
                mine = distance
            elif distance < other:
                other, runner_up = distance, cluster
            if ordinary[cluster]:
                unusual = min(unusual, distance)
        found.distance[row] = other if own[row] < 0 else mine
        found.confidence[row] = 1 - mine / other if mine < other else 0.0
        found.runner_up[row], found.outlier[row] = runner_up, unusual


@inlined
def _mean_of_nearest(
    distances: Floats, start: int, count: int, lanes: Floats, bound: float
) -> float:
    """The mean distance to a cluster's nearest members, or infinity if all are beyond `bound`.

    The members are dealt to the SIMD lanes, and only the nearest in each lane counts, which spares
    a sort. One distance of 0 is passed over, as a sampled row must not count as its own neighbour.
    """
    lane, nearest = load(lanes, 0), fill(np.inf)
    for first in range(0, count, WIDTH):
        run = load(pointer(distances, start + first), 0)
        nearest = smaller(where(lane < count - first, run, np.inf), nearest)
    closest = least_of(nearest)
    if closest > bound:
        return np.inf
    total, wanted = 0.0, min(_NEAREST_MEMBERS, count - 1)
    for _ in range(wanted + (closest == 0)):
        least = least_of(nearest)
        total += least
        nearest = where(lane == lowest_bit(bits(nearest <= least)), np.inf, nearest)
    return total / wanted


@compiled
def _by_density(logs: Floats, clusters: Ints, own: Ints, found: Membership) -> None:
    """Replaces the confidence and the runner-up by those of a mixture's probabilities.

    `outlier` stays a distance, as a Gaussian stretches to hold its outliers.
    """
    for row in range(len(own)):
        best, second, mine, total = -np.inf, -np.inf, 0.0, 0.0
        for part in range(len(clusters)):
            best = max(best, logs[part, row])
        for part, cluster in enumerate(clusters):
            log = logs[part, row]
            density = np.exp(log - best) if log > best - NEGLIGIBLE else 0.0
            total += density
            if cluster == own[row]:
                mine += density
            elif log > second:
                second, found.runner_up[row] = log, cluster
        probability = mine / total if total else 0.0
        found.confidence[row] = probability * (1 - _TIE_BREAK * (1 - found.confidence[row]))
