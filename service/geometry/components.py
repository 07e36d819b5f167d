"""The principal components of dense or sparse rows, the same whatever their order."""

import numpy as np

from schemas.metrics import MetricOptions
from service.core.arrays import Floats
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.native import one_native_thread
from service.geometry.rows import Rows
from service.metrics.base import Encoded, Metric, Statistics
from service.metrics.projection import AXES, MEAN
from service.metrics.registry import before_projection, fit_projected

# Up to this many columns the covariance is decomposed; past it, subspace iteration estimates.
_MOST_EXACT_COLUMNS = 2048
_ITERATIONS, _SPARE_AXES = 6, 20
_BLOCK_ROWS = 2048


def fit_reduced(
    options: MetricOptions, values: Encoded, count: int, context: Context
) -> tuple[Metric, Floats]:
    """As `fit_metric`, on the first `count` principal components of the values."""
    if options.laws.encoding != "numeric":
        raise UnusableError(
            f"`reduce` gives numeric components, which metric={options.metric} doesn't measure. "
            "Use metric=euclidean, or send dense rows without `reduce`."
        )
    if count > (width := values.shape[1]):
        raise UnusableError(f"reduce={count} is too many: the features make {width:,} columns.")
    rows = before_projection(options, values, context)
    return fit_projected(options, rows, _components(Rows(rows), count, context), context)


def _components(rows: Rows, count: int, context: Context) -> Statistics:
    held = 8 * (count + _SPARE_AXES) * (5 * rows.width + 4 * len(rows))
    Cost(memory=held, remedy="Lower `reduce`").check(context.limits)
    rows, _, weights = rows.distinct()
    shares, context = weights / weights.sum(), context.unmetered()
    with one_native_thread():
        solve = _exact if rows.width <= _MOST_EXACT_COLUMNS else _iterated
        mean, axes = solve(rows, shares, count, context)
    return {MEAN: mean, AXES: np.ascontiguousarray(axes[:, ::-1][:, :count])}


def _exact(rows: Rows, shares: Floats, count: int, context: Context) -> tuple[Floats, Floats]:
    """The mean, and the axes by rising variance."""
    parts = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(rows), _BLOCK_ROWS)]
    mean, covariance = np.zeros(rows.width), np.zeros((rows.width, rows.width))
    for part in parts:
        mean += shares[part] @ rows.read(part)
    # In these units no square overflows.
    unit = rows.magnitudes().max() or 1
    for part in parts:
        context.checkpoint()
        centered = (rows.read(part) - mean) * (np.sqrt(shares[part, None]) / unit)
        covariance += centered.T @ centered
    return mean, np.linalg.eigh(covariance)[1]


def _iterated(rows: Rows, shares: Floats, count: int, context: Context) -> tuple[Floats, Floats]:
    """As `_exact`. The rows are centred only in the products, so sparse ones stay sparse."""
    matrix = rows.whole() if rows.sparse is None else rows.sparse
    mean, unit = matrix.T @ shares, rows.magnitudes().max() or 1

    def scores(axes: Floats) -> Floats:
        return np.asarray((matrix @ axes - mean @ axes) / unit)

    # The same start under every seed, as the components are a property of the table.
    axes = np.random.default_rng(0).normal(size=(rows.width, min(count + _SPARE_AXES, rows.width)))
    for _ in range(_ITERATIONS):
        context.checkpoint()
        axes = np.linalg.qr(matrix.T @ (scores(axes) * shares[:, None]))[0]
    scaled = scores(axes) * np.sqrt(shares[:, None])
    return mean, axes @ np.linalg.eigh(scaled.T @ scaled)[1]
