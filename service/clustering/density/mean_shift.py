"""Mean shift with a flat window, which moves to the metric's own centre of the rows inside it."""

from functools import partial

import numpy as np

from schemas.algorithms import MeanShift
from service.clustering import default_estimates
from service.clustering.centers import centers, medoid
from service.clustering.density.crowding import rows_holding, typical_radius
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.scores.external import adjusted_rand
from service.simd.jit import compiled
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import WIDTH, lowest_bit

_TYPICAL_STEPS, _MOST_STEPS = 20, 300
# Windows start from this many rows, and from more until every row lies in one.
_STARTS = 256
_MARGIN = 1.5
# The default bandwidth narrows by this factor, with fewer windows, while it merges groups.
_NARROWING, _MOST_TRIALS, _TRIAL_STARTS = 0.92, 32, 32
# Narrowing stops once this many widths agree this well.
_PLATEAU, _AGREED = 5, 0.995
# Agreement is the adjusted Rand index less this per extra cluster, and must reach the least.
_EXTRA_CLUSTER, _LEAST_AGREEMENT = 0.01, 0.3
# The rows of several windows are copied out together, up to this many numbers.
_BATCH_CELLS = 2_000_000


def cost(options: MeanShift, metric: Metric, rows: int) -> Cost:
    width = len(metric.layout.names) + 1
    # A narrow window starts from every row, and a wide one holds many.
    pairs = rows * (rows + _TYPICAL_STEPS * min(rows, _STARTS))
    centring = min(rows, _STARTS) * (2e-4 + rows * width * 3e-8)
    memory = 8 * (8 * rows * (width + 8) + 8 * min(_BATCH_CELLS, rows**2 * width))
    climbing = Cost(pairs * metric.pair_seconds + centring, memory)
    if options.bandwidth:
        return climbing
    trials = _MOST_TRIALS * _TRIAL_STARTS * min(rows, default_estimates.SAMPLE_ROWS)
    return (
        climbing
        + default_estimates.cost(metric, rows)
        + Cost(trials * (metric.pair_seconds + 1e-6), 0)
    )


def fit(points: Points, options: MeanShift, context: Context) -> Clustering:
    bandwidth = options.bandwidth or _default_bandwidth(points, context.unmetered())
    labels, labeller, converged = _cluster(points, bandwidth, _STARTS, context)
    used = options.model_copy(update={"bandwidth": bandwidth})
    return Clustering(labels, used, labeller, converged)


def _cluster(
    points: Points, bandwidth: float, windows: int, context: Context
) -> tuple[Ints, Anchors, bool]:
    metric, inner = points.metric, context.unmetered()
    starts = _spaced(metric, points.rows.whole(), bandwidth, inner)
    starts[points.sample(windows, context.rng(1))] = True
    peaks, masses, converged = _climb(points, points.rows.read(starts), bandwidth, context)
    peaks = peaks[np.argsort(-masses, kind="stable")]
    peaks = peaks[_spaced(metric, peaks, bandwidth, inner)]
    nearest = Anchors(np.arange(len(peaks)), Rows(peaks)).bind(metric)(points.rows, inner)
    present, labels = np.unique(nearest, return_inverse=True)
    return labels, Anchors(np.arange(len(present)), Rows(peaks[present])), converged


def _default_bandwidth(points: Points, context: Context) -> float:
    """A width that is safe for one group, narrowed to where it best finds a sample's groups."""
    groups = default_estimates.find_groups(points, context)
    sample = groups.sample
    min_samples = rows_holding(sample, min(np.sqrt(len(sample)), groups.smallest_size(sample)))
    widest = typical_radius(sample, min_samples, _MARGIN, context)
    if groups.group_count == 1:
        return widest
    agreements: list[float] = []
    for trial in range(_MOST_TRIALS):
        labels = _cluster(sample, widest * _NARROWING**trial, _TRIAL_STARTS, context)[0]
        excess = _EXTRA_CLUSTER * max(0, labels.max() + 1 - groups.group_count)
        agreements.append(adjusted_rand(groups.labels, labels) - excess)
        if 1 - excess < max(agreements) or sum(np.array(agreements) > _AGREED) == _PLATEAU:
            break
    if max(agreements) < _LEAST_AGREEMENT:
        return widest
    # At either end of the best widths, other rows or windows could tip the answer.
    best = np.flatnonzero(np.array(agreements) > max(agreements) - 1e-9)
    return float(widest * _NARROWING ** best[len(best) // 2])


def _climb(
    points: Points, starts: Floats, bandwidth: float, context: Context
) -> tuple[Floats, Floats, bool]:
    """Where the windows come to rest, the weight inside each, and whether all of them did.

    A window that reaches a place already visited would only repeat that path, so it stops.
    """
    visited = {row.tobytes(): place for place, row in enumerate(starts)}
    size = max(1, _BATCH_CELLS // points.rows.cells)
    shift = partial(_shift, points, points.panels, bandwidth, context.single())
    moving, successors, masses = starts, [], []
    for step in range(_MOST_STEPS):
        context.checkpoint(step / (step + _TYPICAL_STEPS))
        batches = [moving[first : first + size] for first in range(0, len(moving), size)]
        fresh = []
        for moved, inside in context.unmetered().each(shift, batches):
            masses += inside.tolist()
            for row in moved:
                known = len(visited)
                successors.append(visited.setdefault(row.tobytes(), known))
                if len(visited) > known:
                    fresh.append(row)
        if not fresh:
            break
        moving = np.array(fresh)
    # Paths end at a fixed place or, under some centres, in a loop; unfinished ones where they are.
    places = np.arange(len(successors))
    ends = np.where(np.array(successors) < len(places), successors, places)
    for _ in range(len(places).bit_length()):
        ends = ends[ends]
    ends, keys = np.unique(ends), list(visited)
    peaks = np.array([np.frombuffer(keys[end]) for end in ends])
    return peaks, np.array(masses)[ends], not fresh


def _shift(
    points: Points, panels: Floats, bandwidth: float, context: Context, windows: Floats
) -> tuple[Floats, Floats]:
    """The centre and the weight of the rows in each window. An empty window stays."""
    members, sizes = _inside(points.metric.kernel(), windows, panels, len(points), bandwidth)
    moved, masses, held = windows.copy(), np.zeros(len(windows)), sizes > 0
    if not len(members):
        return moved, masses
    k, weights, rule = int(held.sum()), points.weights[members], points.metric.laws.center
    labels = np.repeat(np.arange(k), sizes[held])
    masses[held] = np.bincount(labels, weights)
    if rule == "medoid":
        groups = np.split(members, np.cumsum(sizes[held])[:-1])
        moved[held] = points.rows.read(
            np.array([medoid(points, group, context) for group in groups])
        )
    else:
        moved[held] = centers(points.take(members), labels, k, rule, context)
    return moved, masses


def _spaced(metric: Metric, rows: Floats, radius: float, context: Context) -> Flags:
    """Which rows are kept when each kept one, in turn, drops the later ones within `radius`."""
    kernel, panels, kept = metric.kernel(), metric.pack(rows), np.ones(len(rows), np.bool_)
    for start, stop in blocks(len(rows), len(rows) * metric.pair_seconds):
        context.checkpoint()
        _thin(kernel, rows, panels, radius, kept, start, stop)
    return kept


@compiled
def _thin(
    kernel: Kernel, rows: Floats, panels: Floats, radius: float, kept: Flags, start: int, stop: int
) -> None:
    scratch, out = scratch_for(kernel), np.empty(WIDTH)
    for row in range(start, stop):
        for panel in range(row // WIDTH, len(panels) if kept[row] else 0):
            if measure(kernel, rows, row, panels, panel, scratch, radius, out):
                for other in range(
                    max(row + 1, panel * WIDTH), min(len(rows), (panel + 1) * WIDTH)
                ):
                    kept[other] &= out[other % WIDTH] > radius


@compiled
def _inside(
    kernel: Kernel, windows: Floats, panels: Floats, count: int, radius: float
) -> tuple[Ints, Ints]:
    """The rows of each window, one window after another, and how many each has."""
    scratch, out, found = scratch_for(kernel), np.empty(WIDTH), 0
    members, sizes = np.empty(len(windows) * count, np.int64), np.empty(len(windows), np.int64)
    for window in range(len(windows)):
        before = found
        for panel in range(len(panels)):
            near = measure(kernel, windows, window, panels, panel, scratch, radius, out)
            near &= (1 << min(WIDTH, count - panel * WIDTH)) - 1
            while near:
                members[found] = panel * WIDTH + lowest_bit(near)
                near &= near - 1
                found += 1
        sizes[window] = found - before
    return members[:found], sizes
