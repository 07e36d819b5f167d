"""k-means for many wide rows in a Euclidean space, which it reads as 16-bit codes and in blocks.

Among hundreds of columns, k-means++ often gives one group two seeds and another none, and no step
mends that. So a start draws too many seeds from a sample, and merges them by Ward's criterion.
Only the best start goes on to all the rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import KMeans
from service.clustering.centers import unit_length
from service.clustering.hierarchical import ward
from service.clustering.hierarchical.hierarchy import by_rising_length, cut
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.geometry.rows import Rows
from service.geometry.search.subsets import SubsetSearch
from service.metrics.base import Metric
from service.numerics.forest import linkage
from service.numerics.sparse import group_sums

_FEWEST_ROWS, _FEWEST_COLUMNS = 20_000, 32
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 4096, 24
_SEEDING_ROUNDS, _SAMPLE_STEPS = 4, 2
# The steps end when one lowers the objective by less than this share.
_TOLERANCE = 5e-4
# Rows nearer to their centres than this many quantisation steps are too blurred by the codes.
_FEWEST_STEPS_AWAY = 300
_TYPICAL_STEPS = 6
# Sums are made in this many parts, whatever the number of threads.
_PARTS = 8
_BLOCK_ROWS = 512


def suits(options: KMeans, metric: Metric, rows: int, k: int) -> bool:
    laws, width = metric.laws, len(metric.layout.names)
    means = laws.euclidean_space and options.center in ("auto", "mean")
    large = rows >= max(_FEWEST_ROWS, 8 * k) and rows * width * max(k, 25) >= 5e8
    return means and large and width >= _FEWEST_COLUMNS


def cost(options: KMeans, metric: Metric, rows: int, k: int) -> Cost:
    width, seeds = len(metric.layout.names), _seed_count(k)
    start = 4 * _sample_size(rows, k) * seeds * width * 1e-11 + ward.cost(seeds, width).seconds
    steps = _TYPICAL_STEPS * rows * width * (2e-10 + k * 1e-11)
    memory = rows * (2 * width + 100) + 8 * _PARTS * 3 * seeds * width
    return Cost(_restarts(options, rows, k) * start + steps, memory)


@dataclass(frozen=True)
class _Problem:
    search: SubsetSearch
    weights: Floats
    directional: bool
    rows: Ints
    """The rows that take part: a sample, or all."""

    def assign(
        self, centers: Floats, context: Context, roughly: bool = True
    ) -> tuple[Ints, Floats]:
        """Each row's nearest centre, and its squared distance to that."""
        among = self.search.among(Rows(centers), context)
        labels, distances = among.find(self.rows, None, 1, context, roughly=roughly)
        return labels[:, 0], distances[:, 0] ** 2

    def objective(self, squares: Floats) -> float:
        return float((squares * self.weights).sum())


def fit(points: Points, options: KMeans, k: int, context: Context) -> Clustering | None:
    """None where the codes are too coarse for these rows."""
    space, plain = points.euclidean(), context.unmetered()
    search, directional = SubsetSearch.of(space.index, space.rows, plain), space is not points
    if search.codes is None:
        return None
    step = search.codes[0].quantizer.step
    whole = _Problem(search, points.weights, directional, np.arange(len(points)))
    sample = _sample(whole, _sample_size(len(points), k), context.rng())
    restarts = _restarts(options, len(points), k)
    threaded, starting = restarts >= context.threads, context.stage(0.1, 0.4)
    inner = context.single() if threaded else plain
    starts = (starting if threaded else starting.single()).each(
        lambda start: _start(sample, k, context.rng(start + 1), inner), range(restarts)
    )
    centers, squares = min(starts, key=lambda start: sample.objective(start[1]))
    if np.quantile(squares, 0.9) < (_FEWEST_STEPS_AWAY * step) ** 2:
        return None
    centers, _, converged = _lloyd(whole, centers, options.max_iter, context.stage(0.4, 1))
    labels, squares = whole.assign(centers, plain, roughly=False)
    while len(empty := np.flatnonzero(np.bincount(labels, minlength=k) == 0)):
        centers[empty] = _worst_rows(whole, squares, len(empty))
        labels, squares = whole.assign(centers, plain, roughly=False)
    used = options.model_copy(update={"k": k, "restarts": restarts})
    objective = whole.objective(squares) / (2 if directional else 1)
    return Clustering(labels, used, Anchors(np.arange(k), Rows(centers)), converged, objective)


def _seed_count(k: int) -> int:
    return k + min(2 * k, max(500, k // 4))


def _sample_size(rows: int, k: int) -> int:
    return min(rows, max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * k))


def _restarts(options: KMeans, rows: int, k: int) -> int:
    """Unless the caller says, as many as cost about two steps on all the rows."""
    if "restarts" in options.model_fields_set:
        return options.restarts
    return int(
        np.clip(rows * k / (2 * _sample_size(rows, k) * _seed_count(k)), 1, options.restarts)
    )


def _sample(whole: _Problem, size: int, rng: np.random.Generator) -> _Problem:
    """Far rows are likelier to be drawn, and weigh less: a lightweight coreset (Bachem et al.)."""
    assert whole.search.codes is not None
    weights = whole.weights
    spread = weights * (whole.search.codes[0].words[:, 0] + 1.0)
    chances = np.minimum(size / 2 * (weights / weights.sum() + spread / spread.sum()), 1)
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return replace(whole, rows=rows, weights=weights[rows] / chances[rows])


def _start(
    sample: _Problem, k: int, rng: np.random.Generator, context: Context
) -> tuple[Floats, Floats]:
    """The centres, and each row's squared distance to its own."""
    seeds, squares = list[Floats](), np.full(len(sample.rows), np.inf)
    count = min(-(-_seed_count(k) // _SEEDING_ROUNDS), len(squares))
    for _ in range(_SEEDING_ROUNDS):
        odds = sample.weights * (squares if seeds else 1)
        drawn = np.argsort(-odds / rng.exponential(size=len(odds)), stable=True)[:count]
        seeds.append(sample.search.rows.read(sample.rows[drawn]))
        squares = np.minimum(squares, sample.assign(seeds[-1], context)[1])
    centers, sizes, _ = _lloyd(sample, np.vstack(seeds), _SAMPLE_STEPS, context)
    sizes = np.maximum(sizes, 1e-3)
    tree = by_rising_length(ward.merge_all(centers, sizes, context))
    groups = cut(linkage(tree, len(sizes)), len(sizes), k)
    centers = group_sums(centers, groups, k, sizes) / np.bincount(groups, sizes)[:, None]
    centers = unit_length(centers) if sample.directional else centers
    return centers, sample.assign(centers, context)[1]


def _lloyd(
    problem: _Problem, centers: Floats, steps: int, context: Context
) -> tuple[Floats, Floats, bool]:
    """The centres, their weights, and whether the objective settled within so many steps."""
    plain, totals = context.unmetered(), np.zeros((len(centers), centers.shape[1] + 1))
    before, last = np.full(len(problem.rows), -1), np.inf
    for step in range(steps):
        context.checkpoint(step / (step + _TYPICAL_STEPS))
        labels, squares = problem.assign(centers, plain)
        totals += _changes(problem, before, labels, len(centers), plain)
        sizes, empty = totals[:, -1], np.bincount(labels, minlength=len(centers)) == 0
        centers = totals[:, :-1] / np.where(empty, 1, sizes)[:, None]
        if empty.any():
            centers[empty] = _worst_rows(problem, squares, int(empty.sum()))
        centers = unit_length(centers) if problem.directional else centers
        objective = problem.objective(squares)
        if last - objective <= _TOLERANCE * objective:
            return centers, sizes, True
        before, last = labels, objective
    return centers, sizes, False


def _worst_rows(problem: _Problem, squares: Floats, count: int) -> Floats:
    return problem.search.rows.read(problem.rows[np.argsort(-squares, stable=True)[:count]])


def _changes(problem: _Problem, before: Ints, after: Ints, k: int, context: Context) -> Floats:
    """What the rows that moved add to each cluster's sum and, in a last column, to its weight."""

    def add_up(moved: Ints) -> Floats:
        totals = np.zeros((k, problem.search.rows.width + 1))
        for block in np.array_split(moved, 1 + len(moved) // (_BLOCK_ROWS + 4 * k)):
            rows, weights = problem.search.rows.read(problem.rows[block]), problem.weights[block]
            for labels, sign in ((after[block], 1), (before[block], -1)):
                # Before the first step, no row has a cluster.
                if labels.min(initial=0) >= 0:
                    totals[:, :-1] += group_sums(rows, labels, k, sign * weights)
                    totals[:, -1] += np.bincount(labels, sign * weights, k)
        return totals

    moved = np.flatnonzero(before != after)
    parts = np.array_split(moved, min(_PARTS, 1 + len(moved) // (4 * _BLOCK_ROWS)))
    return np.asarray(sum(context.each(add_up, parts)))
