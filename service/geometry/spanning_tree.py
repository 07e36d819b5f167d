"""The minimum spanning tree, by Borůvka's method, in memory linear in the rows.

In each round every component takes its shortest edge to another. Lists of nearest neighbours
hold most of those edges; only rows that could still do better are searched. Equal edges are
ranked by their rows, so the tree is unique, whatever the threads do.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.rows import Rows
from service.geometry.search import cells
from service.geometry.search.index import Boxes, Index
from service.geometry.search.nearest import Neighbors, nearest
from service.geometry.search.tree_search import NO_GROUP, Scope, search
from service.numerics.forest import Tree, root_of, sorted_tree
from service.numerics.ordering import first_order
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH

_LINKING_ROWS = 2000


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
    count, k = neighbors.indices.shape
    if index.approximate and cells.is_worthwhile(index.metric, count, count, k):
        return linked_tree(index, neighbors, context, floors, radius)
    return _exact_tree(index, neighbors, context, floors, radius)


def linked_tree(
    index: Index,
    neighbors: Neighbors,
    context: Context,
    floors: Floats | None = None,
    radius: float = np.inf,
) -> Tree:
    """An approximate `spanning_tree`, with no search of all the rows.

    It is the shortest tree among the listed edges and those of a sample's exact tree. The sample
    has a row from each piece that the listed edges leave.
    """
    count, k = neighbors.indices.shape
    floors = np.zeros(count) if floors is None else floors
    left, right = np.repeat(np.arange(count), k), neighbors.indices.ravel()
    lengths = np.maximum(neighbors.distances.ravel(), np.maximum(floors[left], floors[right]))
    kept = (lengths <= radius) & (lengths < np.inf)
    forest = _shortest_tree(count, left[kept], right[kept], lengths[kept])
    links = csr_array((np.ones(len(forest.left)), (forest.left, forest.right)), (count, count))
    firsts = np.unique(connected_components(links, directed=False)[1], return_index=True)[1]
    chosen = np.union1d(firsts, np.arange(0, count, 1 + count // _LINKING_ROWS))
    chosen = chosen[floors[chosen] < np.inf]
    if len(firsts) == 1 or len(chosen) < 2:
        return forest
    sample = Index(index.metric, Rows(index.rows.read(chosen)))
    lists = nearest(sample, sample.rows, min(k, len(chosen) - 1), context.unmetered(), own=True)
    more = _exact_tree(sample, lists, context, floors[chosen], radius)
    left = np.append(forest.left, chosen[more.left])
    right = np.append(forest.right, chosen[more.right])
    return _shortest_tree(count, left, right, np.append(forest.lengths, more.lengths))


def _shortest_tree(count: int, left: Ints, right: Ints, lengths: Floats) -> Tree:
    """The minimum spanning forest of these edges, among which an edge may be twice."""
    low, high, order = (
        np.minimum(left, right),
        np.maximum(left, right),
        np.argsort(lengths, stable=True),
    )
    order = order[np.sort(np.unique((low * count + high)[order], return_index=True)[1])]
    # Ranks in place of lengths settle ties, and keep the edges of length 0.
    ranks = csr_array((np.arange(1.0, len(order) + 1), (low[order], high[order])), (count, count))
    taken = order[np.sort(minimum_spanning_tree(ranks).data).astype(np.int64) - 1]
    return Tree(low[taken], high[taken], lengths[taken])


def _exact_tree(
    index: Index, neighbors: Neighbors, context: Context, floors: Floats | None, radius: float
) -> Tree:
    count, listed, boxes = len(index.rows), neighbors.indices.shape[1], index.boxes
    places = index.order.take(np.arange(len(boxes.panels) * WIDTH), mode="clip")
    row_floors = np.empty(0) if floors is None else floors[places]
    floors = np.zeros(count) if floors is None else floors
    # No edge from a row to another component is shorter than this, unless it is in the list.
    unlisted = np.full(count, np.inf)
    if listed < count - 1:
        unlisted = np.maximum(neighbors.distances[:, -1], floors)
    tree, groups, edges = np.empty((count, 3)), np.arange(count), 0
    skipped, searching = np.zeros(count, np.int64), context.unmetered()
    while edges < count - 1:
        context.checkpoint(edges / count)
        partners, lengths, ceilings = _listed_edges(neighbors, skipped, floors, groups, radius)
        order, largest = _rows_to_search(index.order, groups, unlisted, ceilings)
        if len(order):
            placed = _place_groups(boxes, places, groups, row_floors)
            scope = Scope(groups, ceilings, *placed, floors, row_floors)
            found, distances = search(index, index.rows, order, 1, scope, searching)
            _take_found(order, found, distances, partners, lengths)
        joined = _join(partners, lengths, groups, largest, radius, unlisted, tree, edges)
        if joined == edges:
            break
        edges = joined
    return sorted_tree(tree[:edges], first_order(tree[:edges]))


@compiled
def _rows_to_search(
    order: Ints, groups: Ints, unlisted: Floats, ceilings: Floats
) -> tuple[Ints, int]:
    """The rows that may have a better edge than the listed ones, and the largest component.

    That one is not searched: a round still makes progress if all the others take an edge.
    """
    sizes, searched, count = np.zeros(len(groups), np.int32), np.empty_like(order), 0
    for group in groups:
        sizes[np.uint64(group)] += 1
    largest = int(sizes.argmax())
    for row in order:
        group, least = groups[np.uint64(row)], unlisted[np.uint64(row)]
        if (least <= ceilings[np.uint64(group)]) & (least < np.inf) & (group != largest):
            searched[count] = row
            count += 1
    return searched[:count], largest


@compiled
def _take_found(
    order: Ints, found: Ints, distances: Floats, partners: Ints, lengths: Floats
) -> None:
    """A row that found nothing keeps its listed edge, which rounding can hide from the search."""
    for place, row in enumerate(order):
        if found[place, 0] >= 0:
            partners[row], lengths[row] = found[place, 0], distances[place, 0]


@compiled
def _listed_edges(
    neighbors: Neighbors, skipped: Ints, floors: Floats, groups: Ints, radius: float
) -> tuple[Ints, Floats, Floats]:
    """Each row's shortest listed edge out of its component, and each component's shortest.

    `skipped` counts the neighbours at the head of each list that are in the row's own component.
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
def _place_groups(
    boxes: Boxes, places: Ints, components: Ints, row_floors: Floats
) -> tuple[Floats, Floats]:
    """The groups of the index's places and of its boxes, for a `Scope`."""
    row_groups = np.empty(len(places))
    for place, row in enumerate(places):
        # No edge can reach a row with an infinite floor. The search keeps the rows whose group
        # differs from the query's, and in lanes NaN differs from nothing, so it is always skipped.
        unreachable = len(row_floors) and row_floors[place] == np.inf
        row_groups[place] = np.nan if unreachable else components[np.uint64(row)]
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
    return row_groups, groups


@inlined
def _rank(row: int, partners: Ints, lengths: Floats) -> tuple[float, int, int]:
    return lengths[row], min(row, partners[row]), max(row, partners[row])


@compiled
def _join(
    partners: Ints,
    lengths: Floats,
    groups: Ints,
    largest: int,
    radius: float,
    unlisted: Floats,
    tree: Floats,
    edges: int,
) -> int:
    """Add each component's shortest edge and merge `groups`. Returns the new number of edges."""
    best = np.full(len(groups), -1)
    for row in range(len(groups)):
        group = groups[row]
        usable = partners[row] >= 0 and lengths[row] <= radius and group != largest
        if usable and (
            best[group] < 0 or _rank(row, partners, lengths) < _rank(best[group], partners, lengths)
        ):
            best[group] = row
    for row in range(len(groups)):
        # A component with no edge within the radius is finished: never search it again.
        if best[groups[row]] < 0 and groups[row] != largest:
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
