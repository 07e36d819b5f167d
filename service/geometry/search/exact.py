"""Exact nearest neighbours among float64 rows, by the search that `strategy` picks."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from service.core import strategy
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import spread_rows
from service.geometry.quantized.candidates import quantized_shortlist
from service.geometry.rows import Rows
from service.geometry.search.index import Index, spatial_order
from service.geometry.search.rerank import Shortlist, rerank
from service.geometry.search.tree_search import NO_GROUP, Scope, search
from service.simd.kernel import Kernel
from service.simd.lanes import WIDTH
from service.simd.norms import SLACK


class Neighbors(NamedTuple):
    """A row per query, nearest first. A place with no row holds -1 at distance infinity."""

    indices: Ints
    distances: Floats


def stacked(parts: list[Neighbors]) -> Neighbors:
    return parts[0] if len(parts) == 1 else Neighbors(*map(np.vstack, zip(*parts, strict=True)))


def best_of(found: Neighbors, k: int) -> Neighbors:
    """The k nearest of lists that are in any order."""
    places = np.arange(len(found.indices))[:, None], np.lexsort(found)[:, :k]
    return Neighbors(found.indices[places], found.distances[places])


def within(found: Neighbors, radius: float) -> Neighbors:
    """Empties the places beyond the radius."""
    if radius < np.inf:
        beyond = found.distances > radius
        found.indices[beyond], found.distances[beyond] = -1, np.inf
    return found


def without_self(found: Neighbors, selves: Ints) -> Neighbors:
    """Drop each row from its own list, or the last entry from a list that doesn't hold it."""
    kept = found.indices != selves[:, None]
    kept[kept.all(axis=1), -1] = False
    return Neighbors(*(half[kept].reshape(len(kept), -1) for half in found))


@dataclass(frozen=True)
class _Request:
    index: Index
    queries: Rows
    k: int
    radius: float
    own: bool
    path: str


def nearest(
    index: Index,
    queries: Rows,
    k: int,
    context: Context,
    *,
    radius: float = np.inf,
    own: bool = False,
) -> Neighbors:
    """See `nearest.nearest`."""
    metric, count = index.metric, len(index.rows)
    order = index.order if own else spatial_order(metric, queries)
    path = strategy.search(metric.laws, metric.tightly_bounded, count, queries.width, len(order), k)
    request = _Request(index, queries, k, radius, own, path)
    if own and path == "quantized":
        # That scan gives the workers pairs of blocks instead, and so measures each pair once.
        parts = [_search_part(request, order, context)]
    else:
        seconds = len(queries) * (count * metric.pair_seconds / 2 + 1e-7 * k)
        parts = spread_rows(_search_part, request, order, seconds, context, WIDTH)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))

    def in_row_order(pieces: tuple[Any, ...]) -> Any:
        return (np.vstack(pieces) if len(pieces) > 1 else pieces[0]).take(places, axis=0)

    return Neighbors(*map(in_row_order, zip(*parts, strict=True)))


def _search_part(request: _Request, order: Ints, context: Context) -> tuple[Ints, Floats]:
    index, queries, k, radius = request.index, request.queries, request.k, request.radius
    shortlist = _shortlist(request, order, context.stage(0, 0.7))
    if shortlist is None:
        return _search(request, order, radius, context)
    ranking = context.stage(0.7, 0.9)
    found, distances, doubtful = rerank(index, queries, order, shortlist, k, radius, ranking)
    if doubtful.any():
        ceilings, rest = np.minimum(distances[doubtful, -1] * SLACK, radius), context.stage(0.9, 1)
        found[doubtful], distances[doubtful] = _search(request, order[doubtful], ceilings, rest)
    return found, distances


def _shortlist(request: _Request, order: Ints, context: Context) -> Shortlist | None:
    """None leaves all the queries to the tree."""
    index, k, radius = request.index, request.k, request.radius
    if request.path == "tree":
        return None
    if request.path == "quantized":
        return quantized_shortlist(index, request.queries, order, k, radius, request.own, context)
    wider = replace(request, k=strategy.shortlist_length(k, index.rows.width))
    rows, bounds = _search(wider, order, radius * SLACK, context, index.metric.bounding_kernel())
    return Shortlist(rows, bounds[:, -1])


def _search(
    request: _Request,
    order: Ints,
    radii: Floats | float,
    context: Context,
    kernel: Kernel | None = None,
) -> tuple[Ints, Floats]:
    index, count = request.index, len(request.queries)
    row_groups = np.full(len(index.boxes.panels) * WIDTH, NO_GROUP)
    if request.own:
        row_groups[:count] = np.arange(count)
    # Numbering the groups in search order keeps each thread's ceilings in its own cache lines.
    groups = np.empty(count, np.int64)
    groups[index.order if request.own else order] = np.arange(count if request.own else len(order))
    box_groups, no_floors = np.full(len(index.boxes.low) * WIDTH, NO_GROUP), np.empty(0)
    ceilings = np.empty(count)
    ceilings[groups[order]] = radii
    scope = Scope(groups, ceilings, row_groups, box_groups, no_floors, no_floors)
    return search(index, request.queries, order, request.k, scope, context, kernel)
