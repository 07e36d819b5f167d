"""Complete, average and Ward linkage by the nearest-neighbour chain.

A cluster has a *line*, its distances to all the others, from when the chain first reaches it.
A merge rewrites only the line of the new cluster; any other line catches up on the merges it
missed when it is next read. So memory is read along lines only, and as the chain finishes one
region before the next, few lines exist at a time.
"""

from typing import NamedTuple

import numpy as np

from service.clustering.distance_cache import DistanceSource, source_cost, source_of
from service.clustering.hierarchical.hierarchy import TIE, by_rising_length, empty_tree
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.metrics.base import Metric
from service.numerics.forest import Tree
from service.simd.jit import compiled, inlined
from service.simd.kernel import measure, scratch_for
from service.simd.lanes import (
    WIDTH,
    Lanes,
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

_RULES = ("complete", "average", "ward")
_COMPLETE, _AVERAGE, _WARD = range(3)
# A distance that overflows counts as this, since infinity marks the rows that are merged already.
_FARTHEST = 1e295


class _State(NamedTuple):
    """A cluster is named by its lowest row."""

    rule: int
    lines: Floats
    """Room for the worst case. The system provides only the part that gets used.
    Under Ward's rule they hold squared heights."""
    free: Ints
    """The unused lines, as a stack."""
    line_of: Ints
    seen: Ints
    """Per cluster, how many merges its line reflects."""
    weights: Floats
    sizes: Floats
    sides: Floats
    """Per merge, the sizes of the two clusters."""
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
        "This linkage may hold a distance for every pair of rows. "
        "Use algorithm=genie or linkage=single, which don't",
    )


def merge_all(points: Points, rule: str, context: Context) -> Tree:
    count, source = len(points), source_of(points, 1, context.stage(0, 0.5))
    tree = empty_tree(count)
    weights = np.append(points.weights, np.ones(-count % WIDTH))
    state = _State(
        rule=_RULES.index(rule),
        lines=np.empty((count, len(weights))),
        free=np.arange(count)[::-1].copy(),
        line_of=np.full(count, -1),
        seen=np.zeros(count, np.int64),
        weights=weights,
        sizes=weights.copy(),
        sides=np.empty((count, 2)),
        chain=np.zeros(count, np.int64),
        links=np.full(count, np.inf),
        chained=np.zeros(count, np.bool_),
        counts=np.array([1, count]),
    )
    for start, stop in blocks(count - 1, cost(points.metric, count).seconds / count):
        context.checkpoint(0.5 + 0.5 * start / count)
        _merge(source, state, tree, start, stop)
    return by_rising_length(
        tree._replace(lengths=np.sqrt(tree.lengths)) if rule == "ward" else tree
    )


@compiled
def _merge(source: DistanceSource, state: _State, tree: Tree, start: int, stop: int) -> None:
    scratch, lines, chain = scratch_for(source.kernel), state.lines, state.chain
    for done in range(start, stop):
        depth = state.counts[0]
        while True:
            top = chain[depth - 1]
            line = _current_line(source, state, tree, top, done, scratch)
            other, distance = _nearest(lines[line])
            # Two lines can disagree by rounding, so `chained` guards against a cycle.
            if distance >= state.links[depth - 1] * (1 - TIE) or state.chained[other]:
                break
            state.chained[top] = True
            chain[depth], state.links[depth] = other, distance
            depth += 1
        before = chain[depth - 2]
        _current_line(source, state, tree, before, done, scratch)
        left, right = min(top, before), max(top, before)
        tree.left[done], tree.right[done], tree.lengths[done] = left, right, state.links[depth - 1]
        state.sides[done, 0], state.sides[done, 1] = state.sizes[left], state.sizes[right]
        kept, dropped = lines[state.line_of[left]], lines[state.line_of[right]]
        for panel in range(len(source.panels)):
            a, b = load(kept, panel), load(dropped, panel)
            store(
                kept,
                panel,
                larger(a, b)
                if state.rule == _COMPLETE
                else _mix(state, tree, done, a, b, load(state.sizes, panel)),
            )
        state.sizes[left] += state.sizes[right]
        state.seen[left], state.chained[before], state.chained[top] = done + 1, False, False
        state.free[state.counts[1]] = state.line_of[right]
        state.counts[1] += 1
        # An empty chain starts again from row 0, which always names a cluster.
        state.counts[0] = max(depth - 2, 1)


@inlined
def _current_line(
    source: DistanceSource, state: _State, tree: Tree, row: int, done: int, scratch: Floats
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
            if state.rule == _WARD:
                size = 2 / (1 / load(state.weights, panel) + 1 / state.weights[row])
                store(line, panel, load(line, panel) * load(line, panel) * size)
            store(line, panel, smaller(load(line, panel), _FARTHEST))
        for spare in range(len(state.seen), len(line)):
            line[spare] = np.inf
        line[row] = np.inf
    for merge in range(state.seen[row], done):
        left, right = np.uint64(tree.left[merge]), np.uint64(tree.right[merge])
        a, b = line[left], line[right]
        line[left] = (
            max(a, b)
            if state.rule == _COMPLETE
            else _mix(state, tree, merge, a, b, state.sizes[row])
        )
        line[right] = np.inf
    state.seen[row] = done
    return int(state.line_of[row])


@inlined
def _mix(state: _State, tree: Tree, merge: int, a: Lanes, b: Lanes, size: Lanes) -> Lanes:
    """The distance to a merged cluster from others of `size`, at `a` and `b` from its sides.

    The last three are all lanes or all plain numbers.
    """
    left, right = state.sides[merge, 0], state.sides[merge, 1]
    if state.rule == _AVERAGE:
        return a * (left / (left + right)) + b * (right / (left + right))
    total = left + right + size
    return (
        a * ((left + size) / total)
        + b * ((right + size) / total)
        - tree.lengths[merge] * (size / total)
    )


@inlined
def _nearest(line: Floats) -> tuple[int, float]:
    lowest = fill(np.inf)
    for panel in range(len(line) // WIDTH):
        lowest = smaller(lowest, load(line, panel))
    limit, panel = least_of(lowest) + abs(least_of(lowest)) * TIE, 0
    while least_of(load(line, panel)) > limit:
        panel += 1
    other = panel * WIDTH + lowest_bit(bits(load(line, panel) <= limit))
    return other, line[other]
