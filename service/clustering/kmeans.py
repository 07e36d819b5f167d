"""k-means under any metric, with that metric's own kind of centre."""

from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import KMeans
from schemas.metrics import CenterRule
from service.arrays import Floats, Ints
from service.clustering.assignment import Assignment
from service.clustering.centers import centers, medoids, move_means, unit_length
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.clustering.seeding import choose_seeds, seeding_draws
from service.compiled.kernel import Kernel
from service.context import Context
from service.cost import Cost
from service.metrics.base import Metric
from service.pairwise.blocks import spread_rows
from service.pairwise.points import Points

_TYPICAL_STEPS = 20
# Restarts shorter than this spend their time in Python, where threads only get in the way.
_THREADED_SECONDS = 1e-3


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


@dataclass(frozen=True)
class _Run:
    objective: float
    converged: bool
    centers: Floats
    medoids: Ints | None
    labels: Ints


def cost(options: KMeans, metric: Metric, rows: int) -> Cost:
    k, width = options.k or 8, len(metric.layout.names)
    pairs = k + (100 if _rule(options, metric) == "medoid" else 0)
    seconds = options.restarts * _TYPICAL_STEPS * rows * (pairs * metric.pair_seconds + 5e-9)
    return Cost(seconds, 8 * (rows * (3 * width + 32) + options.restarts * k * 16))


def fit(points: Points, options: KMeans, k: int, context: Context) -> Clustering:
    rule, directional = _rule(options, points.metric), points.metric.laws.center == "direction"
    seconds = cost(options.model_copy(update={"k": k}), points.metric, len(points)).seconds
    means = rule in ("mean", "direction")
    # Between unit rows the Euclidean kernel ranks alike, with d² twice the angular distance,
    # and it has the triangle inequality that lets most rows be skipped.
    space = points.euclidean() if directional and means else points
    problem = _Problem(
        space, rule, directional, means, options.max_iter, seconds / options.restarts
    )
    draws = seeding_draws(context.rng(), options.restarts, k)
    best = _best(spread_rows(_best_of_starts, problem, draws, seconds, context))
    return Clustering(
        best.labels,
        options.model_copy(update={"k": k}),
        Anchors(np.arange(k), best.centers),
        best.converged,
        best.objective / 2 if space is not points else best.objective,
        best.medoids,
    )


def _rule(options: KMeans, metric: Metric) -> CenterRule:
    return metric.laws.center if options.center == "auto" else options.center


def _best(runs: list[_Run]) -> _Run:
    """The first of the lowest, comparing 12 digits so that rounding doesn't decide."""
    return min(runs, key=lambda run: float(f"{run.objective:.11e}"))


def _best_of_starts(problem: _Problem, draws: Floats, context: Context) -> _Run:
    """Threads take a start each while there are enough of them, and otherwise share its rows."""
    kernel = problem.points.metric.kernel()
    best: list[_Run] = []
    threaded = problem.restart_seconds > _THREADED_SECONDS and len(draws) >= context.threads
    inner = context.single() if threaded else context.unmetered()
    # In batches, so that the labels of many restarts are never held at once.
    size = 16 * context.threads
    for first in range(0, len(draws), size):
        batch = context.stage(first / len(draws), min(1, (first + size) / len(draws)))
        runs = (batch if threaded else replace(batch, alone=True)).each(
            lambda start: _run(problem, kernel, start, inner), draws[first : first + size]
        )
        best = [_best([*best, *runs])]
    return best[0]


def _run(problem: _Problem, kernel: Kernel, draws: Floats, context: Context) -> _Run:
    points, k = problem.points, len(draws)
    seeds = choose_seeds(kernel, points.rows, points.panels, points.weights, problem.squared, draws)
    state, mover = Assignment(points, kernel, k, context), _Mover(problem, seeds, context)
    state.update(points.rows[seeds], exact=True)
    # The view objective can rise between steps, so only unchanged labels mean convergence.
    # The last step is exact: it drops the rounding of the running sums and of the bounds.
    converged, exact = False, False
    for step in range(1, problem.max_iter + 1):
        exact = exact or step == problem.max_iter
        moved = state.update(mover.centers(state, exact), exact)
        if converged := not moved and (exact or not problem.squared):
            break
        exact = not moved
    if not exact:
        state.update(state.centers, exact=True)
    # Gaps can put different rows at distance 0, so that one centre takes another's only row.
    for cluster, row in _refill(state, k):
        state.centers[cluster], state.upper[row] = points.rows[row], 0
        if mover.medoids is not None:
            mover.medoids[cluster] = row
    distances = state.upper * state.upper if problem.squared else state.upper
    objective = float((distances * points.weights).sum())
    return _Run(objective, converged, state.centers, mover.medoids, state.labels)


class _Mover:
    """Finds the centres for the current labels, reusing what it knew a step ago."""

    def __init__(self, problem: _Problem, seeds: Ints, context: Context) -> None:
        self.problem, self.context, self.k = problem, context, len(seeds)
        self.medoids = seeds if problem.rule == "medoid" else None
        self._forget()

    def _forget(self) -> None:
        points = self.problem.points
        self.counted = np.full(len(points), -1)
        self.sums, self.sizes = np.zeros((self.k, points.rows.shape[1])), np.zeros(self.k)

    def centers(self, state: Assignment, afresh: bool) -> Floats:
        points, labels = self.problem.points, state.labels
        if self.problem.squared:
            if afresh:
                self._forget()
            running = (points.rows, points.weights, self.counted, labels, self.sums, self.sizes)
            means = move_means(*running)
            if not self.sizes.all():
                _refill(state, self.k)
                means = move_means(*running)
            return unit_length(means) if self.problem.directional else means
        _refill(state, self.k)
        if self.medoids is None:
            return centers(points, labels, self.k, self.problem.rule, self.context)
        self.medoids = medoids(points, labels, self.k, self.context, self.medoids)
        return points.rows[self.medoids]


def _refill(state: Assignment, k: int) -> list[tuple[int, int]]:
    """Give each empty cluster the row that fits its own cluster worst. Returns those pairs."""
    sizes, moves = np.bincount(state.labels, minlength=k), []
    for cluster in (sizes == 0).nonzero()[0].tolist():
        row = int(np.where(sizes[state.labels] > 1, state.upper, -1).argmax())
        sizes[state.labels[row]] -= 1
        state.labels[row], state.upper[row], state.lower[row] = cluster, np.inf, 0
        moves.append((cluster, row))
    return moves
