"""The one exact search, behind neighbours, votes, labels for new rows and spanning trees.

It finds each query's k nearest rows outside the query's own *group*, within the group's *ceiling*.
For plain neighbours every row is its own group; for a spanning tree a group is a component.
Queries descend the index 32 at a time, so each panel is read once for all of them, and a search
that can prune nothing costs little more than measuring every pair.
"""

from typing import NamedTuple

import numpy as np

from service.arrays import Floats, Ints, Unsigned
from service.compiled.jit import compiled, inlined
from service.compiled.kernel import Kernel, measure, scratch_for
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
    where,
)
from service.compiled.norms import SLACK
from service.context import Context
from service.pairwise.blocks import blocks
from service.pairwise.index import Boxes, Index

NO_GROUP = -1.0
# Up to this many neighbours, a sorted list is quicker than a heap.
_SORTED_UP_TO = 64


class Scope(NamedTuple):
    """What a search leaves out, and how far it looks. Groups are floats, to compare in lanes."""

    query_groups: Ints
    ceilings: Floats
    """Per group, the farthest distance of interest. The search lowers it as it finds rows."""
    row_groups: Floats
    """Per place in the index's panels."""
    box_groups: Floats
    """Per box of the index, the group that all its rows share, or NO_GROUP."""
    query_floors: Floats
    """If not empty, a distance counts as at least the floors of both its rows."""
    row_floors: Floats


def search(
    index: Index, queries: Floats, order: Ints, k: int, scope: Scope, context: Context
) -> tuple[Ints, Floats]:
    """The nearest rows of `queries[order]`, in that order; ties go to the lower row.

    Places left empty hold row -1 at distance infinity. `order` should keep near queries together.
    """
    kernel, boxes = index.metric.kernel(), index.boxes
    found, distances = np.empty((len(order), k), np.int64), np.empty((len(order), k))

    def run(block: tuple[int, int]) -> None:
        part = slice(*block)
        found[part], distances[part] = -1, np.inf
        _search(kernel, boxes, scope, queries, order[part], found[part], distances[part])

    seconds = len(index.order) * index.metric.pair_seconds / 4 + 1e-7 * k
    context.each(run, blocks(len(order), seconds))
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
    groups: Ints
    clamped: Floats
    scratch: Floats
    out: Floats


@compiled
def _search(
    kernel: Kernel,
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
        np.empty(WIDTH, np.int64),
        np.empty((1, boxes.low.shape[1], WIDTH)),
        scratch_for(kernel),
        np.empty(WIDTH),
    )
    for first in range(0, len(order), WIDTH):
        part = slice(first, first + WIDTH)
        _descend(kernel, boxes, scope, queries, order[part], walk, found[part], distances[part])


@inlined
def _descend(
    kernel: Kernel,
    boxes: Boxes,
    scope: Scope,
    queries: Floats,
    packet: Ints,
    walk: _Walk,
    found: Ints,
    distances: Floats,
) -> None:
    """Search for up to 32 queries, depth first and nearest child first."""
    bounds, keys, nodes, active, groups, _, scratch, out = walk
    panels, ceilings, levels = boxes.panels, scope.ceilings, len(nodes)
    level, node, count = levels, 0, len(packet)
    for member in range(count):
        active[member], groups[member] = member, scope.query_groups[packet[member]]
    while count:
        if level == 0:
            for position in range(count):
                own = np.uint64(active[position])
                query, group = packet[own], np.uint64(groups[own])
                if measure(kernel, queries, query, panels, node, scratch, ceilings[group], out):
                    _keep(boxes, scope, query, group, node, out, found[own], distances[own])
        else:
            level -= 1
            nodes[level] = node
            _open(kernel, boxes, scope, queries, packet, count, level, node, walk)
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
                count += column[member * WIDTH] <= ceilings[np.uint64(groups[member])] * SLACK
    if found.shape[1] > _SORTED_UP_TO:
        for member in range(len(packet)):
            _sort_heap(found[member], distances[member])


@inlined
def _open(
    kernel: Kernel,
    boxes: Boxes,
    scope: Scope,
    queries: Floats,
    packet: Ints,
    count: int,
    level: int,
    node: int,
    walk: _Walk,
) -> None:
    """Bound the node's children for the active queries. NaN marks a child to pass over."""
    bounds, keys, _, active, groups, clamped, scratch, _ = walk
    box, m = boxes.offsets[level] + node, clamped.shape[1]
    for member in range(len(packet)):
        store(bounds, level * WIDTH + member, np.nan)
    key, wanted = fill(0), 0
    for member in active[:count]:
        query, at = packet[member], level * WIDTH + member
        group = groups[member]
        limit = scope.ceilings[group] * SLACK
        foreign = load(scope.box_groups, box) != group
        if boxes.bounded:
            for column in range(m):
                low, high = load(boxes.low, box * m + column), load(boxes.high, box * m + column)
                store(clamped, column, smaller(larger(queries[query, column], low), high))
            out = pointer(bounds, at * WIDTH)
            if not measure(kernel, queries, query, clamped, 0, scratch, limit, out):
                store(bounds, at, np.nan)
                continue
        else:
            store(bounds, at, 0)
        key += load(bounds, at)
        store(bounds, at, where(foreign, load(bounds, at), np.nan))
        wanted |= bits(load(bounds, at) <= limit)
    store(keys, level, smaller(key, 1e308))
    for child in range(WIDTH):
        if not wanted >> child & 1 or node * WIDTH + child >= boxes.counts[level]:
            keys[level, child] = np.inf


@inlined
def _keep(
    boxes: Boxes,
    scope: Scope,
    query: int,
    group: Unsigned,
    leaf: int,
    out: Floats,
    rows: Ints,
    keys: Floats,
) -> None:
    """Put the leaf's rows that beat the query's worst in its list, which is sorted or a heap."""
    if len(scope.row_floors):
        floors = larger(load(scope.row_floors, leaf), scope.query_floors[query])
        store(out, 0, larger(load(out, 0), floors))
    foreign = load(scope.row_groups, leaf) != np.float64(group)
    near = bits((load(out, 0) <= scope.ceilings[group]) & foreign)
    near &= (1 << min(WIDTH, len(boxes.order) - leaf * WIDTH)) - 1
    size = len(keys)
    worst = size - 1 if size <= _SORTED_UP_TO else 0
    while near:
        lane = lowest_bit(near)
        near &= near - 1
        row, distance = boxes.order[np.uint64(leaf * WIDTH + lane)], out[np.uint64(lane)]
        if not _before(distance, row, keys[worst], rows[worst]):
            continue
        if size <= _SORTED_UP_TO:
            _insert(rows, keys, distance, row)
        else:
            _sift_down(rows, keys, size, distance, row)
    if keys[worst] < scope.ceilings[group]:
        # Threads may race here. Whichever value stays is a distance found, so a valid ceiling.
        scope.ceilings[group] = keys[worst]


@inlined
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance <= other_distance and (distance < other_distance or row < other_row)


@inlined
def _insert(rows: Ints, keys: Floats, distance: float, row: int) -> None:
    """Into a sorted list, which loses its last entry."""
    place, one = np.uint64(len(keys) - 1), np.uint64(1)
    while place and _before(distance, row, keys[place - one], rows[place - one]):
        keys[place], rows[place] = keys[place - one], rows[place - one]
        place -= one
    keys[place], rows[place] = distance, row


@inlined
def _sift_down(rows: Ints, keys: Floats, size: int, distance: float, row: int) -> None:
    """Replace the worst entry of a max-heap."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _before(keys[child], rows[child], keys[child + 1], rows[child + 1])
        if not _before(distance, row, keys[child], rows[child]):
            break
        keys[place], rows[place], place = keys[child], rows[child], child
    keys[place], rows[place] = distance, row


@inlined
def _sort_heap(rows: Ints, keys: Floats) -> None:
    for size in range(len(keys) - 1, 0, -1):
        distance, row = keys[size], rows[size]
        keys[size], rows[size] = keys[0], rows[0]
        _sift_down(rows, keys, size, distance, row)
