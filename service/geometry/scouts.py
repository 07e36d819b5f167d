"""Spares a spanning tree the search from rows deep inside their component.

One row of each run of 32 finds the nearest row of another component. By the triangle inequality,
its companions are at least that far from one, less their distance to it.
"""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.search.index import Index
from service.geometry.search.tree_search import Scope, search
from service.simd.jit import compiled
from service.simd.kernel import Kernel, gather, measure, scratch_for
from service.simd.lanes import WIDTH
from service.simd.norms import SLACK


def scout(index: Index, order: Ints, scope: Scope, radius: float, context: Context) -> Floats:
    """A lower bound on each row's distance out of its group. Also lowers the scope's ceilings."""
    scouts, groups, floors = order[::WIDTH].copy(), scope.query_groups, scope.query_floors
    slots, ceilings = np.empty_like(groups), np.full(len(scouts), 2 * radius)
    slots[scouts] = np.arange(len(scouts))
    own = scope._replace(query_slots=slots, ceilings=ceilings, row_floors=np.empty(0))
    found, distances = search(index, index.rows, scouts, 1, own, context)
    lengths = np.maximum(distances[:, 0], np.maximum(floors[scouts], floors[found[:, 0]]))
    np.minimum.at(scope.ceilings, groups[scouts], lengths)
    return _clearances(index.metric.kernel(), index.rows.whole(), order, groups, ceilings)


@compiled
def _clearances(kernel: Kernel, rows: Floats, order: Ints, groups: Ints, clear: Floats) -> Floats:
    scratch, out, bounds = scratch_for(kernel), np.empty(WIDTH), np.zeros(len(order))
    panel = np.empty((1, rows.shape[1], WIDTH))
    for run in range(len(clear)):
        members = order[run * WIDTH : (run + 1) * WIDTH]
        gather(rows, members, WIDTH, panel)
        measure(kernel, rows, members[0], panel, 0, scratch, np.inf, out)
        for lane, row in enumerate(members):
            if groups[row] == groups[members[0]]:
                bounds[run * WIDTH + lane] = clear[run] / SLACK - out[lane] * SLACK
    return bounds
