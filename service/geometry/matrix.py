"""Every distance between two sets of rows: kept as a matrix, or summed per row."""

import numpy as np
from scipy.spatial.distance import squareform

from service.core import strategy
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.blocks import blocks, spread_rows
from service.geometry.postings import Postings
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.numerics.diameter import farthest
from service.simd.exp import gaussian
from service.simd.jit import compiled, inlined
from service.simd.kernel import Kernel, measure, scratch_for
from service.simd.lanes import WIDTH, fill, larger, load, pointer, store, total_of

# How many floats of panels stay in the fastest cache while rows stream past them.
_CACHED_FLOATS = 3072


def square_matrix(metric: Metric, rows: Rows, context: Context) -> Floats:
    count, seconds = len(rows), metric.pair_seconds
    # Symmetry halves the work here, so other workers are worth it only for twice as much.
    spread = strategy.spreads(count**2 * seconds / 2, context.workers)
    if spread or rows.sparse is not None or not strategy.mirrors_matrix(seconds):
        return cross_matrix(metric, rows, rows, context)
    values = rows.whole()
    tiles, out = metric.tiles(values, values), np.empty((count, count))
    context.each(
        lambda block: _fill(*tiles, out, block[0], block[1], True),
        blocks(count, count * seconds / 2),
    )
    return out


def cross_matrix(metric: Metric, queries: Rows, rows: Rows, context: Context) -> Floats:
    """A row per query, and a column per row."""
    if rows.sparse is not None:
        return metric.from_squares(Postings(metric, rows).squares(queries, context))
    seconds = len(queries) * len(rows) * metric.pair_seconds
    parts = spread_rows(_cross_part, (metric, rows), queries.whole(), seconds, context)
    return parts[0] if len(parts) == 1 else np.vstack(parts)


def _cross_part(shared: tuple[Metric, Rows], queries: Floats, context: Context) -> Floats:
    metric, rows = shared
    tiles, out = metric.tiles(queries, rows.whole()), np.empty((len(queries), len(rows)))
    context.each(
        lambda block: _fill(*tiles, out, block[0], block[1], False),
        blocks(len(queries), len(rows) * metric.pair_seconds),
    )
    return out


def condensed_matrix(metric: Metric, rows: Rows, context: Context) -> Floats:
    """The pairs above the diagonal, in SciPy's order."""
    if rows.sparse is not None:
        return squareform(square_matrix(metric, rows, context), checks=False)
    count, values = len(rows), rows.whole()
    tiles = metric.tiles(values, values)
    out = np.empty(count * (count - 1) // 2)
    context.each(
        lambda block: _fill_condensed(*tiles, out, block[0], block[1]),
        blocks(count, count * metric.pair_seconds / 2),
    )
    return out


def distance_sums(
    metric: Metric, rows: Rows, queries: Ints, members: Ints, weights: Floats, context: Context
) -> Floats:
    """For each of `rows[queries]`, the weighted sum of its distances to `rows[members]`.

    No float64 row is copied, as under `precomputed` each is as long as the table.
    """
    if rows.storage.kind != "float64":
        needed, places = np.unique(np.append(queries, members), return_inverse=True)
        rows, (queries, members) = Rows(rows.read(needed)), np.split(places, [len(queries)])
    values = rows.whole()
    kernel, panels, out = metric.kernel(), metric.pack(values, members), np.zeros(len(queries))
    padded = np.zeros(len(panels) * WIDTH)
    padded[: len(members)] = weights
    context.each(
        lambda block: _add_up(kernel, values, queries, panels, padded, out, block[0], block[1]),
        blocks(len(queries), len(members) * metric.pair_seconds),
    )
    return out


def largest_distance(metric: Metric, rows: Rows, context: Context) -> float:
    if rows.sparse is not None:
        return float(square_matrix(metric, rows, context).max())
    kernel, panels = metric.kernel(), metric.pack(rows.whole())
    return max(
        context.each(
            lambda block: farthest(kernel, rows.read(slice(*block)), panels[block[0] // WIDTH :]),
            blocks(len(rows), len(rows) * metric.pair_seconds),
        )
    )


def to_similarities(
    distances: Floats, sigma: float, out: Floats, context: Context, least: float = 0.0
) -> Floats:
    """Fill `out`, which may be the distances themselves, with exp(−d²/2σ²) or at least `least`."""
    source, target = distances.reshape(-1), out.reshape(-1)
    context.unmetered().each(
        lambda block: _fill_gaussians(source[slice(*block)], sigma, least, target[slice(*block)]),
        blocks(len(source), 1e-9),
    )
    return out


@inlined
def _panels_in_cache(panels: Floats) -> int:
    return max(1, _CACHED_FLOATS // (int(panels.shape[1]) * WIDTH))


@compiled
def _fill(
    kernel: Kernel, rows: Floats, panels: Floats, out: Floats, start: int, stop: int, mirror: bool
) -> None:
    scratch, spare = scratch_for(kernel), np.empty(WIDTH)
    count, step = out.shape[1], _panels_in_cache(panels)
    for top in range(start, stop, WIDTH):
        bottom = min(top + WIDTH, stop)
        for first in range(top // WIDTH if mirror else 0, len(panels), step):
            last = min(first + step, len(panels))
            for row in range(top, bottom):
                for panel in range(first, last):
                    left = panel * WIDTH
                    whole = left + WIDTH <= count
                    target = pointer(out, row * count + left) if whole else pointer(spare, 0)
                    measure(kernel, rows, row, panels, panel, scratch, np.inf, target)
                    if not whole:
                        for column in range(left, count):
                            out[row, column] = spare[column - left]
            if mirror:
                for column in range(first * WIDTH, min(last * WIDTH, count)):
                    for row in range(top, min(bottom, column)):
                        out[np.uint64(column), np.uint64(row)] = out[np.uint64(row), column]


@compiled
def _fill_condensed(
    kernel: Kernel, rows: Floats, panels: Floats, out: Floats, start: int, stop: int
) -> None:
    scratch, spare = scratch_for(kernel), np.empty(WIDTH)
    count, step = len(rows), _panels_in_cache(panels)
    for top in range(start, stop, WIDTH):
        for first in range(top // WIDTH, len(panels), step):
            for row in range(top, min(top + WIDTH, stop)):
                offset = row * count - row * (row + 1) // 2 - row - 1
                for panel in range(first, min(first + step, len(panels))):
                    left = panel * WIDTH
                    whole = row < left and left + WIDTH <= count
                    target = pointer(out, offset + left) if whole else pointer(spare, 0)
                    measure(kernel, rows, row, panels, panel, scratch, np.inf, target)
                    if not whole:
                        for column in range(max(left, row + 1), min(left + WIDTH, count)):
                            out[offset + column] = spare[column - left]


@compiled
def _add_up(
    kernel: Kernel,
    rows: Floats,
    queries: Ints,
    panels: Floats,
    weights: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    scratch, distances, step = scratch_for(kernel), np.empty(WIDTH), _panels_in_cache(panels)
    for first in range(0, len(panels), step):
        for query in range(start, stop):
            total = fill(0)
            for panel in range(first, min(first + step, len(panels))):
                measure(kernel, rows, queries[query], panels, panel, scratch, np.inf, distances)
                total += load(distances, 0) * load(weights, panel)
            out[query] += total_of(total)


@compiled
def _fill_gaussians(distances: Floats, sigma: float, least: float, out: Floats) -> None:
    """Of a flat array, which may be `out` itself. No result is below `least`."""
    whole, rest = len(distances) // WIDTH, np.zeros(WIDTH)
    for run in range(whole):
        store(out, run, larger(gaussian(load(distances, run), sigma), least))
    rest[: len(distances) % WIDTH] = distances[whole * WIDTH :]
    store(rest, 0, larger(gaussian(load(rest, 0), sigma), least))
    out[whole * WIDTH :] = rest[: len(distances) % WIDTH]
