"""k-means for many wide rows in a Euclidean space, which it reads as 16-bit codes and in blocks.

Among hundreds of columns, k-means++ often gives one group two seeds and another none, and no step
mends that. So a start draws too many seeds from a sample, and merges them by Ward's criterion.
Only the best start goes on to all the rows. There a *full* step measures every centre and lists
each row's nearest few, and the steps between the full ones measure only those.
"""

from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import KMeans
from service.clustering.centers import unit_length
from service.clustering.hierarchical import ward
from service.clustering.hierarchical.hierarchy import by_rising_length, cut
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints, Words
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.geometry.quantized.candidates import shortlist_length
from service.geometry.quantized.keys import EMPTY, NO_ROW, ROW_BITS
from service.geometry.quantized.tiles import half_square
from service.geometry.rows import Rows
from service.geometry.search.code_scans import nearest_keys
from service.geometry.search.codes import Codes
from service.geometry.search.exact import Neighbors, stacked
from service.geometry.search.subsets import SubsetSearch
from service.metrics.base import Metric
from service.numerics.forest import linkage
from service.numerics.sparse import group_sums
from service.simd.jit import compiled

_FEWEST_ROWS, _FEWEST_COLUMNS = 20_000, 32
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 4096, 24
_SEEDING_ROUNDS, _SAMPLE_STEPS = 4, 2
# The steps end when one lowers the objective by less than this share.
_TOLERANCE = 5e-4
# A step among the listed centres costs much less, and so goes on for smaller gains.
_LISTED_TOLERANCE, _FEWEST_LISTED = 2e-4, 8
_TYPICAL_STEPS, _TYPICAL_FULL_STEPS = 10, 3


def suits(options: KMeans, metric: Metric, rows: int, k: int) -> bool:
    laws, width = metric.laws, len(metric.layout.names)
    means = laws.euclidean_space and options.center in ("auto", "mean")
    large = rows >= max(_FEWEST_ROWS, 8 * k) and rows * width * max(k, 25) >= 5e8
    return means and large and width >= _FEWEST_COLUMNS


def cost(options: KMeans, metric: Metric, rows: int, k: int) -> Cost:
    width, seeds = len(metric.layout.names), _seed_count(k)
    start = 4 * _sample_size(rows, k) * seeds * width * 1e-11 + ward.cost(seeds, width).seconds
    steps = rows * width * (_TYPICAL_STEPS * 1e-10 + _TYPICAL_FULL_STEPS * k * 1.3e-11)
    memory = rows * (2 * width + 400) + 48 * seeds * width
    return Cost(_restarts(options, rows, k) * start + steps, memory)


@dataclass(frozen=True)
class _Problem:
    search: SubsetSearch
    weights: Floats
    directional: bool
    rows: Ints
    """The rows that take part: a sample, or all."""

    @property
    def codes(self) -> Codes:
        assert self.search.codes is not None
        return self.search.codes[0]

    def listed(self, centers: Floats, length: int, context: Context) -> Ints:
        """The keys of each row's nearest centres, rising."""
        coded, every = self.codes.like(Rows(centers), context), np.arange(len(centers))

        def scan(block: slice, inner: Context) -> Ints:
            return nearest_keys(self.codes, self.rows[block], coded, every, length, inner)

        return np.vstack(self.search.in_blocks(scan, len(self.rows), context))

    def nearest_listed(self, centers: Floats, listed: Ints, context: Context) -> Ints:
        """The key of the nearest among each row's listed centres, now that those have moved."""
        words = self.codes.words, self.codes.like(Rows(centers), context).words

        def scan(block: slice, _: Context) -> Ints:
            return _nearest_listed(*words, self.rows[block], listed[block])

        return np.concatenate(self.search.in_blocks(scan, len(self.rows), context))

    def squares(self, centers: Floats, context: Context) -> Floats:
        """About each row's squared distance to its nearest centre."""
        return self.codes.squares(self.listed(centers, 1, context)[:, 0])

    def assign(self, centers: Floats, listed: Ints | None, context: Context) -> tuple[Ints, Floats]:
        """Each row's nearest centre and its squared distance, exactly. Uses up `listed`."""
        keys = self.listed(centers, self.list_length, context) if listed is None else listed
        among, every = self.search.among(Rows(centers), context), np.arange(len(centers))

        def rerank(block: slice, inner: Context) -> Neighbors:
            return among.rerank(self.rows[block], every, keys[block], 1, inner)

        labels, distances = stacked(among.in_blocks(rerank, len(self.rows), context))
        return labels[:, 0], distances[:, 0] ** 2

    @property
    def list_length(self) -> int:
        return max(_FEWEST_LISTED, shortlist_length(1, self.codes.quantizer.error))

    def objective(self, squares: Floats) -> float:
        return float((squares * self.weights).sum())


def fit(points: Points, options: KMeans, k: int, context: Context) -> Clustering | None:
    """None where the codes are too coarse for these rows."""
    space, plain = points.euclidean(), context.unmetered()
    search, directional = SubsetSearch.of(space.index, space.rows, plain), space is not points
    if search.codes is None:
        return None
    whole = _Problem(search, points.weights, directional, np.arange(len(points)))
    sample = _sample(whole, _sample_size(len(points), k), context.rng())
    restarts = _restarts(options, len(points), k)
    threaded, starting = restarts >= context.threads, context.stage(0.1, 0.4)
    inner = context.single() if threaded else plain
    starts = (starting if threaded else starting.single()).each(
        lambda start: _start(sample, k, context.rng(start + 1), inner), range(restarts)
    )
    centers, squares = min(starts, key=lambda start: sample.objective(start[1]))
    if np.quantile(squares, 0.9) < whole.codes.blur:
        return None
    centers, _, listed = _lloyd(whole, centers, options.max_iter, context.stage(0.4, 1))
    converged, (labels, squares) = listed is not None, whole.assign(centers, listed, plain)
    while len(empty := np.flatnonzero(np.bincount(labels, minlength=k) == 0)):
        centers[empty] = _worst_rows(whole, squares, len(empty))
        labels, squares = whole.assign(centers, None, plain)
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
    weights = whole.weights
    spread = weights * (whole.codes.words[:, 0] + 1.0)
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
        squares = np.minimum(squares, sample.squares(seeds[-1], context))
    centers, sizes, _ = _lloyd(sample, np.vstack(seeds), _SAMPLE_STEPS, context)
    sizes = np.maximum(sizes, 1e-3)
    tree = by_rising_length(ward.merge_all(centers, sizes, context))
    groups = cut(linkage(tree, len(sizes)), len(sizes), k)
    centers = group_sums(centers, groups, k, sizes) / np.bincount(groups, sizes)[:, None]
    centers = unit_length(centers) if sample.directional else centers
    return centers, sample.squares(centers, context)


def _lloyd(
    problem: _Problem, centers: Floats, steps: int, context: Context
) -> tuple[Floats, Floats, Ints | None]:
    """The centres, their weights and, if the objective settled in time, each row's list of them."""
    plain, codes, k = context.unmetered(), problem.codes, len(centers)
    origin, unit, _ = codes.quantizer
    sums, sizes = np.zeros((k, centers.shape[1])), np.zeros(k)
    before, last, full = np.full(len(problem.rows), -1), np.inf, True
    for step in range(steps):
        context.checkpoint(step / (step + _TYPICAL_STEPS))
        if full:
            listed = problem.listed(centers, problem.list_length, plain)
        keys = listed[:, 0] if full else problem.nearest_listed(centers, listed, plain)
        labels, squares = keys & NO_ROW, codes.squares(keys)
        objective = problem.objective(squares)
        _move_rows(codes.words, problem.rows, problem.weights, before, labels, sums, sizes)
        if full and last - objective <= _TOLERANCE * objective:
            return centers, sizes, listed
        empty = np.bincount(labels, minlength=k) == 0
        centers = origin + unit * sums / np.where(empty, 1, sizes)[:, None]
        if empty.any():
            centers[empty] = _worst_rows(problem, squares, int(empty.sum()))
        centers = unit_length(centers) if problem.directional else centers
        # A centre that was given a new place is in no row's list.
        full = bool(empty.any()) or last - objective <= _LISTED_TOLERANCE * objective
        before, last = labels, objective
    return centers, sizes, None


def _worst_rows(problem: _Problem, squares: Floats, count: int) -> Floats:
    return problem.search.rows.read(problem.rows[np.argsort(-squares, stable=True)[:count]])


@compiled
def _nearest_listed(words: Words, centers: Words, rows: Ints, listed: Ints) -> Ints:
    keys = np.full(len(rows), EMPTY)
    for slot, row in enumerate(rows):
        for place in range(min(listed.shape[1], len(centers))):
            center = listed[slot, place] & NO_ROW
            key = half_square(words[row], centers[center]) << ROW_BITS | center
            keys[slot] = min(keys[slot], key)
    return keys


@compiled
def _move_rows(
    words: Words,
    rows: Ints,
    weights: Floats,
    before: Ints,
    after: Ints,
    sums: Floats,
    sizes: Floats,
) -> None:
    """Updates the clusters' sums of codes. A row that has no cluster yet is at -1."""
    shorts = words.view(np.int16)
    for slot in np.flatnonzero(before != after):
        coordinates = shorts[rows[slot], 2:]
        for label, weight in ((after[slot], weights[slot]), (before[slot], -weights[slot])):
            if label >= 0:
                total = sums[label]
                sizes[label] += weight
                for column in range(len(total)):
                    total[column] += weight * coordinates[column]
