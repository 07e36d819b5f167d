"""Distances for the algorithms that read every pair several times.

A cheap distance is computed again each time, which beats fetching it from a large matrix. Costly
ones, and those of a small table, are stored behind a kernel that looks them up, so the algorithms
see no difference.
"""

from typing import NamedTuple

import numpy as np

from service.core import strategy
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.metrics.base import Metric
from service.simd.kernel import Kernel, bind, emit, pack
from service.simd.lanes import WIDTH, Pointer, bits, load, pointer

_LOOK_UP_SECONDS = 1e-9


class DistanceSource(NamedTuple):
    """Run `kernel` on one of `rows` and one of `panels` for distances between the points."""

    kernel: Kernel
    rows: Floats
    panels: Floats
    members: Floats
    """What the panels were packed from: the rows, or their positions in a stored matrix."""


def measured_source(points: Points) -> DistanceSource:
    rows = points.rows.whole()
    return DistanceSource(points.metric.kernel(), rows, points.panels, rows)


def source_of(points: Points, passes: float, context: Context) -> DistanceSource:
    if not strategy.stores_distances(points.metric.pair_seconds, len(points), passes):
        return measured_source(points)
    positions = np.arange(len(points), dtype=np.float64).reshape(-1, 1)
    kernel = bind(look_up, np.arange(WIDTH))
    return DistanceSource(kernel, points.matrix(context), pack(positions, 1), positions)


def source_cost(metric: Metric, rows: int, passes: float) -> Cost:
    """Of reading every distance `passes` times."""
    if strategy.stores_distances(metric.pair_seconds, rows, passes):
        return Cost(rows**2 * (metric.pair_seconds / 2 + passes * _LOOK_UP_SECONDS), 8 * rows**2)
    return Cost(rows**2 * passes * metric.pair_seconds, 8 * rows * len(metric.layout.names))


def look_up(
    x: Pointer, panel: Pointer, m: int, lanes: Pointer, _: Pointer, limit: float, out: Pointer
) -> int:
    """`x` is a row of the matrix, and the panel holds positions in it, mostly consecutive ones."""
    if not bits(load(panel, 0) - load(lanes, 0) != panel[0]):
        return emit(out, load(pointer(x, int(panel[0])), 0), limit)
    for lane in range(WIDTH):
        out[lane] = x[int(panel[lane])]
    return emit(out, load(out, 0), limit)
