"""The nearest of a few rows, such as centres: many queries are measured against each in turn."""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.exact import Neighbors
from service.metrics.base import Metric
from service.simd.jit import compiled, inlined
from service.simd.kernel import Kernel, gather, measure, scratch_for
from service.simd.lanes import WIDTH, fill, larger, load, smaller, store, where


def nearest_of_few(metric: Metric, rows: Rows, queries: Rows, context: Context) -> Neighbors:
    kernel, few, count = metric.kernel(), rows.whole(), len(queries)
    indices, distances = np.empty(count, np.int64), np.empty(count)
    parts = [slice(*block) for block in blocks(count, len(few) * metric.pair_seconds, 24)]
    context.each(lambda at: _scan(kernel, few, queries.read(at), indices[at], distances[at]), parts)
    return Neighbors(indices[:, None], distances[:, None])


@inlined
def two_nearest(
    kernel: Kernel, rows: Floats, panels: Floats, panel: int, scratch: Floats, out: Floats
) -> None:
    """Three lines in `out`: each lane's nearest row, its distance, and that of the next nearest."""
    best, second, winner = fill(np.inf), fill(np.inf), fill(0)
    for row in range(len(rows)):
        measure(kernel, rows, row, panels, panel, scratch, np.inf, out)
        distance = load(out, 0)
        second = smaller(second, larger(best, distance))
        winner = where(distance < best, row, winner)
        best = smaller(distance, best)
    store(out, 0, winner)
    store(out, 1, best)
    store(out, 2, second)


@compiled
def _scan(kernel: Kernel, rows: Floats, queries: Floats, indices: Ints, distances: Floats) -> None:
    scratch, out = scratch_for(kernel), np.empty((3, WIDTH))
    panel, every = np.empty((1, queries.shape[1], WIDTH)), np.arange(len(queries))
    for first in range(0, len(queries), WIDTH):
        gather(queries, every[first:], WIDTH, panel)
        two_nearest(kernel, rows, panel, 0, scratch, out)
        for lane in range(min(WIDTH, len(queries) - first)):
            at = np.uint64(first + lane)
            indices[at], distances[at] = int(out[0, lane]), out[1, lane]
