"""Each row's nearest rows."""

import numpy as np

from schemas.operations.neighbors import NeighborsOptions, NeighborsResult
from schemas.options import Options
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.core.errors import UnusableError
from service.geometry.search.nearest import Neighbors, search_cost
from service.geometry.search.repeats import nearest_rows
from service.tables.write import csv_of
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.space import measuring_space


def plan(inputs: Inputs, options: NeighborsOptions, context: Context) -> Plan:
    space, raw = measuring_space(inputs.data, options, context), inputs.raw_tables.get("query")
    query = None if raw is None else space.encoder.read(raw, options, context)
    count = len(space.table if query is None else query)
    k = neighbor_count(options.k, options, len(space.rows) - (query is None), context)
    check_result_size(2 * count * k, context.limits, "Lower `k`, or send fewer rows as `query`")

    def run() -> Outcome:
        queries = None if query is None else space.place(query, context)
        found = nearest_rows(space.metric, space.rows, queries, k, context)
        fields = common_fields(space.table, space.resolved(options, k=k), context, query)
        result = NeighborsResult(indices=found.indices, distances=found.distances, **fields)
        return Outcome(result, found.indices, lambda: _as_csv(found))

    writing = Cost(1e-7 * count * k, 80 * count * k, "Lower `k`")
    return Plan(search_cost(space.metric, count, len(space.rows), k) + writing, run)


def neighbor_count(k: int, options: Options, available: int, context: Context) -> int:
    """On a tiny table the default `k` gives way; one that the caller chose is refused."""
    if k <= available:
        return k
    if not available:
        raise UnusableError("`data` needs at least 2 usable rows for one to have a neighbour.")
    if "k" in options.model_fields_set:
        raise UnusableError(f"k={k} is too many: only {available:,} rows can be neighbours.")
    context.warn("option_adjusted", f"k is {available}, as only that many rows can be neighbours.")
    return available


def _as_csv(found: Neighbors) -> bytes:
    rows, ranks = np.indices(found.indices.shape).reshape(2, -1)
    neighbors, distances = found.indices.ravel(), found.distances.ravel()
    return csv_of({"row": rows, "rank": ranks + 1, "neighbor": neighbors, "distance": distances})
