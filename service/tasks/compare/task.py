"""Plans a comparison, and puts its result together."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from schemas.operations.compare import CellResult, ComparedDataset, CompareOptions, CompareResult
from service.clustering.auto.search import choose_k
from service.clustering.auto.structure import is_clear
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import TooLargeError, UnusableError
from service.core.phrases import quoted
from service.geometry.search.nearest import search_cost
from service.tables.raw_table import RawTable
from service.tables.table import Table
from service.tables.typing.roles import build_table
from service.tables.write import Values
from service.tasks.compare.boundary import NEIGHBORS, examine
from service.tasks.compare.cells import Cell, best_of, cells_of, imbalance
from service.tasks.compare.study import Study
from service.tasks.compare.trials import run_trials, unit_cost
from service.tasks.compare.verdict import judge, recommend, summarize
from service.tasks.plan import Inputs, Outcome, Plan, common_fields

_MOST_DATASETS = 200
_BY_COLUMN = ("ignore", "types", "levels", "weights", "transform")


def plan(inputs: Inputs, options: CompareOptions, context: Context) -> Plan:
    raw_tables = inputs.datasets or {"data": inputs.data}
    if len(raw_tables) > _MOST_DATASETS:
        raise TooLargeError(
            f"Compare at most {_MOST_DATASETS} datasets; these are {len(raw_tables):,}."
        )
    tables, studies = {}, {}
    for name, raw in raw_tables.items():
        with _within(name, inputs):
            own = _narrowed(options, raw, raw_tables)
            tables[name] = build_table(raw, own, context, matrix=options.matrix)
    metrics = options.metrics or _suitable_metrics(list(tables.values()))
    options = options.model_copy(update={"metrics": metrics, "score": options.ranked_by})
    # Each metric keeps its own copy of the rows used.
    cells = sum(
        min(len(t), options.sample) * sum(column.stored_width for column in t.columns)
        for t in tables.values()
    )
    memory = 16 * cells * len(metrics) + 3 * max(t.values.nbytes for t in tables.values())
    held = Cost(0, memory, "Lower `sample`, or compare fewer metrics")
    held.check(context.limits)
    for name, table in tables.items():
        with _within(name, inputs):
            studies[name] = Study.of(
                name, table, _narrowed(options, table.raw, raw_tables), context
            )

    def run() -> Outcome:
        result = _compare(tables, studies, options, context)
        return Outcome(result, answer=_as_columns(result.results))

    cost = Cost(0.05 + 3e-4 * (len(metrics) * len(options.algorithms)) ** 2 * (len(raw_tables) > 1))
    for study in studies.values():
        for metric, space in study.spaces.items():
            unit, rows = unit_cost(study, metric, options, context), len(study.rows)
            cost += replace(unit, seconds=unit.seconds * len(study.folds))
            cost += search_cost(space.metric, rows, rows, NEIGHBORS)
    return Plan(cost + held, run)


def _compare(
    tables: dict[str, Table], studies: dict[str, Study], options: CompareOptions, context: Context
) -> CompareResult:
    choosing = context.stage(0, 0.05).unmetered()
    studies = {name: _with_k(study, choosing) for name, study in studies.items()}
    trials = run_trials((studies, options), context.stage(0.05, 0.95))
    cells = {name: cells_of(study, trials, options) for name, study in studies.items()}
    verdict = judge(list(cells.values()), options.alpha)
    examining = context.stage(0.95, 1).unmetered()
    examined = [examine(study, cells[name], examining) for name, study in studies.items()]
    for name, study in studies.items():
        _warn_if_unclear(study, cells[name], examining)
    if options.tuned:
        context.warn("target_used", "`sigma` was tuned against the classes of the training folds.")
    summary, analysis = summarize(verdict, options.ranked_by, context), verdict.analysis
    # The recommendation must suit every dataset, so it names only the columns they all have.
    common, raw_tables = options, {name: table.raw for name, table in tables.items()}
    for raw in raw_tables.values():
        common = _narrowed(common, raw, raw_tables)
    return CompareResult(
        summary=summary,
        datasets=[_described(study, tables[name]) for name, study in studies.items()],
        results=[result for _, results in examined for result in results],
        ranking=verdict.ranking,
        friedman=analysis and analysis.friedman,
        critical_difference=analysis and analysis.critical_difference,
        pairs=analysis.pairs if analysis else [],
        boundary=[boundary for boundary, _ in examined],
        recommendation=recommend(verdict, list(studies.values()), common),
        **_common_fields(tables, studies, options, context),
    )


@contextmanager
def _within(name: str, inputs: Inputs) -> Iterator[None]:
    """Names the dataset in an error, when there may be several."""
    try:
        yield
    except (UnusableError, TooLargeError) as error:
        if not inputs.datasets:
            raise
        raise type(error)(f"In {quoted(name)}: {error}") from None


def _narrowed(
    options: CompareOptions, raw: RawTable, raw_tables: Mapping[str, RawTable]
) -> CompareOptions:
    """Drops other datasets' columns from the options. A name that none has is kept."""

    def applies(column: str) -> bool:
        return raw.find(column) is not None or all(
            other.find(column) is None for other in raw_tables.values()
        )

    update: dict[str, Any] = {}
    for option in _BY_COLUMN:
        if given := getattr(options, option):
            kept = list(filter(applies, given))
            own = kept if option == "ignore" else {name: given[name] for name in kept}
            update[option] = own or None
    return options.model_copy(update=update)


def _suitable_metrics(tables: list[Table]) -> list[str]:
    """The simplest metric comes first, since the first wins on equal scores and chooses k."""
    if any(table.is_vectors for table in tables):
        return ["cosine", "euclidean"]
    if any(table.is_mixed for table in tables):
        return ["euclidean", "manhattan", "gower", "laflin"]
    metrics = ["euclidean", "view", "manhattan", "chebyshev", "canberra", "mahalanobis"]
    # Cosine discards one dimension and correlation two; fewer than two left make false groups.
    width = min(len(table.features) for table in tables)
    return metrics + ["cosine", "correlation"][: max(width - 2, 0)]


def _with_k(study: Study, context: Context) -> Study:
    """One k for every cell: evidence for different numbers of clusters is not comparable."""
    if study.k is not None or not study.spaces:
        return study
    return replace(study, k=choose_k(next(iter(study.spaces.values())).points, context.quiet()))


def _warn_if_unclear(study: Study, cells: list[Cell], context: Context) -> None:
    """Even pure noise has a best cell, so check that the winner found real groups."""
    best = best_of(cells)
    if study.classes is not None or best is None or best.answers is None:
        return
    space = study.spaces[best.result.metric]
    labels = np.empty(len(space.points), np.int64)
    labels[space.positions] = best.answers
    if not is_clear(space.points, labels, context.quiet()):
        context.warn(
            "weak_structure",
            f"`{study.name}` has no clear structure, even under {'/'.join(best.method)}.",
        )


def _described(study: Study, table: Table) -> ComparedDataset:
    return ComparedDataset(
        name=study.name,
        rows=len(table),
        rows_used=len(study.rows),
        columns=table.report(),
        k=study.k,
        folds=len(study.folds),
        imbalance=None if study.classes is None else imbalance(np.bincount(study.classes)),
    )


def _common_fields(
    tables: dict[str, Table], studies: dict[str, Study], options: CompareOptions, context: Context
) -> dict[str, Any]:
    if len(tables) > 1:
        rows = sum(map(len, tables.values()))
        return {"used": options.flat(), "rows": rows, "columns": [], "warnings": context.warnings}
    ((name, table),) = tables.items()
    used = options.model_copy(update={"k": studies[name].k, "folds": len(studies[name].folds)})
    return common_fields(table, used, context)


def _as_columns(results: list[CellResult]) -> dict[str, Values]:
    lines = [result.model_dump(exclude={"scores"}) | result.scores for result in results]
    names = dict.fromkeys(name for line in lines for name in line)
    return {name: [line.get(name) for line in lines] for name in names}
