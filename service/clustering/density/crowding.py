"""How crowded each row's surroundings are, and the defaults that follow from it."""

import numpy as np

from schemas.base import Search
from service.core import strategy
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.matrix import cross_matrix
from service.geometry.points import Points
from service.geometry.search.nearest import Neighbors, nearest, search_cost
from service.metrics.base import Metric
from service.simd.jit import compiled

_SHORTEST_LIST = 10
# A list that reaches a little past the core distance spares the spanning tree a whole search.
_SPARE_NEIGHBORS = 4
_BLOCK_NEIGHBORS = 2_000_000
_LARGEST_COUNT = 10_000_000
_COVERED_SHARES = np.array([0.75, 0.95])
_SHORT_OF = 0.99
_ROUNDING = 1 + 1e-9
# Fewer distinct rows than this say nothing about spacing: each repeated one is a group.
_FEW_ROWS = 6


def tree_cost(
    metric: Metric, rows: int, min_samples: int = 1, search: Search | None = "exact"
) -> Cost:
    """Of the neighbours within which `min_samples` rows lie, and a spanning tree."""
    wanted = max(min(min_samples + _SPARE_NEIGHBORS, rows), _SHORTEST_LIST)
    kept = search_cost(metric, rows, rows, min(wanted, strategy.LONGEST_KEPT_LIST), search=search)
    in_blocks = not strategy.keeps_neighbor_lists(wanted)
    block = 64 * min(rows * wanted, _BLOCK_NEIGHBORS + wanted) if in_blocks else 0
    seconds = search_cost(metric, rows, rows, wanted, search=search).seconds + 2 * kept.seconds
    return Cost(seconds, 1.5 * kept.memory + block + 200 * rows)


def core_distances(
    points: Points, min_samples: int, context: Context, radius: float = np.inf
) -> tuple[Floats, Neighbors]:
    """The distance within which each row has `min_samples` rows, itself and repeats included.

    It is infinite beyond `radius`. Also returns some of each row's nearest rows within `radius`.
    """
    count, weights = len(points), points.weights
    # No row needs more distinct neighbours than the lightest rows would have to be.
    needed = int(np.searchsorted(np.cumsum(np.sort(weights)), min_samples))
    spare = _SPARE_NEIGHBORS if radius == np.inf else 0
    listed = needed + spare if strategy.keeps_neighbor_lists(needed) else 0
    kept = min(max(listed, _SHORTEST_LIST), count - 1)
    if radius == np.inf or not kept:
        lists = points.neighbors(kept, context)
    else:
        lists = nearest(points.index, points.rows, kept, context, radius=radius, own=True)
    cores = _reach(lists, weights, min_samples - weights)
    if kept < needed < count:
        order = points.index.order
        order = order[((cores == np.inf) & (lists.indices[:, -1] >= 0))[order]]
        size, inner = 1 + _BLOCK_NEIGHBORS // needed, context.unmetered()
        for start in range(0, len(order), size):
            part = order[start : start + size]
            found = nearest(points.index, points.rows.take(part), needed + 1, inner, radius=radius)
            cores[part] = _reach(found, weights, np.full(len(part), float(min_samples)))
    return cores, lists


def rows_holding(points: Points, distinct: float) -> int:
    """How many rows a group of so many distinct ones has, capped to suit a tiny table."""
    if len(points) < _FEW_ROWS:
        rows = points.weights.min()
    else:
        rows = min(round(distinct), len(points) // 3) * np.sort(points.weights)[len(points) // 2]
    return int(min(max(rows, 2), _LARGEST_COUNT))


def typical_radius(
    points: Points, min_samples: int, margin: float, context: Context, gap: float = np.inf
) -> float:
    """`margin` times the radius within which nearly all rows have `min_samples` rows; never 0.

    It stays short of a `gap` between groups, if most rows are still core rows then.
    """
    cores, lists = core_distances(points, min(min_samples, int(points.weights.sum())), context)
    order = np.argsort(cores)
    mass = np.cumsum(points.weights[order])
    least, radius = cores[order[np.searchsorted(mass, _COVERED_SHARES * mass[-1])]]
    if radius > 0:
        # Where distances level off, as Laflin's do, the whole margin could take in every row.
        first = points.rows.take(slice(1))
        extent = cross_matrix(points.metric, first, points.rows, context.single()).max()
        limit = _SHORT_OF * gap if _SHORT_OF * gap > least else np.inf
        return float(min(margin * radius, max((radius + extent) / 2, _ROUNDING * radius), limit))
    # Repeats alone make every row a core row, so the radius keeps different rows apart.
    gaps = lists.distances[lists.distances > 0]
    return float(gaps.min() / 2) if len(gaps) else 1.0


def warn_if_all_noise(labels: Ints, fix: str, context: Context) -> None:
    if labels.max() < 0:
        context.warn("weak_structure", f"Every row is noise. {fix}.")


@compiled
def _reach(lists: Neighbors, weights: Floats, lacking: Floats) -> Floats:
    """How far along each list the weights first add up to what the row lacks."""
    reach = np.empty(len(lacking))
    for row in range(len(lacking)):
        missing, distance = lacking[row], 0.0
        for place in range(lists.indices.shape[1]):
            if missing <= 0:
                break
            missing -= weights[lists.indices[row, place]]
            distance = lists.distances[row, place]
        reach[row] = distance if missing <= 0 else np.inf
    return reach
