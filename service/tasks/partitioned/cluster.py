"""Clusters a dataset: fits on a sample, and then labels and profiles every row."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from schemas.algorithms import AutoAlgorithm
from schemas.drift import Migration
from schemas.operations.cluster import ClusterOptions, ClusterResult
from schemas.operations.predict import PredictResult
from schemas.options import DRAWN_FORMATS
from schemas.profiles import ClusterProfile, TypicalRow
from service.clustering.labellers import NOISE
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.explain.census import Census, ColumnCensus, Question, Tally, tally_all
from service.explain.profiles import questions_for
from service.geometry.rows import Rows
from service.tables.partitions import joined
from service.tables.population import Population
from service.tables.raw_table import RawTable
from service.tables.table import Table
from service.tables.typing.role_detection import numbers_the_rows
from service.tasks import cluster
from service.tasks.align import migration_of, plan_alignment
from service.tasks.fit import clustering_space, fit_cost, plan_fit
from service.tasks.labelling import label_rows, labelled, labelled_extent
from service.tasks.model import Model
from service.tasks.partitioned.answers import Answers, Kept
from service.tasks.partitioned.kmeans import Centers, finish_kmeans
from service.tasks.partitioned.passes import Source
from service.tasks.partitioned.report import ROW_WARNINGS, missing_cells, naming_rows, of_all_rows
from service.tasks.partitioned.sample import check_sample, draw_pilot, draw_sample, sample_size
from service.tasks.partitioned.sizes import with_true_min_size
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.space import metric_for_learning, read_table

# Unless the caller gives `sample`, it is halved until an algorithm plans to take no longer.
_FITTING_SECONDS, _FEWEST_FITTED = 60, 500
# A counter is told from this many of the first rows, at least.
_FIRST_ROWS = 20


def plan(inputs: Inputs, options: ClusterOptions, context: Context) -> Plan:
    assert inputs.partitioned is not None
    source = Source(inputs.partitioned, options)
    answers = None if inputs.format in DRAWN_FORMATS else Answers(source, inputs.writer)
    if answers:
        answers.check_room(1 + 4 * options.details, False, context.limits)
    check_sample(source, options.sample or 0, context.limits)
    return Plan(source.cost, lambda: _run(source, answers, inputs, options, context))


def _run(
    source: Source,
    answers: Answers | None,
    inputs: Inputs,
    options: ClusterOptions,
    context: Context,
) -> Outcome:
    options, fitting = _with_counter_as_id(source, options), context.quiet()
    raw, places = draw_pilot(source, context.stage(0, 0.03))
    with naming_rows(places):
        pilot = read_table(raw, options, context.quiet())
        if answers:
            values = labelled_extent(pilot, options.details).columns
            answers.check_room(values, pilot.id_position is not None, context.limits)
        options = _affordable(pilot, options, sample_size(source, context.limits), context.quiet())
    size = max(options.sample or 0, sample_size(source, context.limits))
    sample, statistics = draw_sample(source, pilot, size, context.stage(0.03, 0.3))
    with naming_rows(sample.rows):
        population = Population(len(source), sample.weights, sample.uniform, statistics.of)
        table = replace(read_table(sample.raw, options, fitting), population=population)
        cost, fit = plan_fit(table, options, fitting)
        cost.check(context.limits)
        align = None
        if inputs.model is not None:
            _, align = plan_alignment(inputs.model, sample.raw, options, fitting)
        fitted = fit(fitting.stage(0.3, 0.4))
    encoders = [fitted.space.encoder, *([inputs.model.spec.encoder] if inputs.model else [])]
    width = max(fitted.space.options.reduce or 0, *(own.cell_width for own in encoders))
    source = source.cut_for(width, context.limits)
    answers = answers and answers.in_pieces(source, context.limits)
    if (centers := Centers.of(fitted)) is not None:
        fitted = finish_kmeans(fitted, centers, source, context.stage(0.4, 0.6))
    if options.min_size:
        fitted = with_true_min_size(fitted, options, source, fitting.stage(0.6, 0.65))
    settled = cluster.Settled.of(fitted, options, align, fitting)
    model, questions = settled.model(), []
    if cluster.explains(options):
        questions = questions_for(table, fitted.space.encoder, settled.grouping())
    job = _Job(
        options, model, settled.fitted.numbers, Centers.of(fitted), questions, inputs.model, answers
    )
    context.warnings.extend(own for own in fitting.warnings if own.code not in ROW_WARNINGS)
    parts = source.scan("labels", _label, job, context.stage(0.65, 0.95))
    columns = {
        question.name: ColumnCensus(question, [part.tallies[at] for part in parts])
        for at, question in enumerate(questions)
    }
    census = Census(np.sum([part.sizes for part in parts], axis=0)[1:], columns)
    fitted_on = min(len(table), fitted.sample or len(table))
    context.warn("sampled", _sampled(fitted_on, len(table), len(source), centers is not None))
    outcome = settled.outcome(context.stage(0.95, 1), census)
    assert isinstance(outcome.result, ClusterResult)
    result = _of_dataset(outcome.result, parts, sample.rows, len(source))
    outcome = replace(outcome, result=result, model=model if options.save else None)
    if answers is None:
        # A picture shows the sample, whose rows then go by their numbers in the dataset.
        ids = result.ids or (sample.rows + 1).tolist()
        return replace(outcome, result=result.model_copy(update={"ids": ids}))
    return answers.gathered(outcome, [part.kept for part in parts if part.kept])


def _with_counter_as_id(source: Source, options: ClusterOptions) -> ClusterOptions:
    """Only consecutive rows show that a column counts them, and a sample has none."""
    first = [*map(source.read, range(min(bisect_left(source.starts, _FIRST_ROWS), source.count)))]
    raw = joined(first) if first[1:] else first[0]
    lists = options.columns, options.ignore, options.types, options.levels, options.weights
    named = {raw.find(name) for names in lists for name in names or ()}
    named |= {raw.find(options.target)} if isinstance(options.target, str) else set()
    counters = [
        name for at, name in enumerate(raw.names) if at not in named and numbers_the_rows(raw, at)
    ]
    if options.id is None and counters:
        options = options.model_copy(update={"id": counters.pop(0)})
    ignored = [*(options.ignore or ()), *(name for name in counters if name != options.id)]
    return options.model_copy(update={"ignore": [*dict.fromkeys(ignored)] or None})


def _affordable(
    pilot: Table, options: ClusterOptions, size: int, context: Context
) -> ClusterOptions:
    """With a `sample` that the algorithm can take. Also tries the options on the pilot."""
    algorithm, metric = options.algorithm, metric_for_learning(options, pilot)
    space = clustering_space(pilot, options, metric, [algorithm], context)
    if options.sample is not None or isinstance(algorithm, AutoAlgorithm):
        return options
    rows = size
    while rows > _FEWEST_FITTED:
        cost = fit_cost(algorithm, space, rows=rows)
        if cost.seconds <= _FITTING_SECONDS and 2 * cost.memory <= context.limits.max_memory_bytes:
            break
        rows //= 2
    return options if rows == size else options.model_copy(update={"sample": rows})


def _sampled(fitted: int, drawn: int, rows: int, is_finished: bool) -> str:
    finish = ", finished on all of them" if is_finished else ""
    return (
        f"The clusters were fitted on a sample of {fitted:,} of the {rows:,} rows{finish}, and "
        "every row was then labelled. Scaling, sizes and profiles come from all the rows; scores, "
        f"typical rows, keywords and pictures from {drawn:,}."
    )


@dataclass(frozen=True)
class _Job:
    options: ClusterOptions
    model: Model
    numbers: Ints
    """What the result calls each cluster and, last, the noise."""
    centers: Centers | None
    questions: list[Question]
    earlier: Model | None
    """The model in `align_to`."""
    answers: Answers | None


class _Part(NamedTuple):
    kept: Kept | None
    sizes: Ints
    """The noise first."""
    tallies: list[Tally]
    missing: dict[str, int]
    objective: float | None
    migration: list[Migration]


def _label(job: _Job, raw: RawTable, index: int, context: Context) -> _Part:
    model, centers, options = job.model, job.centers, job.options
    table, costs = model.spec.encoder.read(raw, options, context), list[Floats]()

    def by_centers(rows: Rows, context: Context) -> Ints:
        """The model's own rule, keeping the distances that it would drop."""
        assert centers is not None
        nearest, own = centers.assign(rows, context)
        costs.append(own)
        return model.labeller().labels[nearest]

    rule = None if centers is None else by_centers
    labels, found = label_rows(model, model.metric(), table, options.details, context, rule)
    places = np.full(job.numbers.max() + 2, NOISE)
    places[job.numbers[:-1]] = np.arange(count := len(job.numbers) - 1)
    clusters, kept, migration = places[labels], None, []
    fields = common_fields(table, options, context)
    if job.answers:
        kept = job.answers.keep(index, labelled(PredictResult, fields, labels, found, table))
    if (earlier := job.earlier) is not None:
        quiet = context.quiet()
        as_then = earlier.spec.encoder.read(raw, options, quiet)
        migration = migration_of(
            label_rows(earlier, earlier.metric(), as_then, False, quiet)[0], labels
        )
    return _Part(
        kept,
        np.bincount(clusters + 1, minlength=count + 1),
        tally_all(job.questions, table, clusters, count),
        missing_cells(fields["columns"]),
        float(costs[0].sum(where=labels != NOISE)) if costs else None,
        migration,
    )


def _of_dataset(
    result: ClusterResult, parts: list[_Part], places: Ints, rows: int
) -> ClusterResult:
    """`places` are those of the sample's rows in the dataset."""

    def placed(row: TypicalRow) -> TypicalRow:
        return row.model_copy(update={"index": int(places[row.index])})

    def with_places(own: ClusterProfile) -> ClusterProfile:
        several = own.typical_rows and [*map(placed, own.typical_rows)]
        one = own.typical_row and placed(own.typical_row)
        return own.model_copy(update={"typical_row": one, "typical_rows": several})

    moves = Counter[tuple[int, int]]()
    for part in parts:
        moves.update({(own.old, own.new): own.rows for own in part.migration})
    migration = [Migration(old=old, new=new, rows=n) for (old, new), n in sorted(moves.items())]
    objectives = [part.objective for part in parts if part.objective is not None]
    has_objective = objectives and result.objective is not None
    whole = {
        "clusters": [*map(with_places, result.clusters)],
        "objective": sum(objectives) if has_objective else None,
        "migration": migration or None,
    }
    return of_all_rows(result.model_copy(update=whole), rows, (part.missing for part in parts))
