"""The exact search of the index, behind neighbours, votes, labels for new rows and spanning trees.

It finds each query's k nearest rows outside the query's own *group*, and within its *ceiling*.
For plain neighbours every row is its own group; for a spanning tree a group is a component.
Queries descend the index 32 at a time, so each panel is read once for all of them, and a search
that can prune nothing costs little more than measuring every pair.
"""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.rows import Rows
from service.geometry.search.index import Boxes, Index
from service.geometry.search.top_k import finish, offer
from service.simd.jit import compiled, inlined
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import (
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
    where,
)
from service.simd.norms import SLACK

NO_GROUP = -1.0
_BLOCKS_PER_THREAD = 8
_LARGEST = float(np.finfo(np.float64).max)


class Scope(NamedTuple):
    """What a search leaves out, and how far it looks. Groups are floats, to compare in lanes."""

    query_groups: Ints
    ceilings: Floats
    """Per group, the farthest distance of interest. The search lowers it as it finds rows, so
    the queries of one group compete for a single answer."""
    row_groups: Floats
    """Per place in the index's panels."""
    box_groups: Floats
    """Per box of the index, the group that all its rows share, or NO_GROUP."""
    query_floors: Floats
    """If not empty, a distance counts as at least the floors of both its rows."""
    row_floors: Floats


def search(
    index: Index,
    queries: Rows,
    order: Ints,
    k: int,
    scope: Scope,
    context: Context,
    kernel: Kernel | None = None,
) -> tuple[Ints, Floats]:
    """The nearest rows of `queries[order]`, in that order; ties go to the lower row.

    Places left empty hold row -1 at distance infinity. `order` should keep near queries together.
    A `kernel` measures the rows in the metric's place.
    """
    bounding, boxes = index.metric.bounding_kernel(), index.boxes
    kernel = kernel or index.metric.kernel()
    found, distances = np.empty((len(order), k), np.int64), np.empty((len(order), k))

    def run(block: tuple[int, int]) -> None:
        part = slice(*block)
        found[part], distances[part] = -1, np.inf
        _search(
            kernel,
            bounding,
            boxes,
            scope,
            queries.whole(),
            order[part],
            found[part],
            distances[part],
        )

    # Boxes leave about twice the rows to measure with each further column.
    measured = min(len(index.order) / 4, (WIDTH + k) << min(index.metric.dimensions, 30))
    pairs = measured if boxes.bounded else len(index.order)
    seconds = pairs * index.metric.pair_seconds + 5e-8 * k + 2e-7
    context.each(run, blocks(len(order), seconds, _BLOCKS_PER_THREAD * context.threads))
    return found, distances


class _Walk(NamedTuple):
    """One thread's working space."""

    bounds: Floats
    """For the node that is open on each level, each query's bound to each child."""
    keys: Floats
    """The order in which to visit those children; infinity once visited."""
    nodes: Ints
    active: Ints
    """The queries, as places in their packet, that may find something in the current node."""
    groups: Floats
    slots: Ints
    """The same groups as integers: each query's place among the ceilings."""
    queries: Floats
    """The packet's rows, fetched together so that their cache misses overlap."""
    clamped: Floats
    scratch: Floats
    out: Floats
    """A leaf's distances, then room for `offer`."""


@compiled
def _search(
    kernel: Kernel,
    bounding: Kernel,
    boxes: Boxes,
    scope: Scope,
    queries: Floats,
    order: Ints,
    found: Ints,
    distances: Floats,
) -> None:
    levels = len(boxes.counts)
    walk = _Walk(
        np.empty((levels, WIDTH, WIDTH)),
        np.empty((levels, WIDTH)),
        np.zeros(levels, np.int64),
        np.empty(WIDTH, np.int64),
        np.empty(WIDTH),
        np.empty(WIDTH, np.int64),
        np.empty((WIDTH, queries.shape[1])),
        np.empty((1, boxes.low.shape[1], WIDTH)),
        scratch_for(kernel),
        np.empty((3, WIDTH)),
    )
    for first in range(0, len(order), WIDTH):
        part = slice(first, first + WIDTH)
        for member, query in enumerate(order[part]):
            walk.active[member], walk.groups[member] = member, scope.query_groups[query]
            walk.slots[member] = scope.query_groups[query]
            for column in range(queries.shape[1]):
                walk.queries[member, column] = queries[query, column]
        _descend(kernel, bounding, boxes, scope, order[part], walk, found[part], distances[part])


@inlined
def _descend(
    kernel: Kernel,
    bounding: Kernel,
    boxes: Boxes,
    scope: Scope,
    packet: Ints,
    walk: _Walk,
    found: Ints,
    distances: Floats,
) -> None:
    """Search for up to 32 queries, depth first and nearest child first."""
    bounds, keys, nodes, active, groups, slots, queries, _, scratch, out = walk
    panels, ceilings, levels = boxes.panels, scope.ceilings, len(nodes)
    level, node, count = levels, 0, len(packet)
    while count:
        if level == 0:
            for position in range(count):
                own = np.uint64(active[position])
                slot = np.uint64(slots[own])
                limit = ceilings[slot]
                if measure(kernel, queries, active[position], panels, node, scratch, limit, out):
                    _apply_scope(boxes, scope, packet[own], groups[own], node, out)
                    offered = boxes.order[node * WIDTH :]
                    worst = offer(found[own], distances[own], offered, out, min(limit, _LARGEST))
                    # Threads may race here. Either value is a real distance, so either is valid.
                    if worst < ceilings[slot]:
                        ceilings[slot] = worst
        else:
            level -= 1
            nodes[level] = node
            _open(bounding, boxes, scope, len(packet), count, level, node, walk)
        count = 0
        while not count and level < levels:
            nearest = least_of(load(keys, level))
            if nearest == np.inf:
                level += 1
                continue
            child = lowest_bit(bits(load(keys, level) == nearest))
            keys[level, child] = np.inf
            node, column = nodes[level] * WIDTH + child, pointer(bounds, level * WIDTH**2 + child)
            for member in range(len(packet)):
                active[np.uint64(count)] = member
                count += column[member * WIDTH] <= ceilings[np.uint64(slots[member])] * SLACK
            if not count:
                # The ceilings have fallen, so most of the later children can be dropped too.
                _drop_unwanted(ceilings, walk, level, len(packet))
    for member in range(len(packet)):
        finish(found[member], distances[member])


@inlined
def _drop_unwanted(ceilings: Floats, walk: _Walk, level: int, members: int) -> None:
    excess = fill(np.inf)
    for member in range(members):
        limit = min(ceilings[np.uint64(walk.slots[member])] * SLACK, _LARGEST)
        excess = smaller(load(walk.bounds, level * WIDTH + member) - limit, excess)
    store(walk.keys, level, where(excess <= 0, load(walk.keys, level), np.inf))


@inlined
def _open(
    kernel: Kernel,
    boxes: Boxes,
    scope: Scope,
    members: int,
    count: int,
    level: int,
    node: int,
    walk: _Walk,
) -> None:
    """Bound the node's children for the active queries. NaN marks a child to pass over."""
    bounds, keys, _, active, groups, slots, queries, clamped, scratch, _ = walk
    box, m = boxes.offsets[level] + node, clamped.shape[1]
    for member in range(members):
        store(bounds, level * WIDTH + member, np.nan)
    key = fill(0)
    for member in active[:count]:
        at, group = level * WIDTH + member, groups[member]
        if boxes.bounded:
            for column in range(m):
                low, high = load(boxes.low, box * m + column), load(boxes.high, box * m + column)
                store(clamped, column, smaller(larger(queries[member, column], low), high))
            limit, out = scope.ceilings[slots[member]] * SLACK, pointer(bounds, at * WIDTH)
            if not measure(kernel, queries, member, clamped, 0, scratch, limit, out):
                store(bounds, at, np.nan)
                continue
        else:
            store(bounds, at, 0)
        key += load(bounds, at)
        store(bounds, at, where(load(scope.box_groups, box) != group, load(bounds, at), np.nan))
    store(keys, level, smaller(key, 1e308))
    for child in range(boxes.counts[level] - node * WIDTH, WIDTH):
        keys[level, child] = np.inf
    _drop_unwanted(scope.ceilings, walk, level, members)


@inlined
def _apply_scope(
    boxes: Boxes, scope: Scope, query: int, group: float, leaf: int, out: Floats
) -> None:
    """Raise a leaf's distances to their floors, and those of rows out of scope to infinity."""
    distances = load(out, 0)
    if len(scope.row_floors):
        floors = larger(load(scope.row_floors, leaf), scope.query_floors[query])
        distances = larger(distances, floors)
    store(out, 0, where(load(scope.row_groups, leaf) != group, distances, np.inf))
    for lane in range(len(boxes.order) - leaf * WIDTH, WIDTH):
        out[0, lane] = np.inf
