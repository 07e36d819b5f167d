"""The gains α and β: how much each column adds to the norm of a difference between rows."""

from math import isfinite

import numpy as np

from schemas.metrics import View
from schemas.operations.diagnose import Gain
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.layout import Layout
from service.geometry.matrix import cross_matrix
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.metrics.registry import fit_metric, prepare_rows
from service.tasks.space import FeatureSpace

_MOST_PAIRS, _FEWEST_PAIRS = 20_000, 200
# Every column's gain takes a pass over all the columns. This many cells are visited in all.
_CELLS = 100_000_000


def gains(space: FeatureSpace, rows: Ints, context: Context) -> list[Gain] | None:
    """Over the pairs of these rows, or None for a metric that is not a norm of all the columns."""
    metric, options, quiet = space.metric, space.metric.options, context.quiet().unmetered()
    laws, names = metric.laws, metric.layout.names
    is_norm = laws.triangle and (laws.scale_dependent or laws.euclidean_space)
    if not is_norm or laws.encoding != "numeric" or (isinstance(options, View) and options.planes):
        return None
    if space.table.is_vectors:
        return None
    values, width = np.asarray(space.encoder.encode(space.table, quiet), np.float64), len(names)
    differences = _differences(values[rows], context)
    # A scale-dependent norm learns nothing from the table. Any other is refitted per column.
    basis = values[:1] if laws.scale_dependent else values
    cells = differences.size + (
        0 if laws.scale_dependent else (len(basis) + width) * width**2 // 50
    )
    columns = list(dict.fromkeys(names))
    if len(columns) > (most := max(_CELLS // max(cells, 1), 20)):
        context.warn("truncated", f"Under {options.metric}, `gains` has the first {most} columns.")
        columns = columns[:most]
    whole, found = _norms(metric, differences, quiet), []
    for done, column in enumerate(columns):
        context.checkpoint(done / len(columns))
        others, alpha, beta = np.array([name != column for name in names]), None, None
        if others.any() and len(differences):
            layout = Layout.numeric(int(others.sum()))
            narrower, _ = fit_metric(options, basis.compress(others, axis=1), layout, quiet)
            alpha = _gain(whole, _norms(narrower, differences.compress(others, axis=1), quiet))
            beta = _gain(whole, _norms(metric, differences * others, quiet))
        found.append(Gain(column=column, alpha=alpha, beta=beta))
    return found


def gains_cost(rows: int, width: int) -> Cost:
    cells = min(rows**2 // 2, _pair_count(width)) * width
    return Cost(3e-4 * width + 2e-8 * min(cells * width, _CELLS), 50 * cells)


def _pair_count(width: int) -> int:
    return min(max(_CELLS // max(width, 1) ** 2, _FEWEST_PAIRS), _MOST_PAIRS)


def _differences(values: Floats, context: Context) -> Floats:
    """Between rows that differ."""
    first, second = np.triu_indices(len(values), 1)
    if len(first) > (most := _pair_count(values.shape[1])):
        chosen = context.rng(1).choice(len(first), most, replace=False)
        first, second = first[chosen], second[chosen]
        context.warn("sampled", f"`gains` are medians over a sample of {most:,} pairs of rows.")
    differences: Floats = values[first] - values[second]
    return differences.compress(differences.any(axis=1), axis=0)


def _norms(metric: Metric, vectors: Floats, context: Context) -> Floats:
    rows = Rows(prepare_rows(metric, np.vstack([np.zeros(vectors.shape[1]), vectors]), context))
    norms: Floats = cross_matrix(metric, rows.take(slice(1)), rows, context)[0, 1:]
    return norms


def _gain(whole: Floats, part: Floats) -> float | None:
    with np.errstate(all="ignore"):
        gain = float(np.median(np.where(whole > 0, whole / part, 1))) - 1
    return gain if isfinite(gain) else None
