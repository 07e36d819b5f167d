"""A mixture of Gaussians with full covariances, fitted by EM from k-means clusters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from schemas.algorithms import GMM, KMeans
from service.clustering.kmeans import lloyd
from service.clustering.labellers import Mixture, standardized
from service.clustering.mixture.gaussians import Gaussians, likeliest, moments, row_seconds
from service.clustering.mixture.shrinkage import rounding_variances, shrunk
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.metrics.base import Metric
from service.simd.kernel import pack
from service.simd.lanes import WIDTH

_START = KMeans(restarts=3, max_iter=100)
_TYPICAL_STEPS, _MOST_STEPS = 30, 300
# EM stops once the log-likelihood per row gains less than this. The automatic choice fits
# many shrunk mixtures, and their last steps hardly move a row.
_TOLERANCE = {"full": 1e-4, "shrunk": 1e-3}
# Added to every variance, as a share of that column's variance over the whole table.
_RIDGE = 1e-6
# A wider table is fitted on its principal components: covariances grow with the width squared.
_MOST_COLUMNS, _COMPONENTS = 100, 32
# The moments of this many blocks of rows are held at once.
_BATCH = 8


def cost(options: GMM, metric: Metric, rows: int) -> Cost:
    k, width = options.k or 8, len(metric.layout.names) + 1
    m, projecting = (width, 0.0) if width <= _MOST_COLUMNS + 1 else (_COMPONENTS, 5e-8 * width)
    start = lloyd.cost(_START.model_copy(update={"k": k}), metric, rows)
    seconds = rows * projecting + _TYPICAL_STEPS * (rows * row_seconds(k, m) + k * 1e-9 * m**3)
    memory = 8 * (5 * rows * width + (_BATCH + 8) * k * (m + 1) ** 2)
    return start + Cost(seconds, memory, "Send fewer rows or use a smaller `k`")


def fit(points: Points, options: GMM, k: int, context: Context) -> Clustering:
    start = lloyd.fit(points, _START, k, context.stage(0, 0.2))
    origin, axes = points.shared(("frame", context.seed), lambda: _frame(points, context))
    if axes.ndim == 2:
        context.warn(
            "option_adjusted",
            f"With over {_MOST_COLUMNS} columns, the mixture is fitted on the table's first "
            f"{_COMPONENTS} principal components.",
        )
    rows = standardized(points.rows.whole(), origin, axes)
    # Neighbouring rows share their components, so a panel of them can skip the others.
    order = np.argsort(start.labels, kind="stable")
    shrinks = options.covariance == "shrunk"
    ridge = _RIDGE + (rounding_variances(rows) if shrinks else np.zeros(rows.shape[1]))
    gaussians, likelihood, converged = _maximize(
        rows[order],
        points.weights[order],
        start.labels[order],
        k,
        partial(_estimate, ridge=ridge, shrinks=shrinks),
        _TOLERANCE[options.covariance],
        context.stage(0.2, 0.95),
    )
    labels = likeliest(gaussians, rows, context.stage(0.95, 1))
    if not np.bincount(labels, minlength=k).all():
        context.warn(
            "option_adjusted",
            f"The rows don't support {k} Gaussians, so these are the k-means clusters that the "
            "mixture started from. Use a smaller `k`.",
        )
        return replace(start, options=options, objective=None)
    labeller = Mixture(np.arange(k), origin, axes, *gaussians)
    return Clustering(labels, options, labeller, converged, -likelihood)


def _frame(points: Points, context: Context) -> tuple[Floats, Floats]:
    """The origin and the axes under which each column has mean 0 and variance 1."""
    shares = (points.weights / points.weights.sum())[:, None]
    rows = points.rows.whole()
    middle = rows[len(points) // 2]
    origin = middle + ((rows - middle) * shares).sum(axis=0)
    spread = (rows - origin) * np.sqrt(shares)
    if len(points.metric.layout.names) <= _MOST_COLUMNS:
        deviations = np.linalg.norm(spread, axis=0)
        return origin, 1 / np.where(deviations > 0, deviations, np.inf)
    from sklearn.utils.extmath import randomized_svd

    seed = int(context.rng().integers(2**32))
    _, deviations, directions = randomized_svd(spread, _COMPONENTS, random_state=seed)
    return origin, directions.T / np.where(deviations > 1e-9 * deviations[0], deviations, np.inf)


def _maximize(
    rows: Floats,
    weights: Floats,
    labels: Ints,
    k: int,
    estimate: Callable[[Floats, Floats], Gaussians],
    tolerance: float,
    context: Context,
) -> tuple[Gaussians, float, bool]:
    """EM from rising `labels`: the mixture, its log-likelihood per row, and whether it settled."""
    (count, m), total, inner = rows.shape, weights.sum(), context.unmetered()
    gaussians = estimate(*_label_moments(rows, weights, labels, k))
    panels, padded = pack(rows, m), np.append(weights, np.zeros(-count % WIDTH))
    parts, before = blocks(count, row_seconds(k, m)), -np.inf
    for step in range(_MOST_STEPS):
        context.checkpoint(step / (step + _TYPICAL_STEPS))
        sums, likelihood = np.zeros((k, m + 1, m + 1)), -m / 2 * np.log(2 * np.pi)
        measure = partial(_block_moments, gaussians, panels, padded)
        for first in range(0, len(parts), _BATCH):
            for some, gain in inner.each(measure, parts[first : first + _BATCH]):
                sums, likelihood = sums + some, likelihood + gain / total
        if abs(likelihood - before) < tolerance:
            return gaussians, float(likelihood), True
        gaussians, before = estimate(gaussians.means, sums), likelihood
    return gaussians, float(before), False


def _block_moments(
    gaussians: Gaussians, panels: Floats, weights: Floats, block: tuple[int, int]
) -> tuple[Floats, float]:
    return moments(gaussians, panels, weights, *block)


def _label_moments(rows: Floats, weights: Floats, labels: Ints, k: int) -> tuple[Floats, Floats]:
    """A row of each cluster, and the cluster's moments about it."""
    m, bounds = rows.shape[1], np.searchsorted(labels, np.arange(k + 1))
    origins, sums = rows[np.minimum(bounds[:-1], len(rows) - 1)], np.empty((k, m + 1, m + 1))
    gaps = np.column_stack([rows - origins[labels], np.ones(len(rows))]) * np.sqrt(weights)[:, None]
    for part, own in enumerate(np.split(gaps, bounds[1:-1])):
        sums[part] = np.einsum("ri,rj->ij", own, own)
    return origins, sums


def _estimate(origins: Floats, sums: Floats, ridge: Floats, shrinks: bool) -> Gaussians:
    """The components from their moments about `origins`, of which the lower triangle is read."""
    sizes = sums[:, -1, -1] + 1e-12
    shifts = sums[:, -1, :-1] / sizes[:, None]
    covariances = sums[:, :-1, :-1] / sizes[:, None, None] - shifts[:, :, None] * shifts[:, None]
    covariances = shrunk(covariances, sizes) if shrinks else covariances
    factors = np.linalg.cholesky(covariances + np.diag(ridge))
    log_peaks = np.log(sizes / sizes.sum()) - np.log(factors.diagonal(0, 1, 2)).sum(axis=1)
    return Gaussians(origins + shifts, np.ascontiguousarray(np.linalg.inv(factors)), log_peaks)
