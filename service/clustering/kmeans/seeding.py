"""Greedy k-means++ under any metric: spread-out rows to start from."""

import numpy as np

from service.clustering.distance_cache import DistanceSource
from service.core import strategy
from service.core.arrays import Floats, Ints
from service.geometry.points import Points
from service.simd.jit import compiled, inlined
from service.simd.kernel import gather, measure, scratch_for
from service.simd.lanes import WIDTH, fill, load, smaller, store, total_of, where

_SAMPLED_FROM, _SAMPLE_ROWS = 4096, 512


def seeding_draws(rng: np.random.Generator, starts: int, k: int) -> Floats:
    """The random numbers for several starts: per start and seed, one for each row to try."""
    return rng.random((starts, k, 2 + int(np.log(k))))


def is_sampled(points: Points) -> bool:
    """Whether to score candidates on a sample. In a small table, gathering one saves nothing."""
    costly = strategy.is_costly(points.metric.pair_seconds)
    return len(points) > (2 * _SAMPLE_ROWS if costly else _SAMPLED_FROM)


@compiled
def choose_seeds(
    source: DistanceSource,
    weights: Floats,
    squared: bool,
    sampled: bool,
    draws: Floats,
) -> Ints:
    """Each next seed is the best of a few rows drawn in proportion to their distance (or d²)."""
    kernel, rows, panels, _ = source
    (k, trials), places = draws.shape, len(panels) * WIDTH
    scratch, out, seeds = scratch_for(kernel), np.empty(WIDTH), np.empty(k, np.int64)
    mass = np.zeros(places)
    mass[: len(rows)] = weights
    # One spare line per trial, so that the winner's costs are kept by swapping, not copying.
    costs, lines = np.empty((trials + 1, places)), np.arange(trials + 1)
    costs[trials] = 1
    candidates, totals = np.empty(trials, np.int64), np.empty(trials)
    running = np.empty(len(panels))
    for step in range(k):
        current, tried, total = lines[trials], trials if step else 1, 0.0
        for panel in range(len(panels)):
            total += total_of(load(costs, current * len(panels) + panel) * load(mass, panel))
            running[panel] = total
        for trial in range(tried):
            _, candidates[trial] = _draw(
                running, costs[current], weights, draws[step, trial] * total, 0
            )
        if tried > 1 and sampled:
            gains = _gains(source, weights, squared, running, costs[current], candidates)
            candidates[0], tried = candidates[np.argmax(gains * (1 + 1e-12) >= gains.max())], 1
        totals[:] = 0
        for panel in range(len(panels)):
            before = load(costs, current * len(panels) + panel) if step else fill(np.inf)
            for trial in range(tried):
                measure(kernel, rows, candidates[trial], panels, panel, scratch, np.inf, out)
                cost = smaller(load(out, 0) * load(out, 0) if squared else load(out, 0), before)
                store(costs, lines[trial] * len(panels) + panel, cost)
                totals[trial] += total_of(cost * load(mass, panel))
        best = np.argmax(totals[:tried] <= totals[:tried].min() * (1 + 1e-12))
        seeds[step] = candidates[best]
        lines[best], lines[trials] = current, lines[best]
    return seeds


@compiled
def _gains(
    source: DistanceSource,
    weights: Floats,
    squared: bool,
    running: Floats,
    costs: Floats,
    candidates: Ints,
) -> Floats:
    """How much each candidate would save, judged on rows spaced evenly along the running cost.

    Rows are sampled in proportion to their cost, so a small but distant group still counts.
    """
    kernel, rows, panels, members = source
    scratch, out, before = scratch_for(kernel), np.empty(WIDTH), np.empty(WIDTH)
    sample, gains = np.empty((1, panels.shape[1], WIDTH)), np.zeros(len(candidates))
    chosen, panel = np.empty(WIDTH, np.int64), 0
    for first in range(0, _SAMPLE_ROWS, WIDTH):
        for lane in range(WIDTH):
            point = (first + lane + 0.5) / _SAMPLE_ROWS * running[-1]
            panel, chosen[lane] = _draw(running, costs, weights, point, panel)
            before[lane] = costs[chosen[lane]]
        gather(members, chosen, WIDTH, sample)
        for trial in range(len(candidates)):
            measure(kernel, rows, candidates[trial], sample, 0, scratch, np.inf, out)
            after = load(out, 0) * load(out, 0) if squared else load(out, 0)
            gains[trial] += total_of(where(after < load(before, 0), 1 - after / load(before, 0), 0))
    return gains


@inlined
def _draw(
    running: Floats, costs: Floats, weights: Floats, point: float, panel: int
) -> tuple[int, int]:
    """The panel, from `panel` on, and the row at `point` along the running weighted costs."""
    while panel < len(running) - 1 and running[np.uint64(panel)] <= point:
        panel += 1
    point -= running[panel - 1] if panel else 0.0
    chosen = panel * WIDTH
    for row in range(panel * WIDTH, min((panel + 1) * WIDTH, len(weights))):
        if point < 0:
            break
        cost = costs[np.uint64(row)]
        chosen = row if cost > 0 else chosen
        point -= cost * weights[np.uint64(row)]
    return panel, chosen
