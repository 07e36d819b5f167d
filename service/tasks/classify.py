"""Classification by nearest neighbours: of `query`, or of `data` by cross-validation."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from schemas.base import Cell
from schemas.operations.classify import ClassifyOptions, ClassifyResult
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.core.errors import UnusableError
from service.geometry.search.nearest import search_cost
from service.knn.folds import draw_copies, split_folds
from service.knn.vote import Classifier, Votes, collect_voters
from service.numerics.ordering import distinct_rows
from service.scores.external import classification_scores, confusion
from service.tables.table import Classes, Table
from service.tables.typing.roles import merge_classes
from service.tables.write import table_with_answer
from service.tasks.model import Model
from service.tasks.neighbors import neighbor_count
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.space import FeatureSpace, metric_for_learning, read_table

_FEW_CLASSES = 10


def plan(inputs: Inputs, options: ClassifyOptions, context: Context) -> Plan:
    table, raw = read_table(inputs.data, options, context), inputs.raw_tables.get("query")
    if (target := table.target) is None:
        raise UnusableError("`target` is missing: name the column that holds the known classes.")
    space = FeatureSpace.fit(
        table, options, metric_for_learning(options), context, standardize=True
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
    k = neighbor_count(options.k, options, max(0, labelled - held_out), context)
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
        by_distance, class_count = options.vote == "distance", len(target.names)
        all_voters = cache(partial(collect_voters, space.metric, space.rows, target.codes))
        if query is None and folds != "loo":
            votes = cross_validate(space, target, k, by_distance, folds, context)
        else:
            voters, places = all_voters()
            classifier = Classifier.of(space.metric, voters, class_count)
            if query is None:
                # Leave-one-out keeps the whole table's scaling and metric, which use no classes,
                # as a refit per row would cost a pass over the table each.
                votes = classifier.vote(space.rows, k, by_distance, context, (places, target.codes))
            else:
                votes = classifier.vote(space.place(query, context), k, by_distance, context)
        used = space.resolved(options, k=k, folds=folds)
        scored = (
            {}
            if answered.target is None
            else _score(answered.target, target.names, votes.winners, context)
        )
        fields = common_fields(table, used, context, query) | scored
        model = None
        if options.save:
            voters, _ = all_voters()
            model = Model.of(space, used, "voters", voters._asdict(), target.names)
        return voted(ClassifyResult, fields, votes, target.names, answered, model)

    refits = 0 if query is not None or folds == "loo" else folds
    refitting = Cost(refits * (5e-4 + 5e-8 * space.rows.cells), 48 * cells, "Use fewer classes")
    return Plan(search_cost(space.metric, len(answered), len(table), k + 2) + refitting, run)


def cross_validate(
    space: FeatureSpace, target: Classes, k: int, by_distance: bool, folds: int, context: Context
) -> Votes:
    """Each row's votes while it is held out. Each fold refits the scaling and the metric."""
    codes, class_count = target.codes, len(target.names)
    votes = Votes(np.empty(len(codes), np.int64), np.empty((len(codes), class_count)))
    positions = _positions_as_typed(space)
    for fold, (training, held_out) in enumerate(
        split_folds(positions, codes, folds, context.rng())
    ):
        stage = context.stage(fold / folds, (fold + 1) / folds)
        try:
            trained, queries = space.split(training, held_out, stage)
        except UnusableError as error:
            raise UnusableError(
                f"Fitted without the rows of fold {fold + 1}: {error} "
                "With folds=loo, the whole table is fitted once."
            ) from None
        voters, _ = collect_voters(trained.metric, trained.rows, codes[training])
        classifier = Classifier.of(trained.metric, voters, class_count)
        votes.winners[held_out], votes.shares[held_out] = classifier.vote(
            queries, k, by_distance, stage
        )
    drawn = draw_copies(positions, codes, context.rng(1))
    return Votes(votes.winners[drawn], votes.shares[drawn])


def voted(
    result: Callable[..., Any],
    fields: dict[str, Any],
    votes: Votes,
    names: list[Cell],
    answered: Table,
    model: Model | None = None,
) -> Outcome:
    """The outcome of a vote, for a new classifier or a saved one."""
    predictions = np.array(names, dtype=object)[votes.winners].tolist()
    return Outcome(
        result(predictions=predictions, classes=names, probabilities=votes.shares, **fields),
        np.array(names)[votes.winners],
        lambda: table_with_answer(answered.raw, "prediction", predictions),
        model=model,
    )


def _positions_as_typed(space: FeatureSpace) -> Ints:
    """Canonical places that also tell a gap from its fill, as the two part ways in a refit."""
    if not space.metric.laws.coordinates:
        return space.positions
    cells = [column.values for column in space.table.features]
    return distinct_rows(np.column_stack([space.positions, *cells]))[1]


def _score(truth: Classes, names: list[Cell], winners: Ints, context: Context) -> dict[str, Any]:
    codes, merged = merge_classes(truth, names)
    return {
        "scores": classification_scores(codes, winners, context),
        "confusion": confusion(codes, merged, winners, merged, context),
    }
