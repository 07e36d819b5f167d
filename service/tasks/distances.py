"""The distance matrix."""

import numpy as np

from schemas.operations.distances import DistancesOptions, DistancesResult
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.core.errors import UnusableError
from service.geometry.matrix import condensed_matrix, largest_distance, to_similarities
from service.geometry.products import returned_matrix
from service.metrics.laflin import SIGMA_SAMPLE, SIGMA_SHARE
from service.tasks.plan import Extent, Inputs, Outcome, Plan, common_fields
from service.tasks.space import FeatureSpace, measuring_space

_WRITE_SECONDS = 3e-8
# A number as text takes up to 25 bytes, and at most two copies of it exist at once.
_BYTES_PER_CELL = {"json": 58, "csv": 58, "parquet": 32}


def plan(inputs: Inputs, options: DistancesOptions, context: Context) -> Plan:
    condensed, raw = options.form == "condensed", inputs.raw_tables.get("query")
    if condensed and raw is not None:
        raise UnusableError("form=condensed applies only without `query`; use form=square.")
    count = len(inputs.data)
    cells = count * (count - 1) // 2 if condensed else count * (count if raw is None else len(raw))
    check_result_size(cells, context.limits, "Send blocks of rows as `query`, or use /v1/neighbors")
    space = measuring_space(inputs.data, options, context)
    query = None if raw is None else space.encoder.read(raw, options, context)

    def run() -> Outcome:
        if condensed:
            matrix = condensed_matrix(space.metric, space.rows, context)
        else:
            queries = space.rows if query is None else space.place(query, context)
            matrix = returned_matrix(space.metric, queries, space.rows, context)
        sigma = options.sigma
        if options.output == "similarity":
            sigma = sigma or _default_sigma(space, context.stage(1, 1))
            to_similarities(matrix, sigma, matrix, context)
        fields = common_fields(space.table, space.resolved(options, sigma=sigma), context, query)
        return Outcome(DistancesResult(matrix=matrix, **fields), matrix, subject=space)

    seconds = cells * (space.metric.pair_seconds + _WRITE_SECONDS)
    memory = cells * _BYTES_PER_CELL.get(inputs.format, 16)
    cost = Cost(seconds, memory, "Use format=npy, or send blocks of rows as `query`")
    return Plan(cost, run, Extent(cells, 1) if condensed else Extent(cells // count, count))


def _default_sigma(space: FeatureSpace, context: Context) -> float:
    distinct, _, counts = space.rows.distinct()
    places = np.linspace(0, len(space.rows) - 1, min(SIGMA_SAMPLE, len(space.rows))).astype(int)
    sample = distinct.take(np.searchsorted(np.cumsum(counts), places, side="right"))
    return SIGMA_SHARE * largest_distance(space.metric, sample, context) or 1.0
