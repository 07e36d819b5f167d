"""Predict, classify and neighbours for a large table of queries, a partition at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from schemas.operations.predict import PredictOptions
from schemas.options import Format, Options
from schemas.tables import ReadOptions
from service.core.context import Context
from service.tables.partitions import joined
from service.tables.raw_table import RawTable
from service.tasks import predict
from service.tasks.model import Model
from service.tasks.partitioned.answers import Answers, Kept
from service.tasks.partitioned.passes import Source
from service.tasks.partitioned.report import ROW_WARNINGS, missing_cells, naming_rows, of_all_rows
from service.tasks.partitioned.sample import draw_pilot, random_rows, sample_size
from service.tasks.plan import Inputs, Outcome, Plan

PlanTask = Callable[[Inputs, Options, Context], Plan]

# Enough to show how long an answer is, and few enough for any `k`.
_PILOT_ROWS = 1000
# Neighbours are held as lists and as a table, beside the search's own arrays.
_NEIGHBOR_COPIES = 4


def plan(inputs: Inputs, options: Options, plan_task: PlanTask, context: Context) -> Plan:
    """The task itself runs twice on a few queries: for its model, and then for its scores."""
    assert inputs.partitioned is not None
    source, is_predict = Source(inputs.partitioned, options), isinstance(options, PredictOptions)
    answers = Answers(source, inputs.writer)
    answers.check_room(1, False, context.limits)
    if getattr(options, "search", None) == "approximate":
        context.warn("option_adjusted", "A query that is read in partitions is searched exactly.")
        options = options.model_copy(update={"search": "exact"})

    def answer(queries: RawTable, options: Options, context: Context) -> Outcome:
        tables = {**inputs.raw_tables, "data" if is_predict else "query": queries}
        some = replace(inputs, raw_tables=tables, partitioned=None)
        return _run(plan_task(some, options, context), context)

    def run() -> Outcome:
        model = inputs.model
        if model is None:
            # With the query's own first rows, an error has the right row number in either table.
            head = joined([source.read(0).take(np.arange(min(source.starts[1], _PILOT_ROWS)))])
            saving = options.model_copy(update={"save": True})
            model = answer(head, saving, context.quiet().stage(0, 0.03)).model
        assert model is not None
        job = _Job(model, _predicting(options), inputs.format, answers, 0)
        pilot, places = draw_pilot(source, context.stage(0.03, 0.05), _PILOT_ROWS)
        with naming_rows(places):
            first = job.predict(pilot, context.quiet().unmetered())
        values = sum(map(len, first.answer.values())) / len(pilot) + len(model.spec.classes or ())
        answers.check_room(values, first.result.ids is not None, context.limits)
        held = values * (_NEIGHBOR_COPIES if model.spec.kind == "index" else 1)
        width = max(held, model.spec.encoder.cell_width, model.spec.used.get("reduce") or 0)
        pieces = source.cut_for(width, context.limits)
        # The task answers the sample at once, so that can be no longer than a piece.
        size = min(sample_size(source, context.limits), pieces.most_rows or len(source))
        job = replace(
            job, answers=answers.in_pieces(pieces, context.limits), sampled=size / len(source)
        )
        passing, last = context.quiet().stage(0.05, 0.95), context.quiet().stage(0.95, 1)
        kept, samples, missing = zip(*pieces.scan("answers", _answer, job, passing), strict=True)
        outcome = answer(sample := joined(samples), options, last)
        context.warnings.extend(own for own in passing.warnings if own.code in ROW_WARNINGS)
        # Beside a query, warnings of these kinds may also be about `data`, which was read whole.
        codes = {own.code for own in context.warnings} | (ROW_WARNINGS if is_predict else set())
        context.warnings.extend(own for own in last.warnings if own.code not in codes)
        if getattr(outcome.result, "scores", None):
            context.warn(
                "sampled",
                f"Every row of `query` was classified. The scores and `confusion` come from a "
                f"random {len(sample):,} of its {len(source):,} rows.",
            )
        result = outcome.result.model_copy(update={"warnings": context.warnings})
        if is_predict:
            result = of_all_rows(result, len(source), missing)
        return answers.gathered(replace(outcome, result=result), list(kept))

    return Plan(source.cost, run)


@dataclass(frozen=True)
class _Job:
    model: Model
    options: PredictOptions
    format: Format
    answers: Answers
    sampled: float
    """The share of the rows that the scores and the drift are measured on."""

    def predict(self, raw: RawTable, context: Context) -> Outcome:
        inputs = Inputs({"data": raw}, model=self.model, format=self.format)
        return _run(predict.plan(inputs, self.options, context), context)


def _run(task: Plan, context: Context) -> Outcome:
    task.cost.check(context.limits)
    return task.run()


def _predicting(options: Options) -> PredictOptions:
    if isinstance(options, PredictOptions):
        return options
    return PredictOptions(
        **options.model_dump(include={*ReadOptions.model_fields, "details", "store"})
    )


def _answer(
    job: _Job, raw: RawTable, index: int, context: Context
) -> tuple[Kept, RawTable, dict[str, int]]:
    outcome = job.predict(raw, context)
    sample, _ = random_rows(job.sampled, raw, index, context)
    return job.answers.keep(index, outcome), sample, missing_cells(outcome.result.columns)
