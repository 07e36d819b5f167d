"""Nearest neighbours, by the search that suits the rows' storage and the index's accuracy."""

import numpy as np

from schemas.base import Search
from service.core import strategy
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.rows import Rows
from service.geometry.search import cells, exact
from service.geometry.search.exact import Neighbors, within
from service.geometry.search.few import nearest_of_few
from service.geometry.search.index import Index
from service.geometry.search.subsets import SubsetSearch
from service.metrics.base import Metric

__all__ = ["Neighbors", "nearest", "search_by_cost", "search_cost"]

# A choice by cost is exact up to this planned time on one core.
_EXACT_SECONDS = 2.0
_REMEDY = "Send fewer rows or ask for fewer neighbours"


def nearest(
    index: Index,
    queries: Rows,
    k: int,
    context: Context,
    *,
    radius: float = np.inf,
    own: bool = False,
) -> Neighbors:
    """The k indexed rows nearest to each query, up to `radius`; ties go to the lower row.

    With `own`, the queries are the indexed rows themselves, and none is its own neighbour.
    """
    metric, rows = index.metric, index.rows
    if not k or not len(queries):
        return Neighbors(np.empty((len(queries), k), np.int64), np.empty((len(queries), k)))
    if rows.sparse is not None:
        indices, squares = index.postings.nearest(queries, k, own, context)
        return within(Neighbors(indices, metric.from_squares(squares)), radius)
    if queries.sparse is not None:
        queries = Rows(queries.read(slice(None)))
    if k == 1 and not own and strategy.scans_few(metric.laws, len(rows), rows.width, len(queries)):
        return within(nearest_of_few(metric, rows, queries, context), radius)
    if index.approximate and cells.is_worthwhile(metric, len(queries), len(rows), k):
        if (answer := _approximate(index, queries, k, own, context)) is not None:
            index.recall = min(index.recall, answer[1])
            return within(answer[0], radius)
        context = context.unmetered()
    singles = "float32" in (rows.storage.kind, queries.storage.kind)
    sizes = len(rows), len(metric.layout.names), len(queries)
    if strategy.scans_in_place(metric.laws, singles, *sizes, own, index.reused):
        found = SubsetSearch.of(index, queries, context).find_all(k, own, context)
        return within(found, radius)
    return exact.nearest(index, queries, k, context, radius=radius, own=own)


def _approximate(
    index: Index, queries: Rows, k: int, own: bool, context: Context
) -> tuple[Neighbors, float] | None:
    if own:
        return cells.search(index, queries, k, own, context)
    # In canonical order, so that the samples of queries don't depend on how they were sent.
    distinct, positions, _ = queries.distinct()
    if len(distinct) < 2 or (answer := cells.search(index, distinct, k, own, context)) is None:
        return None
    (indices, distances), recall = answer
    return Neighbors(indices[positions], distances[positions]), recall


def search_by_cost(metric: Metric, rows: int, k: int) -> Search:
    """The search for the neighbour graph of a request that names none."""
    slow = search_cost(metric, rows, rows, k).seconds > _EXACT_SECONDS
    return "approximate" if slow and cells.is_worthwhile(metric, rows, rows, k) else "exact"


def search_cost(
    metric: Metric,
    queries: int,
    rows: int,
    k: int,
    *,
    indexed: bool = False,
    search: Search | None = "exact",
) -> Cost:
    """The cost of indexing the rows and searching them, if the index prunes little.

    A `search` of None is chosen by cost.
    """
    lists, storage = Cost(1e-7 * k * queries, 32 * queries * k, _REMEDY), metric.storage
    width = len(metric.layout.names)
    if storage.kind == "sparse":
        seconds = queries * rows * (1e-9 + 2e-11 * storage.entries)
        entries = (rows + queries) * storage.entries
        return Cost(lists.seconds + seconds + 3e-8 * entries, lists.memory + 40 * entries, _REMEDY)
    pair_seconds = metric.pair_seconds / (8 if metric.laws.euclidean_space and width > 32 else 2)
    seconds = lists.seconds + (0 if indexed else rows * (2e-7 + 2e-9 * width))
    search = search or search_by_cost(metric, rows, k)
    if search == "approximate" and cells.is_worthwhile(metric, queries, rows, k):
        seconds += cells.typical_pairs(queries, rows) * pair_seconds
        return Cost(seconds, lists.memory + (rows + queries) * (width + 300), _REMEDY)
    singles, own = storage.kind == "float32", queries == rows
    in_place = strategy.scans_in_place(metric.laws, singles, rows, width, queries, own, indexed)
    memory = lists.memory + (2 if in_place else 24) * (rows + queries) * (width + 2)
    return Cost(seconds + queries * rows * pair_seconds, memory, _REMEDY)
