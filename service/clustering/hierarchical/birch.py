"""BIRCH: one pass gathers the rows into subclusters of bounded radius, and Ward merges those.

The subclusters are one flat level, searched exactly: that costs about what merging them does.
Each is a weight, a mean and a sum of squares about that mean, which no offset can cancel.
"""

from typing import NamedTuple

import numpy as np

from schemas.algorithms import Birch
from service.clustering.hierarchical import ward
from service.clustering.hierarchical.hierarchy import TIE, cut
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.numerics.forest import linkage
from service.simd.jit import compiled
from service.simd.lanes import WIDTH, bits, least_of, lowest_bit, pointer
from service.simd.norms import sum_of_squares

# The default threshold is this share of the median gap between neighbours in a sample.
_SAMPLE_ROWS, _GAP_SHARE = 1000, 0.7
# This many halvings take any float to 0.
_MOST_HALVINGS = 2100


class _Subclusters(NamedTuple):
    means: Floats
    """As panels, infinite where there is none yet."""
    weights: Floats
    squares: Floats


def cost(options: Birch, metric: Metric, rows: int) -> Cost:
    """At worst every row is a subcluster."""
    merging = ward.cost(rows, len(metric.layout.names))
    return Cost(2 * merging.seconds, 2 * merging.memory)


def fit(points: Points, options: Birch, context: Context) -> Clustering:
    """Without `k`, the subclusters are the clusters."""
    threshold, inner = options.threshold or _default_threshold(points, context), context.unmetered()
    unit = points.metric.unit
    for _ in range(_MOST_HALVINGS):
        means = _summarize(points, threshold / unit, inner)
        owners = Anchors(np.arange(len(means)), Rows(means)).bind(points.metric)(points.rows, inner)
        weights = np.bincount(owners, points.weights, len(means)).astype(np.float64)
        held = weights > 0
        if held.sum() >= (options.k or 1):
            break
        threshold = min(threshold / 2, unit * float(np.ptp(points.rows.whole(), axis=0).max()))
    else:
        raise UnusableError(
            f"The rows are too close together to form k={options.k} subclusters. "
            "Use a smaller `k`, or scale=standard."
        )
    if options.threshold not in (None, threshold):
        context.warn(
            "option_adjusted",
            f"threshold={options.threshold:g} leaves fewer than k={options.k} subclusters, "
            f"so {threshold:g} was used.",
        )
    means, count = means[held], int(held.sum())
    clusters = np.arange(count)
    if options.k is not None:
        tree = ward.merge_all(means, weights[held], context.stage(0.5, 1))
        clusters = cut(linkage(tree, count), count, options.k)
    used = options.model_copy(update={"threshold": threshold})
    return Clustering(clusters[np.cumsum(held)[owners] - 1], used, Anchors(clusters, Rows(means)))


def _default_threshold(points: Points, context: Context) -> float:
    sample = points.take(points.sample(_SAMPLE_ROWS, context.rng())).euclidean()
    gaps = sample.neighbors(1, context.unmetered()).distances
    return (_GAP_SHARE * points.metric.unit * float(np.median(gaps)) if gaps.size else 0) or 1.0


def _summarize(points: Points, threshold: float, context: Context) -> Floats:
    """The subclusters' means. Rows come shuffled, as sorted ones would pull each mean along."""
    count, m, found = len(points), points.rows.width, 0
    means = np.full(((count + WIDTH - 1) // WIDTH, m, WIDTH), np.inf)
    state, order = (
        _Subclusters(means, np.zeros(count), np.zeros(count)),
        context.rng(1).permutation(count),
    )
    for start, stop in blocks(count, count * points.metric.pair_seconds / 2):
        context.checkpoint()
        block = order[start:stop]
        found = _absorb(state, found, points.rows.read(block), points.weights[block], threshold)
    return np.ascontiguousarray(
        means[: found // WIDTH + 1].transpose(0, 2, 1).reshape(-1, m)[:found]
    )


@compiled
def _absorb(
    state: _Subclusters, found: int, rows: Floats, weights: Floats, threshold: float
) -> int:
    """Each row joins its nearest subcluster if that stays narrow enough, or else starts one."""
    means, m = state.means, rows.shape[1]
    for row in range(len(rows)):
        nearest, best, weight = 0, np.inf, weights[row]
        for panel in range((found + WIDTH - 1) // WIDTH):
            squares = sum_of_squares(pointer(rows, row * m), pointer(means, panel * m * WIDTH), m)
            if least_of(squares) < best * (1 - TIE):
                best = least_of(squares)
                nearest = panel * WIDTH + lowest_bit(bits(squares <= best * (1 + TIE)))
        total = state.weights[nearest] + weight
        scatter = state.squares[nearest] + best * state.weights[nearest] * weight / total
        if found and scatter / total < threshold * threshold:
            state.weights[nearest], state.squares[nearest] = total, scatter
            for column in range(m):
                gap = rows[row, column] - means[nearest // WIDTH, column, nearest % WIDTH]
                means[nearest // WIDTH, column, nearest % WIDTH] += gap * weight / total
        else:
            state.weights[found] = weight
            for column in range(m):
                means[found // WIDTH, column, found % WIDTH] = rows[row, column]
            found += 1
    return found
