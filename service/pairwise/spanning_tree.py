"""The minimum spanning tree, by Borůvka's method, in memory linear in the rows.

In each round every component takes its shortest edge to another. Lists of nearest neighbours
hold most of those edges; only rows that could still do better are searched. Equal edges are
ranked by their rows, so the tree is unique, whatever the threads do.
"""

from typing import NamedTuple

import numpy as np

from service.arrays import Floats, Ints
from service.compiled.forest import root_of
from service.compiled.jit import compiled, inlined
from service.compiled.lanes import WIDTH
from service.compiled.ordering import canonical_order
from service.context import Context
from service.pairwise.index import Boxes, Index
from service.pairwise.nearest import Neighbors
from service.pairwise.scouts import scout
from service.pairwise.search import NO_GROUP, Scope, search

_FEWEST_SCOUTED = 1000


class Tree(NamedTuple):
    """Edges by rising length, `left` < `right`."""

    left: Ints
    right: Ints
    lengths: Floats


def spanning_tree(
    index: Index,
    neighbors: Neighbors,
    context: Context,
    floors: Floats | None = None,
    radius: float = np.inf,
) -> Tree:
    """With `floors`, an edge is at least as long as the floors of its rows (mutual reachability).

    With `radius`, longer edges are left out, which gives a forest.
    """
    count, listed = len(index.rows), neighbors.indices.shape[1]
    places = np.pad(index.order, (0, -count % WIDTH), mode="edge")
    row_floors = np.empty(0) if floors is None else floors[places]
    floors = np.zeros(count) if floors is None else floors
    # No edge from a row to another component is shorter than this, unless it is in the list.
    unlisted = np.full(count, np.inf)
    if listed < count - 1:
        unlisted = np.maximum(neighbors.distances[:, -1], floors)
    tree, groups, edges = np.empty((count, 3)), np.arange(count), 0
    skipped = np.zeros(count, np.int64)
    while edges < count - 1:
        context.checkpoint(edges / count)
        partners, lengths, ceilings = _listed_edges(neighbors, skipped, floors, groups, radius)
        # One component may sit a round out, so the largest is spared its search.
        resting = int(np.bincount(groups).argmax())
        doubtful = (unlisted <= ceilings[groups]) & (unlisted < np.inf) & (groups != resting)
        if len(order := index.order[doubtful[index.order]]):
            row_groups = groups[places].astype(np.float64)
            # No edge can reach a row with an infinite floor. NaN is foreign to no group.
            row_groups[np.flatnonzero(row_floors == np.inf)] = np.nan
            box_groups = _box_groups(index.boxes, row_groups)
            scope = Scope(groups, groups, ceilings, row_groups, box_groups, floors, row_floors)
            if index.metric.laws.triangle and len(order) > max(count / 5, _FEWEST_SCOUTED):
                cleared = scout(index, order, scope, radius, context.unmetered())
                unlisted[order] = np.maximum(unlisted[order], cleared)
                order = order[cleared <= ceilings[groups[order]]]
            found, distances = search(index, index.rows, order, 1, scope, context.unmetered())
            # Where none is found, a listed edge stands: measured again, it may be a digit longer.
            some = found[:, 0] >= 0
            partners[order[some]], lengths[order[some]] = found[some, 0], distances[some, 0]
        joined = _join(partners, lengths, groups, resting, radius, unlisted, tree, edges)
        if joined == edges:
            break
        edges = joined
    return sorted_tree(tree[:edges])


def sorted_tree(edges: Floats) -> Tree:
    """From a line per edge: its length, lower row and higher row."""
    lengths, left, right = (edges[canonical_order(edges)[0]] if len(edges) else edges).T
    return Tree(left.astype(np.int64), right.astype(np.int64), lengths.copy())


@compiled
def _listed_edges(
    neighbors: Neighbors, skipped: Ints, floors: Floats, groups: Ints, radius: float
) -> tuple[Ints, Floats, Floats]:
    """Each row's shortest listed edge out of its component, and each component's shortest.

    `skipped` counts the neighbours at the head of each list that have joined the row for good.
    """
    count, indices, distances = len(groups), neighbors.indices, neighbors.distances
    partners, lengths, ceilings = np.full(count, -1), np.full(count, np.inf), np.full(count, radius)
    for row in range(count):
        for place in range(skipped[row], indices.shape[1]):
            other, distance = indices[row, place], distances[row, place]
            if distance > min(lengths[row], ceilings[groups[row]]):
                break
            if groups[other] == groups[row]:
                skipped[row] += place == skipped[row]
            else:
                length = max(distance, floors[row], floors[other])
                if length < lengths[row] or (length == lengths[row] and other < partners[row]):
                    partners[row], lengths[row] = other, length
        ceilings[groups[row]] = min(ceilings[groups[row]], lengths[row])
    return partners, lengths, ceilings


@compiled
def _box_groups(boxes: Boxes, row_groups: Floats) -> Floats:
    groups, below = np.empty(len(boxes.low) * WIDTH), row_groups
    for level in range(len(boxes.counts)):
        count, start = boxes.counts[level], boxes.offsets[level] * WIDTH
        own = groups[start : start + (count + WIDTH - 1) // WIDTH * WIDTH]
        for box in range(len(own)):
            first = min(box, count - 1) * WIDTH
            shared = np.nan
            for group in below[first : first + WIDTH]:
                if group == group and group != shared:
                    shared = NO_GROUP if shared == shared else group
            own[box] = shared
        below = own
    return groups


@inlined
def _rank(row: int, partners: Ints, lengths: Floats) -> tuple[float, int, int]:
    return lengths[row], min(row, partners[row]), max(row, partners[row])


@compiled
def _join(
    partners: Ints,
    lengths: Floats,
    groups: Ints,
    resting: int,
    radius: float,
    unlisted: Floats,
    tree: Floats,
    edges: int,
) -> int:
    """Add each component's shortest edge and merge `groups`. Returns the new number of edges."""
    best = np.full(len(groups), -1)
    for row in range(len(groups)):
        group = groups[row]
        usable = partners[row] >= 0 and lengths[row] <= radius and group != resting
        if usable and (
            best[group] < 0 or _rank(row, partners, lengths) < _rank(best[group], partners, lengths)
        ):
            best[group] = row
    for row in range(len(groups)):
        # A component with no edge within the radius is finished: never search it again.
        if best[groups[row]] < 0 and groups[row] != resting:
            unlisted[row] = np.inf
    for row in best:
        if row < 0:
            continue
        one, other = root_of(groups, row), root_of(groups, partners[row])
        if one != other:
            groups[max(one, other)] = min(one, other)
            tree[edges, 0], tree[edges, 1], tree[edges, 2] = _rank(row, partners, lengths)
            edges += 1
    for row in range(len(groups)):
        groups[row] = root_of(groups, row)
    return edges
