"""Classification by nearest neighbours: of `query`, or of `data` by cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from schemas.operations.classify import ClassifyOptions, ClassifyResult, Folds
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.core.errors import UnusableError
from service.geometry.rows import Rows
from service.geometry.search.nearest import search_cost
from service.knn.folds import draw_copies, split_folds
from service.knn.tuning import choose_k, tuning_cost
from service.knn.vote import Classifier, Votes, collect_voters
from service.metrics.base import Metric
from service.numerics.ordering import distinct_rows
from service.scores.classes import auc, baseline, per_class, warn_if_imbalanced
from service.scores.external import classification_scores, confusion
from service.tables.table import Classes
from service.tables.typing.roles import merge_classes
from service.tasks.model import Model
from service.tasks.neighbors import neighbor_count
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.predictions import names_cost, voted, voted_extent
from service.tasks.space import FeatureSpace, metric_for_learning, read_table

_FEW_CLASSES = 10
# Under leave-one-out, k=auto is chosen this many times, each without a part of the rows.
_LOO_GROUPS = 10
# What a plan expects k=auto to choose.
_LIKELY_K = 30


def plan(inputs: Inputs, options: ClassifyOptions, context: Context) -> Plan:
    table, raw = read_table(inputs.data, options, context), inputs.raw_tables.get("query")
    if (target := table.target) is None:
        raise UnusableError("`target` is missing: name the column that holds the known classes.")
    space = FeatureSpace.fit(
        table, options, metric_for_learning(options, table), context, standardize=True
    )
    query = None if raw is None else space.encoder.read(raw, options, context)
    answered, labelled = table if query is None else query, int((target.codes >= 0).sum())
    if labelled < (needed := 1 if query is not None else 2):
        raise UnusableError(
            f"`target` gives a class to {'only one row' if labelled else 'no row'} of `data`. "
            f"Fill in at least {needed}, or name another column."
        )
    folds = (
        options.folds
        if options.folds == "loo" or query is not None
        else min(options.folds, labelled)
    )
    held_out = 0 if query is not None else 1 if folds == "loo" else -(-labelled // max(folds, 1))
    available = max(0, labelled - held_out)
    k = None if options.k == "auto" else neighbor_count(options.k, options, available, context)
    fold_k = _checked_fold_k(options, folds, available) if k and query is None else None
    if len(target.names) > max(labelled / 2, _FEW_CLASSES):
        context.warn(
            "rare_classes",
            f"`target` has {len(target.names):,} classes in {labelled:,} rows, so most rows have "
            "few neighbours of their own class. If it is a measurement, group it into ranges.",
        )
    cells = len(answered) * len(target.names)
    check_result_size(
        cells, context.limits, f"`target` has {len(target.names):,} classes; use fewer"
    )

    def run() -> Outcome:
        by_distance = options.vote == "distance"
        enrolled = cache(partial(_enrol, space.metric, space.rows, target, options))
        settled = k or choose_k(enrolled()[0], by_distance, context.unmetered())
        by_fold = None
        if query is not None:
            votes = enrolled()[0].vote(space.place(query, context), settled, by_distance, context)
            recall = enrolled()[0].index.recall
        else:
            votes, by_fold, recall = _cross_validate(
                space, options, folds, fold_k or k, enrolled, context
            )
        varies = fold_k is not None or k is None
        used = space.resolved(options, k=settled, folds=folds, fold_k=by_fold if varies else None)
        scored = _score(answered.target, target, votes, options, context)
        fields = common_fields(table, used, context, query) | scored
        if options.search == "approximate":
            fields["recall"] = recall
        model = None
        if options.save:
            model = Model.of(space, used, "voters", enrolled()[0].voters._asdict(), target.names)
        return voted(
            ClassifyResult, fields, votes, target.names, answered, inputs.format, context, model
        )

    refits = 0 if query is not None or folds == "loo" else folds
    cost = search_cost(
        space.metric, len(answered), len(table), (k or _LIKELY_K) + 2, search=options.search
    )
    cost += Cost(
        refits * (5e-4 + 5e-8 * space.rows.cells) + 5e-8 * cells, 48 * cells, "Use fewer classes"
    )
    if k is None:
        tuning = tuning_cost(space.metric, labelled, len(target.names))
        choices = 1 + (0 if query is not None else refits or _LOO_GROUPS)
        cost += replace(tuning, seconds=choices * tuning.seconds)
    shares = np.bincount(target.codes[target.codes >= 0], minlength=len(target.names)) / labelled
    cost += names_cost(target.names, shares * len(answered), inputs.format)
    return Plan(cost, run, voted_extent(answered, target.names, options.details))


def _checked_fold_k(options: ClassifyOptions, folds: Folds, available: int) -> list[int] | None:
    given = options.fold_k
    if given and (max(given) > available or folds not in ("loo", len(given))):
        raise UnusableError(
            f"`fold_k` needs one value for each fold, none above {available:,}. "
            "Drop it to use `k` in every fold."
        )
    return given


def _enrol(
    metric: Metric, rows: Rows, target: Classes, options: ClassifyOptions
) -> tuple[Classifier, Ints]:
    """The classifier of these rows, and each row's place among its voters."""
    voters, places = collect_voters(metric, rows, target.codes)
    balanced = options.class_weight == "balanced"
    return Classifier.of(
        metric, voters, len(target.names), balanced, options.search == "approximate"
    ), places


def _cross_validate(
    space: FeatureSpace,
    options: ClassifyOptions,
    folds: Folds,
    k: int | list[int] | None,
    enrolled: Callable[[], tuple[Classifier, Ints]],
    context: Context,
) -> tuple[Votes, list[int], float]:
    """Each row's votes while it is held out, each fold's k, and the searches' lowest recall.

    Each fold refits the scaling and the metric and, without a `k`, chooses its own. Leave-one-out
    keeps the whole table's scaling and metric, which use no classes, as a refit per row would cost
    a pass over the table each. Its rows are dealt into folds only to settle their k.
    """
    target, by_distance = space.table.target, options.vote == "distance"
    assert target is not None
    codes = target.codes
    if folds == "loo" and isinstance(k, int):
        classifier, places = enrolled()
        votes = classifier.vote(space.rows, k, by_distance, context, (places, codes))
        return votes, [k], classifier.index.recall
    count = len(k) if isinstance(k, list) else _LOO_GROUPS if folds == "loo" else folds
    count, positions = min(count, int((codes >= 0).sum())), _positions_as_typed(space)
    votes, by_fold, recall = Votes.blank(len(codes), len(target.names)), [], 1.0
    for fold, (training, held_out) in enumerate(
        split_folds(positions, codes, count, context.rng())
    ):
        stage = context.stage(fold / count, (fold + 1) / count)
        own_k = k[fold] if isinstance(k, list) else k
        if folds == "loo":
            metric, rows, queries = space.metric, *map(space.rows.take, (training, held_out))
        else:
            trained, queries = _refit(space, training, held_out, fold, stage)
            metric, rows = trained.metric, trained.rows
        if folds != "loo" or own_k is None:
            classifier, _ = _enrol(metric, rows, replace(target, codes=codes[training]), options)
        by_fold.append(own_k or choose_k(classifier, by_distance, stage.unmetered()))
        left_out = None
        if folds == "loo":
            classifier, places = enrolled()
            left_out = places[held_out], codes[held_out]
        votes.winners[held_out], votes.shares[held_out] = classifier.vote(
            queries, by_fold[-1], by_distance, stage, left_out
        )
        recall = min(recall, classifier.index.recall)
    drawn = draw_copies(positions, codes, context.rng(1))
    return Votes(votes.winners[drawn], votes.shares[drawn]), by_fold, recall


def _refit(
    space: FeatureSpace, training: Ints, held_out: Ints, fold: int, context: Context
) -> tuple[FeatureSpace, Rows]:
    try:
        return space.split(training, held_out, context)
    except UnusableError as error:
        raise UnusableError(
            f"Fitted without the rows of fold {fold + 1}: {error} "
            "With folds=loo, the whole table is fitted once."
        ) from None


def _positions_as_typed(space: FeatureSpace) -> Ints:
    """Canonical places that also tell a gap from its fill, as the two part ways in a refit."""
    if not space.metric.laws.coordinates:
        return space.positions
    cells = [column.values for column in space.table.features]
    return distinct_rows(np.column_stack([space.positions, *cells]))[1]


def _score(
    truth: Classes | None, known: Classes, votes: Votes, options: ClassifyOptions, context: Context
) -> dict[str, Any]:
    """The fields that score the votes, where their rows have a `truth`."""
    codes, names = (
        (known.codes, known.names) if truth is None else merge_classes(truth, known.names)
    )
    winners = None if truth is None else votes.winners
    if options.class_weight == "none":
        advice = "With class_weight=balanced, rare classes count as much as common ones."
        warn_if_imbalanced(codes, winners, names, advice, context)
    if winners is None:
        return {}
    scores = classification_scores(codes, winners, context)
    return {
        "scores": scores | {"baseline": baseline(codes), "auc": auc(codes, votes.shares, context)},
        "per_class": per_class(codes, winners, names),
        "confusion": confusion(codes, names, winners, names, context),
    }
