"""Each row's nearest rows, among those of `data` or of a saved index."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from schemas.base import Cell, Search
from schemas.operations.neighbors import NeighborsOptions, NeighborsResult
from schemas.operations.predict import PredictOptions, PredictResult
from schemas.options import Format, Options
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.core.errors import UnusableError
from service.geometry.rows import Rows
from service.geometry.search.nearest import search_cost
from service.geometry.search.radius import FIRST_LENGTH, Pairs, pairs_of, pairs_within
from service.geometry.search.repeats import TableIndex
from service.metrics.base import Metric
from service.tables.write import Values
from service.tasks.model import Model
from service.tasks.plan import Extent, Inputs, Outcome, Plan, common_fields
from service.tasks.space import measuring_space, place

_DEFAULT_K = 5
# A saved index is built on its first use, and lives as long as the library keeps the model.
_INDEXES: WeakKeyDictionary[Model, TableIndex] = WeakKeyDictionary()


def plan(inputs: Inputs, options: NeighborsOptions, context: Context) -> Plan:
    space, raw = measuring_space(inputs.data, options, context), inputs.raw_tables.get("query")
    query = None if raw is None else space.encoder.read(raw, options, context)
    count, available = (
        len(space.table if query is None else query),
        len(space.rows) - (query is None),
    )
    k = _settled_k(options.k, options.radius, available, context)
    wanted, approximate = (
        _Wanted(count, k, options.radius, space.table.ids()),
        options.search == "approximate",
    )

    def run() -> Outcome:
        index = TableIndex(space.metric, space.rows, approximate=approximate)
        queries = None if query is None else space.place(query, context)
        used = space.resolved(options, k=k)
        fields = common_fields(space.table, used, context, query)
        outcome = wanted.answer(NeighborsResult, fields, index, queries, context)
        if not options.save:
            return outcome
        model = Model.of(space, used, "index", {"rows": space.rows})
        spec = model.spec.model_copy(update={"kind": "index", "ids": wanted.ids})
        return replace(outcome, model=Model(spec, model.arrays))

    cost = wanted.cost(space.metric, len(space.rows), options.search, inputs.format, context)
    return Plan(cost, run, wanted.extent)


def plan_saved(model: Model, inputs: Inputs, options: PredictOptions, context: Context) -> Plan:
    """`k` and `radius` are the saved ones, unless the request gives either."""
    spec, built = model.spec, _INDEXES.get(model)
    metric = built.index.metric if built else model.metric()
    table, k, radius = spec.encoder.read(inputs.data, options, context), options.k, options.radius
    if k is None and radius is None:
        k, radius = spec.used.get("k"), spec.used.get("radius")
    wanted = _Wanted(len(table), _settled_k(k, radius, spec.rows, context), radius, spec.ids)

    def run() -> Outcome:
        index = built or TableIndex(metric, model.labeller_state()["rows"], reused=True)
        _INDEXES[model], queries = index, place(spec.encoder, metric, table, context)
        used = options.model_copy(update={"k": wanted.k, "radius": radius})
        fields = common_fields(table, used, context)
        # Hundreds of complete features would be most of the reply to one query.
        fields["columns"] = [
            one for one in fields["columns"] if one.missing or one.role != "feature"
        ]
        return wanted.answer(PredictResult, fields, index, queries, context)

    cost = wanted.cost(metric, spec.rows, "exact", inputs.format, context, bool(built))
    return Plan(cost, run, wanted.extent)


def neighbor_count(k: int, options: Options, available: int, context: Context) -> int:
    return _possible(k, "k" in options.model_fields_set, available, context)


def _settled_k(k: int | None, radius: float | None, available: int, context: Context) -> int | None:
    """None stands for all the rows within the radius."""
    if k is None and radius is not None and available:
        return None
    return _possible(k or _DEFAULT_K, k is not None, available, context)


def _possible(k: int, chosen: bool, available: int, context: Context) -> int:
    """On a tiny table the default `k` gives way; one that the caller chose is refused."""
    if k <= available:
        return k
    if not available:
        raise UnusableError("`data` needs at least 2 usable rows for one to have a neighbour.")
    if chosen:
        raise UnusableError(f"k={k} is too many: only {available:,} rows can be neighbours.")
    context.warn("option_adjusted", f"k is {available}, as only that many rows can be neighbours.")
    return available


@dataclass(frozen=True)
class _Wanted:
    queries: int
    k: int | None
    radius: float | None
    ids: list[Cell] | None
    """Of the rows that are searched."""

    @property
    def extent(self) -> Extent:
        """How many rows lie within a radius isn't known yet."""
        pairs = self.queries * self.k if self.k and self.radius is None else 0
        return Extent(pairs, 4 + (self.ids is not None))

    def cost(
        self,
        metric: Metric,
        rows: int,
        search: Search,
        format: Format,
        context: Context,
        indexed: bool = False,
    ) -> Cost:
        if format == "npy" and self.radius is not None:
            raise UnusableError("With `radius`, lists differ in length. Use format=json or csv.")
        remedy = "Lower `k`, or send fewer rows as `query`"
        check_result_size(2 * self.queries * (self.k or 0), context.limits, remedy)
        k = self.k or FIRST_LENGTH
        writing = Cost(1e-7 * self.queries * k, 80 * self.queries * k, "Lower `k`")
        return search_cost(metric, self.queries, rows, k, indexed=indexed, search=search) + writing

    def answer(
        self,
        kind: type[NeighborsResult | PredictResult],
        fields: dict[str, Any],
        table: TableIndex,
        queries: Rows | None,
        context: Context,
    ) -> Outcome:
        radius, matrix = np.inf if self.radius is None else self.radius, None
        if self.k is None:
            pairs = pairs_within(table, queries, radius, context)
        else:
            found = table.nearest(queries, self.k, context, radius)
            pairs, matrix = pairs_of(found), found if self.radius is None else None
        starts, ids = (
            np.searchsorted(pairs.queries, np.arange(self.queries + 1)),
            self._ids(pairs, context),
        )

        def lists(flat: list[Any]) -> list[list[Any]]:
            return [flat[start:stop] for start, stop in pairwise(starts.tolist())]

        answer: dict[str, Values] = {
            "row": pairs.queries,
            "rank": np.arange(1, len(pairs.queries) + 1) - starts[pairs.queries],
            "neighbor": pairs.indices,
            "distance": pairs.distances,
            **({} if ids is None else {"neighbor_id": ids}),
        }
        indices, distances = matrix or (
            lists(pairs.indices.tolist()),
            lists(pairs.distances.tolist()),
        )
        if table.index.approximate:
            fields = fields | {"recall": table.index.recall}
        result = kind(
            indices=indices,
            distances=distances,
            neighbor_ids=None if ids is None else lists(ids),
            **fields,
        )
        return Outcome(result, matrix.indices if matrix else None, answer)

    def _ids(self, pairs: Pairs, context: Context) -> list[Cell] | None:
        """The id of each pair's neighbour."""
        if self.ids is None:
            return None
        ids = [self.ids[row] for row in pairs.indices.tolist()]
        # One long id may be every row's neighbour.
        size = sum(len(id) for id in ids if isinstance(id, str))
        Cost(memory=6 * size, remedy="Use shorter ids, or fewer neighbours").check(context.limits)
        return ids
