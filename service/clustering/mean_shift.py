"""Mean shift with a flat window, which moves to the metric's own centre of the rows inside it."""

from functools import partial

import numpy as np

from schemas.algorithms import MeanShift
from service.arrays import Flags, Floats, Ints
from service.clustering.centers import centers
from service.clustering.density import rows_holding, typical_radius
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, measure, scratch_for
from service.compiled.lanes import WIDTH, lowest_bit
from service.context import Context
from service.cost import Cost
from service.metrics.base import Metric
from service.pairwise.blocks import blocks
from service.pairwise.points import Points

_TYPICAL_STEPS, _MOST_STEPS = 20, 300
# Windows start from this many rows, and from more until every row lies in one.
_STARTS = 256
_SAMPLE_ROWS, _MARGIN = 500, 1.5
# The rows of several windows are copied out together, up to this many numbers.
_BATCH_CELLS = 2_000_000


def cost(options: MeanShift, metric: Metric, rows: int) -> Cost:
    width = len(metric.layout.names) + 1
    # A narrow window starts from every row, and a wide one holds many.
    pairs = rows * (rows + _TYPICAL_STEPS * min(rows, _STARTS))
    centring = min(rows, _STARTS) * (2e-4 + rows * width * 3e-8)
    memory = 8 * (8 * rows * (width + 8) + 8 * min(_BATCH_CELLS, rows**2 * width))
    return Cost(pairs * metric.pair_seconds + centring, memory)


def fit(points: Points, options: MeanShift, context: Context) -> Clustering:
    metric, count, inner = points.metric, len(points), context.unmetered()
    bandwidth = options.bandwidth or _default_bandwidth(points, inner)
    starts = _spaced(metric, points.rows, bandwidth, inner)
    starts[points.sample(_STARTS, context.rng(1))] = True
    peaks, masses, converged = _climb(points, points.rows[starts], bandwidth, context)
    peaks = peaks[np.argsort(-masses, kind="stable")]
    peaks = peaks[_spaced(metric, peaks, bandwidth, inner)]
    nearest = Anchors(np.arange(len(peaks)), peaks).bind(metric)(points.rows, inner)
    present, labels = np.unique(nearest, return_inverse=True)
    labeller = Anchors(np.arange(len(present)), peaks[present])
    used = options.model_copy(update={"bandwidth": bandwidth})
    return Clustering(labels.reshape(count), used, labeller, converged)


def _default_bandwidth(points: Points, context: Context) -> float:
    sample = points.take(points.sample(_SAMPLE_ROWS, context.rng()))
    crowd = rows_holding(sample, np.sqrt(len(sample)))
    return typical_radius(sample, crowd, _MARGIN, context)


def _climb(
    points: Points, starts: Floats, bandwidth: float, context: Context
) -> tuple[Floats, Floats, bool]:
    """Where the windows come to rest, the weight inside each, and whether all of them did.

    A window that reaches a place already visited would only repeat that path, so it stops.
    """
    visited = {row.tobytes(): place for place, row in enumerate(starts)}
    size = max(1, _BATCH_CELLS // points.rows.size)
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
    copies = Points(points.metric, points.rows.take(members, axis=0), points.weights[members])
    k = int(held.sum())
    labels = np.repeat(np.arange(k), sizes[held])
    masses[held] = np.bincount(labels, copies.weights)
    moved[held] = centers(copies, labels, k, points.metric.laws.center, context)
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
