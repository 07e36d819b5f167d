"""k-medoids by FasterPAM: swap a medoid for another row as soon as that lowers Σ d.

The candidates are judged a panel at a time, each in its own lane, in one pass over the rows.
"""

from typing import NamedTuple

import numpy as np

from schemas.algorithms import KMedoids
from service.clustering.distance_cache import DistanceSource, source_cost, source_of
from service.clustering.kmeans.seeding import choose_seeds, is_sampled, seeding_draws
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.metrics.base import Metric
from service.simd.jit import compiled
from service.simd.kernel import measure, pack_chosen, scratch_for
from service.simd.lanes import (
    WIDTH,
    bits,
    fill,
    larger,
    least_of,
    load,
    lowest_bit,
    pointer,
    smaller,
    store,
)

_TYPICAL_PASSES, _MOST_PASSES = 4, 100
# A thread looks this far ahead for a swap. Its work is wasted if an earlier panel has one.
_LOOK_AHEAD_SECONDS = 1e-3
# A swap must gain this share of Σ d, so that rounding never decides one.
_LEAST_GAIN = 1e-11


class _Ranking(NamedTuple):
    """Per row, its nearest medoid and the next, as places among the medoids."""

    places: Ints
    distances: Floats


def cost(options: KMedoids, metric: Metric, rows: int) -> Cost:
    reading = source_cost(metric, rows, _TYPICAL_PASSES)
    swaps = (options.k or 8) * (1e-4 + 30 * rows * metric.pair_seconds)
    return Cost(reading.seconds + swaps, reading.memory + 512 * rows)


def fit(points: Points, options: KMedoids, k: int, context: Context) -> Clustering:
    count, weights, rng = len(points), points.weights, context.rng()
    source = source_of(points, _TYPICAL_PASSES, context.stage(0, 0.2))
    draws = seeding_draws(rng, 1, k)[0]
    medoids = np.unique(choose_seeds(source, weights, False, is_sampled(points), draws))
    if len(medoids) < k:  # Distinct rows at distance 0 from a seed are never drawn.
        medoids = np.append(medoids, np.setdiff1d(np.arange(count), medoids)[: k - len(medoids)])
    ranking = _Ranking(np.empty((count, 2), np.int64), np.empty((count, 2)))
    _rank(source, medoids, ranking, -1)
    order = rng.permutation(len(source.panels))
    converged = _improve(points, source, medoids, ranking, order, context.stage(0.2, 1))
    # Ranking afresh in the rows' order settles ties as the labeller will.
    medoids.sort()
    _rank(source, medoids, ranking, -1)
    labels = ranking.places[:, 0].copy()
    labels[medoids] = np.arange(k)
    objective = float((ranking.distances[:, 0] * weights).sum())
    labeller = Anchors(np.arange(k), points.rows.take(medoids))
    return Clustering(labels, options, labeller, converged, objective, medoids)


def _improve(
    points: Points,
    source: DistanceSource,
    medoids: Ints,
    ranking: _Ranking,
    order: Ints,
    context: Context,
) -> bool:
    """Go round the panels until a whole round finds no swap, as one thread would."""
    panels, count, inner = len(order), len(points), context.unmetered()
    reading = source_cost(points.metric, count, _TYPICAL_PASSES).seconds
    panel_seconds = reading / _TYPICAL_PASSES / panels
    share, twice = max(1, int(_LOOK_AHEAD_SECONDS / panel_seconds)), np.tile(order, 2)
    position, end, threads = 0, panels, 1
    while position < end < _MOST_PASSES * panels:
        context.checkpoint(position / (position + _TYPICAL_PASSES * panels / 2))
        ahead = twice[position % panels :][: min(end - position, share * threads)]
        threads = context.threads
        for tried, row, place in inner.each(
            lambda part: _first_swap(source, points.weights, ranking, len(medoids), part),
            [ahead[start : start + share] for start in range(0, len(ahead), share)],
        ):
            position += tried
            if row >= 0:
                medoids[place], end = row, position + panels
                _rank(source, medoids, ranking, place)
                # While swaps are frequent, a second thread's work would nearly always be wasted.
                threads = 1 if 2 * tried <= share else threads
                break
    return position >= end


@compiled
def _first_swap(
    source: DistanceSource, weights: Floats, ranking: _Ranking, k: int, panels: Ints
) -> tuple[int, int, int]:
    """How many panels it took to find a gain, the row to swap in (or -1), and the place for it."""
    scratch, out = scratch_for(source.kernel), np.empty(WIDTH)
    # The cost of removing each medoid: per candidate, and from rows that no candidate is near.
    losses, common = np.empty((k, WIDTH)), np.empty(k)
    for tried, panel in enumerate(panels):
        for place in range(k):
            store(losses, place, 0)
            common[place] = 0
        changes, total = fill(0), 0.0
        for row in range(len(weights)):
            first, second = ranking.distances[row, 0], ranking.distances[row, 1]
            own, weight = np.uint64(ranking.places[row, 0]), weights[row]
            total += weight * first
            if measure(source.kernel, source.rows, row, source.panels, panel, scratch, second, out):
                change = smaller(load(out, 0), second) - first
                changes += smaller(change, 0) * weight
                store(losses, own, load(losses, own) + larger(change, 0) * weight)
            else:
                common[own] += weight * (second - first)
        margin, best, chosen, vacated = _LEAST_GAIN * total, 0.0, -1, -1
        for place in range(k):
            sums = changes + load(losses, place) + common[place]
            if total > 0 and least_of(sums) < best - margin:
                best, vacated = least_of(sums), place
                chosen = panel * WIDTH + lowest_bit(bits(sums <= best + margin))
        if chosen >= 0:
            return tried + 1, min(chosen, len(weights) - 1), vacated
    return len(panels), -1, -1


@compiled
def _rank(source: DistanceSource, medoids: Ints, ranking: _Ranking, swapped: int) -> None:
    """Rank the medoids for the rows that a swap at this place affects; with -1, for all rows."""
    (kernel, rows, panels, members), (places, distances) = source, ranking
    scratch, out, k = scratch_for(kernel), np.empty(WIDTH), len(medoids)
    packed = pack_chosen(members, panels.shape[1], medoids)
    line = np.empty(len(panels) * WIDTH)
    for panel in range(len(panels) if swapped >= 0 else 0):
        target = pointer(line, panel * WIDTH)
        measure(kernel, rows, medoids[swapped], panels, panel, scratch, np.inf, target)
    for row in range(len(places)):
        lost = swapped < 0 or places[row, 0] == swapped or places[row, 1] == swapped
        if not lost and line[row] >= distances[row, 1]:
            continue
        first, second, nearest, following = np.inf, np.inf, 0, 0
        for panel in range(len(packed)):
            if not measure(kernel, rows, row, packed, panel, scratch, second, out):
                continue
            for place in range(panel * WIDTH, min(k, (panel + 1) * WIDTH)):
                distance = out[place % WIDTH]
                if distance < first:
                    first, second, nearest, following = distance, first, place, nearest
                elif distance < second:
                    second, following = distance, place
        distances[row, 0], distances[row, 1] = first, second
        places[row, 0], places[row, 1] = nearest, following
