"""Labels or classes for new rows, from a saved model."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from schemas.operations.predict import PredictOptions, PredictResult
from service.clustering.labellers import LABELLERS, NOISE, Label
from service.core.context import Context
from service.core.cost import check_result_size
from service.core.errors import UnusableError
from service.geometry.search.nearest import search_cost
from service.knn.vote import Classifier, Voters
from service.metrics.base import Metric
from service.tables.features.empty_rows import find_empty_rows
from service.tables.write import table_with_answer
from service.tasks import neighbors
from service.tasks.model import Model
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.predictions import names_cost, voted
from service.tasks.space import place

# A model's index is built on its first use, and lives as long as the library keeps the model.
_RULES: WeakKeyDictionary[Model, Classifier | Label] = WeakKeyDictionary()


def plan(inputs: Inputs, options: PredictOptions, context: Context) -> Plan:
    model = inputs.model
    assert model is not None, "intake loads the model"
    if model.spec.kind == "index":
        return neighbors.plan_saved(model, inputs, options, context)
    if options.k is not None or options.radius is not None:
        raise UnusableError("`k` and `radius` are for a saved index; this model keeps its options.")
    spec, state = model.spec, model.labeller_state()
    table = spec.encoder.read(inputs.data, options, context)
    metric = model.metric()
    check_result_size(len(table) * len(spec.classes or [0]), context.limits, "Send fewer rows")

    def run() -> Outcome:
        rows, rule = place(spec.encoder, metric, table, context), _rule(model, metric)
        fields: dict[str, Any] = common_fields(table, options, context)
        if isinstance(rule, Classifier):
            votes = rule.vote(rows, spec.used["k"], spec.used["vote"] == "distance", context)
            return voted(
                PredictResult, fields, votes, spec.classes or [], table, inputs.format, context
            )
        labels = rule(rows, context)
        if spec.skips_empty_rows:
            labels = np.where(find_empty_rows(table, context), NOISE, labels)
        result = PredictResult(labels=labels, **fields)
        return Outcome(result, labels, lambda: table_with_answer(table.raw, "cluster", labels))

    parts, k = (
        len(state["rows" if "rows" in state else "labels"]),
        spec.used["k"] if spec.classes else 1,
    )
    cost = search_cost(metric, len(table), parts, k, indexed=True)
    if spec.classes:
        sizes = np.bincount(state["classes"], state["counts"], len(spec.classes))
        cost += names_cost(spec.classes, sizes / sizes.sum() * len(table), inputs.format)
    return Plan(cost, run)


def _rule(model: Model, metric: Metric) -> Classifier | Label:
    if model not in _RULES:
        state, classes = model.labeller_state(), model.spec.classes
        if classes is None:
            _RULES[model] = LABELLERS[model.spec.labeller](**state).bind(metric)
        else:
            balanced = model.spec.used.get("class_weight") == "balanced"
            _RULES[model] = Classifier.of(metric, Voters(**state), len(classes), balanced)
    return _RULES[model]
