"""Rows labelled by a clustering, saved or just fitted, with their details."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from schemas.details import Details
from service.clustering.labellers import NOISE, Label
from service.clustering.membership import Membership, membership_cost
from service.core.arrays import Flags, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.geometry.search.nearest import search_cost
from service.metrics.base import Metric
from service.tables.features.empty_rows import skip_empty_rows
from service.tables.table import Table
from service.tasks.model import Model
from service.tasks.plan import Extent, Outcome
from service.tasks.space import place

# A model's index is built on its first use, and lives as long as the library keeps the model.
_RULES: WeakKeyDictionary[Model, Label] = WeakKeyDictionary()


def labelling_cost(model: Model, metric: Metric, rows: int, details: bool) -> Cost:
    cost = search_cost(metric, rows, len(model.arrays["labeller.labels"]), 1, indexed=True)
    if not details:
        return cost
    if (starts := model.arrays.get("prototypes.starts")) is None:
        raise UnusableError(
            "This model is from release 0.1, which kept no record of its clusters' rows, so it "
            "can't give `details`. Drop `details`, or fit and save the model again."
        )
    return cost + membership_cost(metric, rows, int(starts[-1]))


def label_rows(
    model: Model,
    metric: Metric,
    table: Table,
    details: bool,
    context: Context,
    rule: Label | None = None,
) -> tuple[Ints, Membership | None]:
    """A `rule` must label as the model's own does."""
    if model not in _RULES:
        _RULES[model] = model.labeller().bind(metric)
    table, empty = skip_empty_rows(table, context) if model.spec.skips_empty_rows else (table, None)
    rows = place(model.spec.encoder, metric, table, context)
    labels = (rule or _RULES[model])(rows, context.stage(0, 0.5 if details else 1))
    found = None
    if details and (prototypes := model.prototypes()) is not None:
        found = prototypes.measure(metric, model.labeller(), rows, labels, context.stage(0.5, 1))
        found = blanked(found, empty)
    return labels if empty is None else np.where(empty, NOISE, labels), found


def labelled_extent(table: Table, details: bool) -> Extent:
    return Extent(len(table), 1 + details * len(Membership._fields), table.raw)


def labelled(
    result: Callable[..., Any],
    fields: dict[str, Any],
    labels: Ints,
    found: Membership | None,
    table: Table,
) -> Outcome:
    details = {} if found is None else found._asdict()
    return Outcome(
        result(labels=labels, details=Details(**details) if details else None, **fields),
        labels,
        {"cluster": labels, **details},
        table.raw,
    )


def blanked(found: Membership, empty: Flags | None) -> Membership:
    """The details of a row without any value would describe its fills."""
    for field in () if empty is None else found:
        field[empty] = NOISE if field is found.runner_up else np.nan
    return found
