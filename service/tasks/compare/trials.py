"""The unit of work: every algorithm under one metric, on one fold of one dataset."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from time import perf_counter
from traceback import format_tb
from typing import Any, NamedTuple

import numpy as np

from schemas.operations.compare import CompareOptions
from service.clustering.auto.evidence import weigh
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import NearkinError
from service.geometry.rows import Rows
from service.geometry.search.nearest import search_cost
from service.knn.vote import Classifier, collect_voters
from service.scores.contingency import Contingency
from service.scores.external import classification_scores, clustering_scores
from service.scores.internal import internal_scores
from service.tasks.compare.study import Study
from service.tasks.fit import fit_cost, fit_settled
from service.tasks.space import FeatureSpace

# More parts than workers, so that none waits long for the slowest.
_PARTS_PER_WORKER = 4
# Silhouettes are reported but never rank the cells, so each gets little time.
_SILHOUETTE_SECONDS = 0.005

_log = logging.getLogger(__name__)


class Unit(NamedTuple):
    study: str
    metric: str
    fold: int


@dataclass(frozen=True)
class FoldResult:
    """One algorithm on one fold."""

    scores: Mapping[Any, float | None]
    sizes: Ints
    """Of the clusters among the training rows; KNN has none."""
    answers: Ints
    """With classes, the one given to each held-out row. Without, every row's cluster."""
    seconds: float = 0.0


FoldResults = dict[str, FoldResult | str]
"""By algorithm; text says why one failed."""
Shared = tuple[dict[str, Study], CompareOptions]


def run_trials(shared: Shared, context: Context) -> dict[Unit, FoldResults]:
    units = [
        Unit(name, metric, fold)
        for name, study in shared[0].items()
        for fold in range(len(study.folds))
        for metric in study.spaces
    ]
    count = 1 if context.workers == 1 else _PARTS_PER_WORKER * context.workers
    shuffled = [units[place] for place in context.rng().permutation(len(units))]
    parts = [shuffled[start::count] for start in range(min(count, len(units)))]
    answers = context.spread(_run_part, shared, parts)
    return {unit: trials for part in answers for unit, trials in part}


def unit_cost(study: Study, metric: str, options: CompareOptions, context: Context) -> Cost:
    """An algorithm past the memory limit costs nothing: it fails before it starts."""
    space, (training, held_out) = study.spaces[metric], study.folds[-1]
    labelling = search_cost(space.metric, len(held_out), len(training), 1).seconds
    if study.classes is None:
        labelling += 0.02 + _SILHOUETTE_SECONDS
    total, memory = Cost(3e-3 + 2e-7 * space.rows.cells), 48 * space.rows.cells
    for name in options.algorithms:
        if study.objection(metric, name, options):
            continue
        if name == "knn":
            cost = search_cost(space.metric, len(held_out), len(training), options.neighbors + 1)
            cost += Cost(
                0, 8 * len(held_out) * (1 if study.classes is None else study.classes.max())
            )
        else:
            algorithm = options.algorithm(name, study.k)
            cost = fit_cost(algorithm, space)
        if cost.memory <= context.limits.max_memory_bytes:
            total += Cost(cost.seconds + labelling + 2e-3, cost.memory)
    return Cost(total.seconds, max(total.memory, memory), "Lower `sample`")


def _run_part(
    shared: Shared, units: list[Unit], context: Context
) -> list[tuple[Unit, FoldResults]]:
    """A unit per core, unless that many at once would pass the memory limit."""
    studies, options = shared
    kinds = {(unit.study, unit.metric) for unit in units}
    memory = max(
        unit_cost(studies[name], metric, options, context).memory for name, metric in kinds
    )
    if memory * context.threads <= context.limits.max_memory_bytes:
        inner = context.quiet().single()
        return context.each(lambda unit: (unit, _run_unit(shared, unit, inner)), units)
    return [
        (unit, _run_unit(shared, unit, context.stage(done / len(units), 1).quiet().unmetered()))
        for done, unit in enumerate(units)
    ]


def _run_unit(shared: Shared, unit: Unit, context: Context) -> FoldResults:
    study, options = shared[0][unit.study], shared[1]
    training, held_out = study.folds[unit.fold]
    split = cache(partial(study.spaces[unit.metric].split, training, held_out, context))

    def trial(name: str) -> FoldResult:
        return _Fold(study, training, held_out, *split(), options, context).run(name)

    return {
        name: _attempt(partial(trial, name), context)
        for name in options.algorithms
        if not study.objection(unit.metric, name, options)
    }


def _attempt(step: Callable[[], FoldResult], context: Context) -> FoldResult | str:
    """One failure must not cost the caller all the other cells."""
    context.checkpoint()
    try:
        return step()
    except NearkinError as error:
        return str(error)
    except Exception as error:
        # Without the error's text, which may quote the table.
        _log.error(
            "A cell failed with %s at\n%s", type(error), "".join(format_tb(error.__traceback__))
        )
        return f"It stopped with {type(error).__name__}."


@dataclass(frozen=True)
class _Fold:
    study: Study
    training: Ints
    held_out: Ints
    space: FeatureSpace
    """Fitted on the training rows."""
    queries: Rows
    options: CompareOptions
    context: Context

    def run(self, name: str) -> FoldResult:
        started, classes = perf_counter(), self.study.classes
        clusters = name != "knn"
        trial = self._cluster(name) if clusters or classes is None else self._classify(classes)
        return replace(trial, seconds=perf_counter() - started)

    def _classify(self, classes: Ints) -> FoldResult:
        metric, options, context = self.space.metric, self.options, self.context
        voters, _ = collect_voters(metric, self.space.rows, classes[self.training])
        classifier = Classifier.of(metric, voters, int(classes.max()) + 1)
        k = min(options.neighbors, len(self.training))
        winners = classifier.vote(self.queries, k, options.vote == "distance", context).winners
        truth = classes[self.held_out]
        scores = clustering_scores(truth, winners, context)
        scores |= classification_scores(truth, winners, context)
        return FoldResult(scores, np.empty(0, np.int64), winners)

    def _cluster(self, name: str) -> FoldResult:
        points, classes, context = self.space.points, self.study.classes, self.context
        algorithm = self.options.algorithm(name, self.study.k)
        fit_cost(algorithm, self.space).check(context.limits)
        clustering = fit_settled(self.space, algorithm, context)
        fitted = clustering.labels[self.space.positions]
        sizes = np.bincount(fitted[fitted != NOISE])
        placed = clustering.labeller.bind(points.metric)(self.queries, context)
        if classes is not None:
            scores = clustering_scores(classes[self.held_out], placed, context)
            return FoldResult(scores, sizes, _commonest(fitted, classes[self.training])[placed])
        evidence = weigh(points, clustering, context)
        scores = internal_scores(points, clustering.labels, context, _SILHOUETTE_SECONDS)
        labels = np.empty(len(self.study.rows), np.int64)
        labels[self.training], labels[self.held_out] = fitted, placed
        return FoldResult({"evidence": evidence.score, **scores}, sizes, labels)


def _commonest(labels: Ints, classes: Ints) -> Ints:
    """Each cluster's most frequent class. An extra last entry maps noise to no class."""
    table = Contingency.of(labels, classes)
    found = np.empty(labels.max() + 2, np.int64)
    found[table.classes] = table.labels[table.columns[table.best_cells(table.counts)]]
    found[NOISE] = -1
    return found
