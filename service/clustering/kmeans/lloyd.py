"""k-means under any metric, with that metric's own kind of centre."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from schemas.algorithms import KMeans
from schemas.metrics import CenterRule
from service.clustering.centers import centers, medoids, unit_length
from service.clustering.distance_cache import measured_source
from service.clustering.kmeans import large
from service.clustering.kmeans.assignment import (
    Assignment,
    RowForms,
    forms_of,
    move_means,
)
from service.clustering.kmeans.elkan import Elkan
from service.clustering.kmeans.seeding import choose_seeds, is_sampled, seeding_draws
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core import strategy
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.blocks import spread_rows
from service.geometry.points import Points
from service.geometry.rows import Rows
from service.metrics.base import Metric

_TYPICAL_STEPS = 20
# Past this many rows, a start stops once this share of them moves. A share of 1% would pick
# starts that finish over 1% worse, on the pixels of a photograph.
_LARGE_ROWS, _FEW_MOVED = 2500, 0.004
# A start with mean centres that is planned to take less than this is ranked as soon as few rows
# move. Longer starts take one more step first.
_SHORT_START_SECONDS = 0.02


@dataclass(frozen=True)
class _Problem:
    points: Points
    rule: CenterRule
    directional: bool
    """Centres are kept at unit length."""
    squared: bool
    """The objective is Σ d², which means minimise; other centres minimise Σ d."""
    max_iter: int
    restart_seconds: float
    assigner: str


class _Run(NamedTuple):
    objective: float
    steps: int
    centers: Floats
    medoids: Ints | None = None
    labels: Ints | None = None
    """Only of a run that has converged, and so needs no finishing."""


def cost(options: KMeans, metric: Metric, rows: int) -> Cost:
    if large.suits(options, metric, rows, options.k or 8):
        return large.cost(options, metric, rows, options.k or 8)
    k, width = options.k or 8, len(metric.layout.names)
    pairs = k + (100 if center_rule(options, metric) == "medoid" else 0)
    seconds = options.restarts * _TYPICAL_STEPS * rows * (pairs * metric.pair_seconds + 5e-9)
    floats = rows * (4 * width + 32) + options.restarts * k * (width + 16)
    elkan = strategy.assigner(metric.laws, metric.pair_seconds, rows, k) == "elkan"
    return Cost(seconds, 8 * (floats + (10 * rows * k if elkan else 0)))


def fit(points: Points, options: KMeans, k: int, context: Context) -> Clustering:
    if large.suits(options, points.metric, len(points), k):
        if clustering := large.fit(points, options, k, context):
            return clustering
        context = context.unmetered()
    rule, directional = (
        center_rule(options, points.metric),
        points.metric.laws.center == "direction",
    )
    options = options.model_copy(update={"k": k})
    seconds = cost(options, points.metric, len(points)).seconds
    means = rule in ("mean", "direction")
    # Between unit rows the Euclidean kernel ranks alike, with d² twice the angular distance,
    # and it has the triangle inequality that lets most rows be skipped.
    space = points.euclidean() if directional and means else points
    assigner = strategy.assigner(space.metric.laws, space.metric.pair_seconds, len(space), k)
    problem = _Problem(
        space, rule, directional, means, options.max_iter, seconds / options.restarts, assigner
    )
    draws = seeding_draws(context.rng(), options.restarts, k)
    rough = _best(spread_rows(_best_of_starts, problem, draws, seconds, context.stage(0, 0.9)))
    if rough.labels is None:
        forms = _forms(problem, context)
        best, labels, converged = _lloyd(
            problem, forms, rough, options.max_iter, 0, context.unmetered()
        )
    else:
        best, labels, converged = rough, rough.labels, True
    return Clustering(
        labels,
        options,
        Anchors(np.arange(k), Rows(best.centers)),
        converged,
        best.objective / 2 if space is not points else best.objective,
        best.medoids,
    )


def center_rule(options: KMeans, metric: Metric) -> CenterRule:
    return metric.laws.center if options.center == "auto" else options.center


def _best(runs: list[_Run]) -> _Run:
    """The first with the lowest objective to 12 digits, so that rounding doesn't decide."""
    return min(runs, key=lambda run: float(f"{run.objective:.11e}"))


def _forms(problem: _Problem, context: Context) -> RowForms:
    return forms_of(problem.points, problem.assigner == "quantized", context)


def _best_of_starts(problem: _Problem, draws: Floats, context: Context) -> _Run:
    threaded = strategy.threads_restarts(problem.restart_seconds, len(draws), context.threads)
    inner = context.single() if threaded else context.unmetered()
    start = partial(_start, problem, _forms(problem, context), inner)
    return _best((context if threaded else context.single()).each(start, draws))


def _start(problem: _Problem, forms: RowForms, context: Context, draws: Floats) -> _Run:
    """On a large table a start stops once few rows move: only the best is worth finishing."""
    points, source = problem.points, measured_source(problem.points)
    seeds = choose_seeds(source, points.weights, problem.squared, is_sampled(points), draws)
    first = _Run(np.inf, 0, points.rows.read(seeds), seeds if problem.rule == "medoid" else None)
    few = int(len(points) * _FEW_MOVED) if len(points) > _LARGE_ROWS else 0
    # The last step is kept for finishing.
    run, labels, converged = _lloyd(problem, forms, first, problem.max_iter - 1, few, context)
    return run._replace(labels=labels) if converged and not few else run


def _lloyd(
    problem: _Problem, forms: RowForms, run: _Run, last_step: int, few: int, context: Context
) -> tuple[_Run, Ints, bool]:
    """Continue until at most `few` rows move. Returns the run, its labels and whether that held."""
    points, k, step = problem.points, len(run.centers), run.steps
    kind = Elkan if problem.assigner == "elkan" else Assignment
    state, centering = kind(points, forms, k, context), _CenterUpdate(problem, run, context)
    state.update(run.centers, exact=True)
    # The view objective can rise between steps, so only unchanged labels mean convergence.
    # The last step is exact: it sums afresh, and measures each row against its centre.
    converged, exact = False, True
    short = few > 0 and not problem.directional and problem.restart_seconds < _SHORT_START_SECONDS
    while step < last_step:
        step += 1
        exact = exact or step == last_step
        converged = state.update(centering.centers(state, exact), exact) <= few
        if converged and (exact or short or not problem.squared):
            break
        exact = converged
    if not exact:
        state.update(state.centers, exact=True)
    # Gaps can put different rows at distance 0, so that one centre takes another's only row.
    for cluster, row in _refill(state, k):
        state.centers[cluster], state.upper[row] = points.rows.read(slice(row, row + 1))[0], 0
        if centering.medoids is not None:
            centering.medoids[cluster] = row
    distances = state.upper * state.upper if problem.squared else state.upper
    objective = float((distances * points.weights).sum())
    return _Run(objective, step, state.centers, centering.medoids), state.labels, converged


class _CenterUpdate:
    """Finds the centres for the current labels, reusing the sums or medoids of the last step."""

    def __init__(self, problem: _Problem, run: _Run, context: Context) -> None:
        self.problem, self.context = problem, context
        self.k, self.medoids = len(run.centers), run.medoids
        points = problem.points
        self.counted = np.full(len(points), -1)
        self.sums, self.sizes = np.zeros((self.k, points.rows.width)), np.zeros(self.k)

    def centers(self, state: Assignment, afresh: bool) -> Floats:
        points, labels = self.problem.points, state.labels
        if self.problem.squared:
            if afresh:
                self.counted[:], self.sums[:], self.sizes[:] = -1, 0, 0
            running = (
                points.rows.whole(),
                points.weights,
                self.counted,
                labels,
                self.sums,
                self.sizes,
            )
            means = move_means(*running)
            if np.count_nonzero(self.sizes) < self.k:
                _refill(state, self.k)
                means = move_means(*running)
            return unit_length(means) if self.problem.directional else means
        _refill(state, self.k)
        if self.medoids is None:
            return centers(points, labels, self.k, self.problem.rule, self.context)
        self.medoids = medoids(points, labels, self.k, self.context, self.medoids)
        return points.rows.read(self.medoids)


def _refill(state: Assignment, k: int) -> list[tuple[int, int]]:
    """Give each empty cluster the row that fits its own cluster worst. Returns those pairs."""
    sizes, moves = np.bincount(state.labels, minlength=k), []
    for cluster in (sizes == 0).nonzero()[0].tolist():
        row = int(np.where(sizes[state.labels] > 1, state.upper, -1).argmax())
        sizes[state.labels[row]] -= 1
        state.labels[row], state.upper[row], state.lower[row] = cluster, np.inf, 0
        moves.append((cluster, row))
    return moves
