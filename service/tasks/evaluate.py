"""Scores labels that were made elsewhere: against known classes, the rows themselves, or both."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from schemas.base import Cell
from schemas.operations.evaluate import EvaluateOptions, EvaluateResult
from schemas.scores import Scores
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.explain.profiles import Grouping, describe, description_cost
from service.geometry.points import Points
from service.scores.classes import baseline, per_class, warn_if_imbalanced
from service.scores.external import classification_scores, clustering_scores, confusion
from service.scores.internal import internal_scores
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.table import Classes
from service.tables.typing.roles import classes_of, merge_classes
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.space import FeatureSpace, metric_for_learning, read_table

# The planned time on one core up to which the silhouette is exact.
_EXACT_SECONDS = 60.0


@dataclass(frozen=True)
class Labelled:
    """The distinct pairs of a row and its label: identical rows may be labelled differently."""

    points: Points
    labels: Ints
    """Positions in `names`, or NOISE."""
    names: list[Cell]


def plan(inputs: Inputs, options: EvaluateOptions, context: Context) -> Plan:
    raw, source = inputs.raw_tables.get("data") or _blank_table(options), options.labels
    labels = classes_of(raw, source, "labels", options)
    table = read_table(raw, options, context, exclude=[source] if isinstance(source, str) else [])
    target, space = table.target, None
    if options.kind == "clustering":
        labels = _with_noise(labels, target)
        if table.features or target is None:
            metric = metric_for_learning(options, table)
            space = FeatureSpace.fit(table, options, metric, context, standardize=True)

    explains = options.explain or options.plot == "profile"
    own_column = table.column(source).name if isinstance(source, str) else None

    def run() -> Outcome:
        scores, tables = ({}, {}) if target is None else _against(target, labels, options, context)
        labelled = None
        if space is not None:
            labelled, positions = _labelled(space, labels)
            scoring = context.stage(0, 0.9)
            scores |= internal_scores(labelled.points, labelled.labels, scoring, _EXACT_SECONDS)
            if explains:
                grouping, stage = _by_size(labelled, positions), context.stage(0.9, 1)
                found = describe(table, space.encoder, grouping, stage, own_column)
                tables["clusters"], tables["profile"], _ = found
        fields = common_fields(table, space.resolved(options) if space else options, context)
        if "data" not in inputs.raw_tables:
            fields["columns"] = []
        result = EvaluateResult(scores=scores, **tables, **fields)
        columns: dict[str, list[Cell]] = {"score": [*scores], "value": [*scores.values()]}
        return Outcome(result, answer=columns, subject=labelled)

    rows = len(table)
    cost = Cost(1e-3 + 1e-6 * rows + 5e-9 * len(labels.names) ** 2, 150 * rows)
    if space is not None:
        seconds = min(rows**2 * space.metric.pair_seconds, _EXACT_SECONDS)
        cost += Cost(seconds + 1e-7 * space.rows.cells, 150 * rows + 40 * space.rows.cells)
        cost += description_cost(table) if explains else Cost()
    return Plan(cost, run)


def _blank_table(options: EvaluateOptions) -> RawTable:
    """Stands in for `data` when the labels and the classes both come as lists."""
    labels, target = options.labels, options.target
    if not isinstance(labels, list) or not isinstance(target, list):
        raise UnusableError("Send `data`, or else both `labels` and `target` as lists.")
    if not labels or len(labels) != len(target):
        raise UnusableError(
            f"`labels` has {len(labels):,} values and `target` has {len(target):,}. "
            "Give each one value per row, for at least one row."
        )
    return raw_table_of(None, [[None] * len(labels)])


def _with_noise(labels: Classes, target: Classes | None) -> Classes:
    """A missing label is noise. So is -1, unless it is a class, as in labels of -1 and 1."""
    spellings = {NOISE, str(NOISE)}
    if target is not None and not spellings.isdisjoint(target.names):
        return labels
    noise = np.array([name in spellings for name in labels.names] + [True])
    codes = np.where(noise, NOISE, np.cumsum(~noise) - 1)[labels.codes]
    return Classes(codes, [name for at, name in enumerate(labels.names) if not noise[at]])


def _against(
    target: Classes, labels: Classes, options: EvaluateOptions, context: Context
) -> tuple[Scores, dict[str, Any]]:
    """The scores, and the other fields of the result that need a `target`."""
    if options.kind == "clustering":
        matrix = confusion(target.codes, target.names, labels.codes, labels.names, context)
        return clustering_scores(target.codes, labels.codes, context), {"confusion": matrix}
    (predicted, names), truth = merge_classes(labels, target.names), target.codes
    warn_if_imbalanced(truth, predicted, names, "Read `per_class` as well.", context)
    return classification_scores(truth, predicted, context) | {"baseline": baseline(truth)}, {
        "confusion": confusion(truth, names, predicted, names, context),
        "per_class": per_class(truth, predicted, names),
    }


def _labelled(space: FeatureSpace, labels: Classes) -> tuple[Labelled, Ints]:
    """And each row's place among the pairs."""
    span = len(labels.names) + 1
    keys = space.positions * span + labels.codes + 1
    pairs, positions, counts = np.unique(keys, return_inverse=True, return_counts=True)
    points = Points(space.metric, space.points.rows.take(pairs // span), counts.astype(np.float64))
    return Labelled(points, pairs % span - 1, labels.names), positions


def _by_size(labelled: Labelled, positions: Ints) -> Grouping:
    points, names = labelled.points, labelled.names
    sizes = np.bincount(labelled.labels + 1, points.weights, len(names) + 1)[1:]
    ranked = np.argsort(-sizes, kind="stable")
    numbers = np.argsort(ranked)
    labels, listed = np.append(numbers, NOISE)[labelled.labels], numbers[sizes > 0]
    rule = points.metric.laws.center
    return Grouping(points, positions, labels, [names[at] for at in ranked], listed, rule)
