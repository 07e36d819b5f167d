"""The minimum spanning tree of a few rows, by Prim's method: every pair, and no set-up."""

import numpy as np

from service.core.arrays import Floats
from service.numerics.forest import Tree, sorted_tree
from service.simd.jit import compiled
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import (
    WIDTH,
    bits,
    fill,
    larger,
    least_of,
    load,
    lowest_bit,
    smaller,
    store,
    where,
)


@compiled
def prim_tree(kernel: Kernel, rows: Floats, panels: Floats, floors: Floats) -> Tree:
    """Equal edges rank by their rows."""
    count, places = len(rows), len(panels) * WIDTH
    scratch, out, edges = scratch_for(kernel), np.empty(WIDTH), np.empty((count - 1, 3))
    # The rows outside the tree fill the first places. Past them an infinite floor bars any edge.
    panels, outside = panels.copy(), np.arange(places)
    raised, lengths, partners = np.full(places, np.inf), np.full(places, np.inf), np.zeros(places)
    for row in range(count):
        raised[row] = floors[row]
    taken = 0  # The place of the row that joins next.
    for edge in range(count - 1):
        newest, last = outside[taken], count - 1 - edge
        outside[taken], partners[taken] = outside[last], partners[last]
        raised[taken], lengths[taken] = raised[last], lengths[last]
        raised[last] = lengths[last] = np.inf
        for column in range(panels.shape[1]):
            panels[taken // WIDTH, column, taken % WIDTH] = panels[
                last // WIDTH, column, last % WIDTH
            ]
        lowest = fill(np.inf)
        for panel in range(-(-last // WIDTH)):
            measure(kernel, rows, newest, panels, panel, scratch, np.inf, out)
            offer = larger(larger(load(out, 0), load(raised, panel)), floors[newest])
            length = load(lengths, panel)
            # The partner is the nearer of the old and the newest row, or on a tie the lower.
            old = where(offer < length, np.inf, load(partners, panel))
            store(partners, panel, smaller(where(length < offer, np.inf, newest), old))
            store(lengths, panel, smaller(offer, length))
            lowest = smaller(lowest, load(lengths, panel))
        least, best = least_of(lowest), (np.inf, np.inf)
        tied = bits(lowest == least)
        while tied:
            for place in range(lowest_bit(tied), last, WIDTH):
                if lengths[np.uint64(place)] == least:
                    own, partner = float(outside[place]), partners[place]
                    ends = min(own, partner), max(own, partner)
                    if ends < best:
                        best, taken = ends, place
            tied &= tied - 1
        edges[edge, 0], edges[edge, 1], edges[edge, 2] = least, best[0], best[1]
    return sorted_tree(edges, np.argsort(edges[:, 0], kind="mergesort"))
