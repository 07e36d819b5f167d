"""Silhouettes under any metric, without a matrix or a table of rows by clusters.

The rows being scored sit in the lanes of a panel, and the clusters stream past one after another.
So a row needs only three running numbers, however many clusters there are.
"""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.scores.groups import Groups
from service.simd.jit import compiled
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import WIDTH, fill, larger, load, smaller, store, where


def widths(points: Points, scored: Ints, owners: Ints, groups: Groups, context: Context) -> Floats:
    """The silhouettes of the `scored` rows, whose clusters among `groups` are `owners`."""
    metric, sizes = points.metric, groups.sizes
    kernel, panels = metric.kernel(), metric.pack(points.rows.read(scored))
    rows, own, out = points.rows.read(groups.members), *np.zeros((2, len(panels) * WIDTH))
    own[: len(scored)] = owners
    context.each(
        lambda block: _fill(
            kernel, rows, groups.weights, groups.bounds, sizes, panels, own, out, *block
        ),
        blocks(len(scored), len(rows) * metric.pair_seconds),
    )
    # A row alone in its cluster, or at no distance from anything, has 0 / 0 and scores 0.
    return np.where((sizes[owners] > 1) & ~np.isnan(out[: len(scored)]), out[: len(scored)], 0.0)


@compiled
def _fill(
    kernel: Kernel,
    rows: Floats,
    weights: Floats,
    bounds: Ints,
    sizes: Floats,
    panels: Floats,
    owners: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    scratch, distances = scratch_for(kernel), np.empty(WIDTH)
    for panel in range(start // WIDTH, (stop + WIDTH - 1) // WIDTH):
        inside, outside = fill(0), fill(np.inf)
        for cluster in range(len(sizes)):
            total = fill(0)
            for row in range(bounds[cluster], bounds[cluster + 1]):
                measure(kernel, rows, row, panels, panel, scratch, np.inf, distances)
                total += load(distances, 0) * weights[row]
            at_home = load(owners, panel) == cluster
            inside = where(at_home, total * (1 / (sizes[cluster] - 1)), inside)
            outside = where(at_home, outside, smaller(outside, total * (1 / sizes[cluster])))
        store(out, panel, (outside - inside) / larger(inside, outside))
