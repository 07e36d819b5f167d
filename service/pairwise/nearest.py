"""Exact nearest neighbours."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from service.arrays import Floats, Ints
from service.compiled.kernel import Tiles
from service.compiled.lanes import WIDTH
from service.compiled.norms import SLACK
from service.context import Context
from service.cost import Cost
from service.metrics.base import Metric
from service.metrics.registry import euclidean_metric
from service.pairwise.blocks import blocks, spread_rows
from service.pairwise.index import Index, spatial_order
from service.pairwise.screen import measure_shortlists, rounded_leaves, worth_screening
from service.pairwise.search import NO_GROUP, Scope, search

_BOXED_COLUMNS = 32


class Neighbors(NamedTuple):
    """A row per query, nearest first. A place with no row holds -1 at distance infinity."""

    indices: Ints
    distances: Floats


@dataclass(frozen=True)
class _Request:
    metric: Metric
    index: Index
    queries: Floats
    k: int
    radius: float
    own: bool


def nearest(
    metric: Metric,
    index: Index,
    queries: Floats,
    k: int,
    context: Context,
    *,
    radius: float = np.inf,
    own: bool = False,
) -> Neighbors:
    """The k indexed rows nearest to each query, up to `radius`; ties go to the lower row.

    With `own`, the queries are the indexed rows themselves, and none is its own neighbour.
    """
    order = index.order if own else spatial_order(metric, queries)
    seconds = search_cost(metric, len(queries), len(index.order), k).seconds
    request = _Request(metric, index, queries, k, radius, own)
    indices, distances = np.empty((len(order), k), np.int64), np.empty((len(order), k))
    for part, found in spread_rows(_search_part, request, order, seconds, context):
        indices[part], distances[part] = found
    return Neighbors(indices, distances)


def search_cost(metric: Metric, queries: int, rows: int, k: int, *, indexed: bool = False) -> Cost:
    """Of indexing the rows and searching them, should the index prune little."""
    seconds = queries * (rows * metric.pair_seconds / 2 + 1e-7 * k) + (
        0 if indexed else 2e-7 * rows
    )
    memory = 32 * queries * k + 24 * (rows + queries) * (len(metric.layout.names) + 2)
    return Cost(seconds, memory, "Send fewer rows or ask for fewer neighbours")


def _search_part(
    request: _Request, order: Ints, context: Context
) -> tuple[Ints, tuple[Ints, Floats]]:
    if worth_screening(request.metric, request.index, len(order), request.k):
        leaves = rounded_leaves(request.index, request.queries)
        if leaves is not None:
            return order, _screened(request, order, leaves, context)
    return order, _search(request, order, context)


def _screened(
    request: _Request, order: Ints, leaves: Tiles, context: Context
) -> tuple[Ints, Floats]:
    metric, k, rows = request.metric, request.k, request.index.rows
    # Between unit rows, an angular distance is half the squared Euclidean one.
    angular = metric.laws.center == "direction"
    radius = np.sqrt(2 * request.radius) * SLACK if angular else request.radius
    rough = replace(
        request, metric=euclidean_metric(rows.shape[1]), k=k + 4 + k // 8, radius=radius
    )
    rough = _narrowed(rough)
    found, distances = _search(rough, order, context.stage(0, 0.9), leaves)
    unlisted, kernel = np.maximum(distances[:, -1], 0), metric.kernel()

    def settle(block: tuple[int, int]) -> None:
        part = slice(*block)
        measure_shortlists(kernel, rows, request.queries, order[part], found[part], distances[part])

    context.unmetered().each(settle, blocks(len(order), 1e-9 * rough.k * rows.shape[1]))
    found, distances = found[:, :k], distances[:, :k]
    unlisted = unlisted**2 / 2 if angular else unlisted
    doubtful = (unlisted <= distances[:, -1] * SLACK) & (unlisted < np.inf)
    if doubtful.any():
        found[doubtful], distances[doubtful] = _search(
            request, order[doubtful], context.stage(0.9, 1)
        )
    beyond = distances > request.radius
    found[beyond], distances[beyond] = -1, np.inf
    return found, distances


def _narrowed(request: _Request) -> _Request:
    """With boxes in only the widest columns: still a lower bound, at a fraction of the cost."""
    index = request.index
    if index.low.shape[1] <= _BOXED_COLUMNS:
        return request
    columns = np.argsort(index.rows[:: len(index.rows) // 256].var(axis=0))[-_BOXED_COLUMNS:]
    low, high, queries = (
        part.take(columns, 1) for part in (index.low, index.high, request.queries)
    )
    return replace(request, index=index._replace(low=low, high=high), queries=queries)


def _search(
    request: _Request, order: Ints, context: Context, leaves: Tiles | None = None
) -> tuple[Ints, Floats]:
    index, count = request.index, len(request.queries)
    row_groups = np.full(len(index.panels) * WIDTH, NO_GROUP)
    if request.own:
        row_groups[:count] = np.arange(count)
    # Numbering the groups in search order keeps each thread's ceilings in its own cache lines.
    groups = np.empty(count, np.int64)
    groups[index.order if request.own else order] = np.arange(count if request.own else len(order))
    box_groups, no_floors = np.full(len(index.low) * WIDTH, NO_GROUP), np.empty(0)
    ceilings = np.full(count, request.radius)
    scope = Scope(groups, ceilings, row_groups, box_groups, no_floors, no_floors)
    return search(request.metric, index, request.queries, order, request.k, scope, context, leaves)
