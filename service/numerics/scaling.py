"""Column statistics that are the same to the last bit in any row order, at any magnitude."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.tables import Scale
from service.core.arrays import Floats, Ints
from service.simd.jit import compiled

_BATCH_CELLS = 1 << 17


def fit_columns(values: NDArray[np.floating[Any]], scale: Scale) -> Floats:
    """Three rows: each column's mean, then the offset and the divisor that scale it.

    The last two describe the column with its gaps filled by the mean. A constant column has the
    divisor 0.
    """
    step = max(1, _BATCH_CELLS // len(values))
    batches = range(0, values.shape[1], step)
    fitted = [
        _fit(np.array(values[:, at : at + step].T, float, order="C"), scale) for at in batches
    ]
    # Adding zero turns -0.0, which sorts anywhere among the zeros, into 0.0.
    return np.concatenate(fitted, axis=1) + 0.0


def _fit(columns: Floats, scale: Scale) -> Floats:
    columns.sort(axis=1)
    counts, low, high, unit = _to_own_units(columns)
    mean = np.minimum(np.maximum(columns.sum(axis=1) / counts, low / unit), high / unit)
    if scale in ("none", "l2"):
        return np.array([mean * unit, np.zeros(len(mean)), np.ones(len(mean))])
    if scale == "minmax":
        return np.array([mean * unit, low, high - low])
    if counts.min() < columns.shape[1]:
        np.copyto(columns, mean[:, None], where=np.arange(columns.shape[1]) >= counts[:, None])
    quartiles = np.quantile(columns, [0.25, 0.5, 0.75], axis=1) if scale == "robust" else None
    columns -= mean[:, None]
    center, spread = mean, np.sqrt(np.square(columns, out=columns).mean(axis=1))
    if quartiles is not None:
        lower, center, upper = quartiles
        spread = np.where(upper > lower, upper - lower, spread)
    return np.asarray(np.array([mean, center, spread]) * unit)


@compiled
def _to_own_units(columns: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """Divide each sorted column by a power of two, which is exact and keeps squares in range.

    Gaps, which sort last, become 0. Returns each column's count, extremes and that unit.
    """
    counts = np.empty(len(columns), np.int64)
    low, high, unit = np.empty(len(columns)), np.empty(len(columns)), np.empty(len(columns))
    for at, column in enumerate(columns):
        count = len(column)
        while count and np.isnan(column[count - 1]):
            count -= 1
        column[count:] = 0
        counts[at] = max(count, 1)
        low[at], high[at] = column[0], column[counts[at] - 1]
        unit[at] = math.ldexp(1.0, math.frexp(max(-low[at], high[at]))[1])
        column /= unit[at]
    return counts, low, high, unit


@compiled
def rescale(rows: Floats, offsets: Floats, divisors: Floats) -> bool:
    """In place, in one pass. Returns whether a finite value overflowed."""
    overflowed = False
    for row in rows:
        for at in range(len(row)):
            value = row[at]
            # In two steps, so that float32 rows are rounded after each.
            row[at] = value - offsets[at]
            row[at] /= divisors[at]
            overflowed |= (abs(value) < np.inf) & (not abs(row[at]) < np.inf)
    return overflowed


def mode(values: Floats) -> float:
    """The commonest value, and the lowest of those that tie."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return float(distinct[counts.argmax()]) + 0.0 if len(counts) else 0.0


def to_unit_length(rows: Floats) -> None:
    """Scale each row in place. A row of zeros stays as it is, and so does a gap."""
    rows /= np.ldexp(1.0, np.frexp(np.fmax.reduce(np.abs(rows), axis=1, initial=0))[1])[:, None]
    lengths = np.sqrt(np.nansum(np.square(rows), axis=1))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
