"""Complete and average linkage by the nearest-neighbour chain.

A cluster has a *line*, its distances to all the others, from when the chain first reaches it.
A merge rewrites only the line of the new cluster; any other line catches up on the merges it
missed when it is next read. So memory is read along lines only, and as the chain finishes one
region before the next, few lines exist at a time.
"""

from typing import NamedTuple

import numpy as np

from service.arrays import Flags, Floats, Ints
from service.clustering.hierarchy import TIE, by_rising_length, empty_tree
from service.clustering.source import Source, source_cost, source_of
from service.compiled.jit import compiled, inlined
from service.compiled.kernel import measure, scratch_for
from service.compiled.lanes import (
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
from service.context import Context
from service.cost import Cost
from service.metrics.base import Metric
from service.pairwise.blocks import blocks
from service.pairwise.points import Points
from service.pairwise.spanning_tree import Tree


class _State(NamedTuple):
    """A cluster goes by its lowest row."""

    lines: Floats
    """Room for the worst case. The system provides only the part that gets used."""
    free: Ints
    """The unused lines, as a stack."""
    line_of: Ints
    seen: Ints
    """Per cluster, how many merges its line reflects."""
    sizes: Floats
    shares: Floats
    """Per merge, the left side's share of the rows."""
    chain: Ints
    links: Floats
    """The distance from each cluster of the chain to the one before."""
    chained: Flags
    counts: Ints
    """The length of the chain, and the number of free lines."""


def cost(metric: Metric, rows: int) -> Cost:
    reading = source_cost(metric, rows, 1)
    return Cost(
        reading.seconds + 2e-9 * rows**2,
        reading.memory + 8 * rows * (rows + WIDTH),
        "Complete and average linkage may hold a distance for every pair of rows. "
        "Use algorithm=genie or linkage=single, which don't",
    )


def merge_all(points: Points, average: bool, context: Context) -> Tree:
    count, source = len(points), source_of(points, context.stage(0, 0.5))
    tree = empty_tree(count)
    state = _State(
        lines=np.empty((count, len(source.panels) * WIDTH)),
        free=np.arange(count)[::-1].copy(),
        line_of=np.full(count, -1),
        seen=np.zeros(count, np.int64),
        sizes=points.weights.copy(),
        shares=np.empty(count),
        chain=np.zeros(count, np.int64),
        links=np.full(count, np.inf),
        chained=np.zeros(count, np.bool_),
        counts=np.array([1, count]),
    )
    for start, stop in blocks(count - 1, cost(points.metric, count).seconds / count):
        context.checkpoint(0.5 + 0.5 * start / count)
        _merge(source, state, tree, average, start, stop)
    return by_rising_length(tree)


@compiled
def _merge(source: Source, state: _State, tree: Tree, average: bool, start: int, stop: int) -> None:
    scratch, lines, chain = scratch_for(source.kernel), state.lines, state.chain
    for done in range(start, stop):
        depth = state.counts[0]
        while True:
            top = chain[depth - 1]
            line = _current_line(source, state, tree, average, top, done, scratch)
            other, distance = _nearest(lines[line])
            # Two lines can disagree by rounding, which must not lead the chain in a circle.
            if distance >= state.links[depth - 1] * (1 - TIE) or state.chained[other]:
                break
            state.chained[top] = True
            chain[depth], state.links[depth] = other, distance
            depth += 1
        before = chain[depth - 2]
        _current_line(source, state, tree, average, before, done, scratch)
        left, right = min(top, before), max(top, before)
        tree.left[done], tree.right[done], tree.lengths[done] = left, right, state.links[depth - 1]
        total = state.sizes[left] + state.sizes[right]
        share = state.shares[done] = state.sizes[left] / total
        kept, dropped = lines[state.line_of[left]], lines[state.line_of[right]]
        for panel in range(len(source.panels)):
            a, b = load(kept, panel), load(dropped, panel)
            store(kept, panel, a * share + b * (1 - share) if average else larger(a, b))
        state.sizes[left], state.seen[left], state.chained[before] = total, done + 1, False
        state.chained[top] = False
        state.free[state.counts[1]] = state.line_of[right]
        state.counts[1] += 1
        # An empty chain starts again from row 0, whose cluster keeps that name.
        state.counts[0] = max(depth - 2, 1)


@inlined
def _current_line(
    source: Source, state: _State, tree: Tree, average: bool, row: int, done: int, scratch: Floats
) -> int:
    """The cluster's line after `done` merges. It is infinite at itself and at merged rows."""
    fresh = state.line_of[row] < 0
    if fresh:
        state.counts[1] -= 1
        state.line_of[row] = state.free[state.counts[1]]
    line = state.lines[state.line_of[row]]
    if fresh:
        for panel in range(len(source.panels)):
            out = pointer(line, panel * WIDTH)
            measure(source.kernel, source.rows, row, source.panels, panel, scratch, np.inf, out)
        for spare in range(len(state.sizes), len(line)):
            line[spare] = np.inf
        line[row] = np.inf
    for merge in range(state.seen[row], done):
        left, right = np.uint64(tree.left[merge]), np.uint64(tree.right[merge])
        a, b, share = line[left], line[right], state.shares[merge]
        line[left] = a * share + b * (1 - share) if average else max(a, b)
        line[right] = np.inf
    state.seen[row] = done
    return int(state.line_of[row])


@inlined
def _nearest(line: Floats) -> tuple[int, float]:
    lowest = fill(np.inf)
    for panel in range(len(line) // WIDTH):
        lowest = smaller(lowest, load(line, panel))
    limit, panel = least_of(lowest) * (1 + TIE), 0
    while least_of(load(line, panel)) > limit:
        panel += 1
    other = panel * WIDTH + lowest_bit(bits(load(line, panel) <= limit))
    return other, line[other]
