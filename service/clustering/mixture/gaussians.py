"""The density of rows under a mixture of Gaussians, and the moments that re-estimate it."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks
from service.simd.exp import exp_negative
from service.simd.jit import compiled, inlined
from service.simd.kernel import pack
from service.simd.lanes import (
    WIDTH,
    Lanes,
    fill,
    larger,
    least_of,
    load,
    smaller,
    store,
    total_of,
    where,
)

NEGLIGIBLE = 30.0
"""A component whose log-density is this far below a row's best one has no share in that row."""


class Gaussians(NamedTuple):
    means: Floats
    whiteners: Floats
    """Per component, the inverse of its covariance's lower Cholesky factor."""
    log_peaks: Floats
    """Per component, the logarithm of its share times its density at its mean."""


def row_seconds(k: int, columns: int) -> float:
    return k * (5e-9 + 1.5e-10 * columns**2)


def likeliest(gaussians: Gaussians, rows: Floats, context: Context) -> Ints:
    """The most probable component of each row."""
    panels = pack(rows, rows.shape[1])
    labels = np.empty(len(panels) * WIDTH)
    context.each(
        lambda block: _label(gaussians, panels, labels, block[0], block[1]),
        blocks(len(rows), row_seconds(*gaussians.means.shape)),
    )
    return labels[: len(rows)].astype(np.int64)


@compiled
def log_densities(gaussians: Gaussians, rows: Floats) -> Floats:
    """A line per component and a column per row, up to a whole number of panels."""
    panels, k = pack(rows, rows.shape[1]), len(gaussians.means)
    logs, gaps = np.empty((k, len(panels) * WIDTH)), np.empty((rows.shape[1], WIDTH))
    for panel in range(len(panels)):
        for part in range(k):
            density = _log_density(gaussians, part, panels, panel, gaps)
            store(logs, part * len(panels) + panel, density)
    return logs


@compiled
def moments(
    gaussians: Gaussians, panels: Floats, weights: Floats, start: int, stop: int
) -> tuple[Floats, float]:
    """The weighted log-likelihood of rows `start` to `stop`, after the components' moments.

    Those are the lower triangle of Σ share · v vᵀ, where v is the row less the mean, then a 1.
    """
    k, m = gaussians.means.shape
    sums, likelihood = np.zeros((k, m + 1, m + 1)), 0.0
    gaps, shares, totals = np.ones((m + 1, WIDTH)), np.empty((k, WIDTH)), np.empty((2, WIDTH))
    for panel in range(start // WIDTH, (stop + WIDTH - 1) // WIDTH):
        best, total = fill(-np.inf), fill(0)
        for part in range(k):
            store(shares, part, _log_density(gaussians, part, panels, panel, gaps))
            best = larger(best, load(shares, part))
        for part in range(k):
            below = best - load(shares, part)
            store(shares, part, 0)
            if least_of(below) < NEGLIGIBLE:
                store(shares, part, exp_negative(smaller(below, 2 * NEGLIGIBLE)))
                total += load(shares, part)
        store(totals, 0, total)
        store(totals, 1, best)
        for lane in range(WIDTH):
            likelihood += weights[panel * WIDTH + lane] * (
                np.log(totals[0, lane]) + totals[1, lane]
            )
        for part in range(k):
            if shares[part, 0] == 0:
                continue
            share = load(shares, part) * load(weights, panel) / total
            for i in range(m):
                store(gaps, i, load(panels, panel * m + i) - gaussians.means[part, i])
            for i in range(m + 1):
                weighted = share * load(gaps, i)
                for j in range(i + 1):
                    sums[part, i, j] += total_of(weighted * load(gaps, j))
    return sums, likelihood


@compiled
def _label(gaussians: Gaussians, panels: Floats, labels: Floats, start: int, stop: int) -> None:
    gaps = np.empty((panels.shape[1], WIDTH))
    for panel in range(start // WIDTH, (stop + WIDTH - 1) // WIDTH):
        best, chosen = fill(-np.inf), fill(0)
        for part in range(len(gaussians.means)):
            density = _log_density(gaussians, part, panels, panel, gaps)
            best, chosen = larger(density, best), where(density > best, part, chosen)
        store(labels, panel, chosen)


@inlined
def _log_density(
    gaussians: Gaussians, part: int, panels: Floats, panel: int, gaps: Floats
) -> Lanes:
    m, squares = panels.shape[1], fill(0)
    for i in range(m):
        store(gaps, i, load(panels, panel * m + i) - gaussians.means[part, i])
        whitened = fill(0)
        for j in range(i + 1):
            whitened += load(gaps, j) * gaussians.whiteners[part, i, j]
        squares += whitened * whitened
    return gaussians.log_peaks[part] - 0.5 * squares
