"""The one exact search, behind neighbours, votes, labels for new rows and spanning trees.

It finds each query's k nearest rows outside the query's own *group*, within the group's *ceiling*.
For plain neighbours every row is its own group; for a spanning tree a group is a component.
Queries descend the index 32 at a time, so each panel is read once for all of them, and a search
that can prune nothing costs little more than measuring every pair.
"""

from typing import NamedTuple

import numpy as np

from service.arrays import Floats, Ints
from service.compiled.jit import compiled, inlined
from service.compiled.kernel import Kernel, Tiles, measure, scratch_for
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
from service.metrics.base import Metric
from service.pairwise.blocks import blocks
from service.pairwise.index import Index

NO_GROUP = -1.0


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
    metric: Metric,
    index: Index,
    queries: Floats,
    order: Ints,
    k: int,
    scope: Scope,
    context: Context,
    leaves: Tiles | None = None,
) -> tuple[Ints, Floats]:
    """The nearest rows of `queries[order]`, in that order; ties go to the lower row.

    Places left empty hold row -1 at distance infinity. `order` should keep near queries together.
    `leaves` measures the queries against the leaves in the metric's place.
    """
    kernel = metric.kernel()
    leaves = leaves or Tiles(kernel, queries, index.panels)
    found, distances = np.full((len(order), k), -1), np.full((len(order), k), np.inf)

    def run(block: tuple[int, int]) -> None:
        part = slice(*block)
        _search(kernel, index, leaves, scope, queries, order[part], found[part], distances[part])

    context.each(run, blocks(len(order), len(index.order) * metric.pair_seconds / 4 + 1e-7 * k))
    return found, distances


@compiled
def _search(
    kernel: Kernel,
    index: Index,
    leaves: Tiles,
    scope: Scope,
    queries: Floats,
    order: Ints,
    found: Ints,
    distances: Floats,
) -> None:
    scratch, out = scratch_for(kernel), np.empty(WIDTH)
    (leaf_kernel, leaf_queries, panels), levels = leaves, len(index.counts)
    clamped = np.empty((1, index.panels.shape[1], WIDTH))
    # For the node that is open on each level: each query's bound to each child, the order in
    # which to visit the children (infinity once visited), and which node it is.
    bounds, keys = np.empty((levels, WIDTH, WIDTH)), np.empty((levels, WIDTH))
    nodes, active = np.zeros(levels, np.int64), np.empty(WIDTH, np.int64)
    walk = (bounds, keys, clamped, scratch)
    for first in range(0, len(order), WIDTH):
        packet = order[first : first + WIDTH]
        level, node, count = levels, 0, len(packet)
        active[:count] = np.arange(count)
        while True:
            if level == 0:
                for member in active[:count]:
                    query, slot = packet[member], first + member
                    limit = scope.ceilings[scope.query_groups[query]]
                    if measure(leaf_kernel, leaf_queries, query, panels, node, scratch, limit, out):
                        _keep(index, scope, query, node, out, found, distances, slot)
            else:
                level -= 1
                nodes[level] = node
                _open(kernel, index, scope, queries, packet, active[:count], level, node, walk)
            count = 0
            while not count and level < levels:
                nearest = least_of(load(keys, level))
                if nearest == np.inf:
                    level += 1
                    continue
                child = lowest_bit(bits(load(keys, level) == nearest))
                keys[level, child] = np.inf
                node = nodes[level] * WIDTH + child
                for member in range(len(packet)):
                    bound = bounds[level, member, child]
                    active[count] = member
                    count += bound <= scope.ceilings[scope.query_groups[packet[member]]] * SLACK
            if not count:
                break
    for slot in range(len(order)):
        _sort_heap(found, distances, slot)


@inlined
def _open(
    kernel: Kernel,
    index: Index,
    scope: Scope,
    queries: Floats,
    packet: Ints,
    active: Ints,
    level: int,
    node: int,
    walk: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """Bound the node's children for the active queries. NaN marks a child to pass over."""
    bounds, keys, clamped, scratch = walk
    box, m = index.offsets[level] + node, clamped.shape[1]
    for member in range(len(packet)):
        store(bounds, level * WIDTH + member, np.nan)
    key, wanted = fill(0), 0
    for member in active:
        query, at = packet[member], level * WIDTH + member
        group = scope.query_groups[query]
        limit = scope.ceilings[group] * SLACK
        foreign = load(scope.box_groups, box) != group
        if index.bounded:
            for column in range(m):
                low, high = load(index.low, box * m + column), load(index.high, box * m + column)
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
        if not wanted >> child & 1 or node * WIDTH + child >= index.counts[level]:
            keys[level, child] = np.inf


@inlined
def _keep(
    index: Index,
    scope: Scope,
    query: int,
    leaf: int,
    out: Floats,
    found: Ints,
    distances: Floats,
    slot: int,
) -> None:
    """Put the leaf's rows that beat the query's worst into its heap."""
    group = scope.query_groups[query]
    if len(scope.row_floors):
        floors = larger(load(scope.row_floors, leaf), scope.query_floors[query])
        store(out, 0, larger(load(out, 0), floors))
    near = bits((load(out, 0) <= scope.ceilings[group]) & (load(scope.row_groups, leaf) != group))
    near &= (1 << min(WIDTH, len(index.order) - leaf * WIDTH)) - 1
    while near:
        lane = lowest_bit(near)
        near &= near - 1
        row, distance = index.order[leaf * WIDTH + lane], out[lane]
        if _before(distance, row, distances[slot, 0], found[slot, 0]):
            _sift_down(found, distances, slot, found.shape[1], distance, row)
    if distances[slot, 0] < scope.ceilings[group]:
        # Threads may race here. Whichever value stays is a distance found, so a valid ceiling.
        scope.ceilings[group] = distances[slot, 0]


@inlined
def _before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@inlined
def _sift_down(
    found: Ints, distances: Floats, slot: int, size: int, distance: float, row: int
) -> None:
    """Replace the worst entry of a max-heap."""
    rows, keys, place = found[slot], distances[slot], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _before(keys[child], rows[child], keys[child + 1], rows[child + 1])
        if not _before(distance, row, keys[child], rows[child]):
            break
        keys[place], rows[place], place = keys[child], rows[child], child
    keys[place], rows[place] = distance, row


@inlined
def _sort_heap(found: Ints, distances: Floats, slot: int) -> None:
    for size in range(found.shape[1] - 1, 0, -1):
        distance, row = distances[slot, size], found[slot, size]
        distances[slot, size], found[slot, size] = distances[slot, 0], found[slot, 0]
        _sift_down(found, distances, slot, size, distance, row)
