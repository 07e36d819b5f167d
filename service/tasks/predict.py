"""Labels or classes for new rows, from a saved model."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from schemas.operations.predict import PredictOptions, PredictResult
from schemas.options import Format
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import check_result_size
from service.core.errors import UnusableError
from service.explain.drift import measure_drift
from service.geometry.search.nearest import search_cost
from service.knn.vote import Classifier, Voters
from service.tables.table import Table
from service.tasks import neighbors
from service.tasks.labelling import label_rows, labelled, labelled_extent, labelling_cost
from service.tasks.model import Model
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.predictions import names_cost, voted, voted_extent
from service.tasks.space import place

# A model's index is built on its first use, and lives as long as the library keeps the model.
_CLASSIFIERS: WeakKeyDictionary[Model, Classifier] = WeakKeyDictionary()


def plan(inputs: Inputs, options: PredictOptions, context: Context) -> Plan:
    model = inputs.model
    assert model is not None, "intake loads the model"
    if model.spec.kind == "index":
        return neighbors.plan_saved(model, inputs, options, context)
    if options.k is not None or options.radius is not None:
        raise UnusableError("`k` and `radius` are for a saved index; this model keeps its options.")
    table = model.spec.encoder.read(inputs.data, options, context)
    if model.spec.kind == "classifier":
        return _plan_votes(model, table, inputs.format, options, context)
    return _plan_labels(model, table, options, context)


def _plan_labels(model: Model, table: Table, options: PredictOptions, context: Context) -> Plan:
    metric = model.metric()
    check_result_size(len(table), context.limits, "Send fewer rows")
    if options.details:
        check_result_size(5 * len(table), context.limits, "Send fewer rows, or drop `details`")

    def run() -> Outcome:
        labels, found = label_rows(model, metric, table, options.details, context)
        fields = _fields(model, table, labels, options, context)
        return labelled(PredictResult, fields, labels, found, table)

    cost = labelling_cost(model, metric, len(table), options.details)
    return Plan(cost, run, labelled_extent(table, options.details))


def _plan_votes(
    model: Model, table: Table, format: Format, options: PredictOptions, context: Context
) -> Plan:
    metric, used, names = model.metric(), model.spec.used, model.spec.classes or []
    check_result_size(len(table) * len(names), context.limits, "Send fewer rows")

    def run() -> Outcome:
        if model not in _CLASSIFIERS:
            voters, balanced = (
                Voters(**model.labeller_state()),
                used.get("class_weight") == "balanced",
            )
            _CLASSIFIERS[model] = Classifier.of(metric, voters, len(names), balanced)
        rows = place(model.spec.encoder, metric, table, context)
        votes = _CLASSIFIERS[model].vote(rows, used["k"], used["vote"] == "distance", context)
        fields = _fields(model, table, None, options, context)
        return voted(PredictResult, fields, votes, names, table, format, context)

    state = model.part("labeller")
    sizes = np.bincount(state["classes"], state["counts"], len(names))
    cost = search_cost(metric, len(table), len(state["classes"]), used["k"], indexed=True)
    cost += names_cost(names, sizes / sizes.sum() * len(table), format)
    return Plan(cost, run, voted_extent(table, names, options.details))


def _fields(
    model: Model, table: Table, labels: Ints | None, options: PredictOptions, context: Context
) -> dict[str, Any]:
    encoder = model.spec.encoder
    drift = measure_drift(model.baseline(), model.prototypes(), table, encoder, labels, context)
    return common_fields(table, options, context) | {"drift": drift}
