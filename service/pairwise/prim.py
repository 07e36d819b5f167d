"""The minimum spanning tree of a few rows, by Prim's method: every pair, and no set-up."""

import numpy as np

from service.arrays import Floats
from service.compiled.jit import compiled
from service.compiled.kernel import Kernel, measure, scratch_for
from service.compiled.lanes import (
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
def prim_edges(kernel: Kernel, rows: Floats, panels: Floats, floors: Floats) -> Floats:
    """A line per edge: its length, lower row and higher row. Equal edges rank by their rows."""
    count, places = len(rows), len(panels) * WIDTH
    scratch, out, edges = scratch_for(kernel), np.empty(WIDTH), np.empty((count - 1, 3))
    # A row that has joined the tree gets an infinite floor, and so no further edge.
    raised, lengths, partners = np.full(places, np.inf), np.full(places, np.inf), np.zeros(places)
    for row in range(count):
        raised[row] = floors[row]
    newest = 0
    for edge in range(count - 1):
        raised[newest] = lengths[newest] = np.inf
        lowest = fill(np.inf)
        for panel in range(len(panels)):
            measure(kernel, rows, newest, panels, panel, scratch, np.inf, out)
            offer = larger(larger(load(out, 0), load(raised, panel)), floors[newest])
            length, partner = load(lengths, panel), load(partners, panel)
            better = (offer < length) | ((offer == length) & (partner > newest))
            store(partners, panel, where(better, newest, partner))
            store(lengths, panel, smaller(offer, length))
            lowest = smaller(lowest, load(lengths, panel))
        least, best = least_of(lowest), (np.inf, np.inf)
        for panel in range(len(panels)):
            tied = bits(load(lengths, panel) == least)
            while tied:
                row = panel * WIDTH + lowest_bit(tied)
                tied &= tied - 1
                ends = min(float(row), partners[row]), max(float(row), partners[row])
                if ends < best:
                    best, newest = ends, row
        edges[edge, 0], edges[edge, 1], edges[edge, 2] = least, best[0], best[1]
    return edges
