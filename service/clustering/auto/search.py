"""Which trials to run: a quick look at every k, then each algorithm at the likeliest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from schemas.algorithms import NJW, Agglomerative, AlgorithmOptions, Genie
from service.clustering import registry
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.sample import SAMPLE_ROWS, sample_of
from service.clustering.auto.scoring import Scored, score_trials
from service.clustering.auto.trials import Trial, View, most_clusters, spectrum
from service.clustering.graph.subspace import Spectrum
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.metrics.base import Metric

# Cutting a hierarchy at every k costs next to nothing.
_HIERARCHIES = Agglomerative(), Genie()
_ZERO_EIGENVALUE = 1e-4
# The values of k that are tried: the three best for the hierarchies, and the nine lowest.
_BEST_CUTS, _LOWEST_COUNTS = 3, 9
# Past its first few values of k, an algorithm gets more while their planned time is under this.
_FEWEST_COUNTS, _SECONDS = 4, 0.6
# From 20 rows up, a cluster of under 1% of the sample and under 8 rows is a few strays.
_STRAY_SHARE, _STRAY_ROWS, _FEWEST_FOR_STRAYS = 0.01, 8, 20


@dataclass(frozen=True)
class Wanted:
    """What the caller asks of the clusters."""

    k: int | None = None
    k_min: int = 2
    k_max: int | None = None
    min_share: float = 0.0
    """Of all the rows, in the smallest cluster."""


def choose_k(points: Points, context: Context) -> int:
    """The k that `algorithm=auto` would choose for the rows as they are prepared."""
    sample = sample_of(points, context)[0]
    algorithms = contenders(points.metric, len(sample), len(sample), None, context.limits)
    return rank([View.first(sample, algorithms)], Wanted(), context)[0].trial.k


def ranking_cost(
    metric: Metric, rows: int, algorithms: Sequence[AlgorithmOptions], k: int | None
) -> Cost:
    """Of one view in `rank`, for a table with this many distinct rows."""
    rows = min(rows, SAMPLE_ROWS)
    fits = [*algorithms] if k else [NJW(), *_HIERARCHIES, *list(algorithms) * _FEWEST_COUNTS]
    return sum((registry.cost(each, metric, rows) for each in fits), Cost())


def rank(views: Sequence[View], wanted: Wanted, context: Context) -> list[Scored]:
    """Every trial, best first. Those with too small a cluster come last."""
    context, rows = context.quiet(), len(views[0].points)
    least = wanted.k or min(wanted.k_min, rows)
    most = wanted.k or max(min(wanted.k_max or rows, most_clusters(rows)), least)
    if wanted.min_share:
        most = max(min(most, int(1 / wanted.min_share)), least)
    if least > rows:
        return []
    spectra: list[Spectrum] = []
    counts = [least]
    # The threads below share the graphs, so these are built first.
    for view in views:
        view.points.graph(context.unmetered())
    if least < most:
        spectra = [spectrum(view.points, least, most, context) for view in views]
        counts = _counts(views, spectra, least, most, context.stage(0.3, 0.4))
    runs = [
        (view, options, k, spectra[at] if spectra else None)
        for at, view in enumerate(views)
        for options in view.algorithms
        for k in sorted(_affordable(view.points, options, counts))
    ]
    single = context.single()
    trials = context.stage(0.4, 0.9).each(lambda run: Trial.fit(*run, single), runs)
    scored = score_trials(trials, views, [own.values for own in spectra], context.unmetered())
    judged = (replace(own, too_small=_is_too_small(own, views[0].points, wanted)) for own in scored)
    return sorted(judged, key=lambda own: own.too_small)


def _is_too_small(scored: Scored, sample: Points, wanted: Wanted) -> bool:
    total = float(sample.weights.sum())
    strays = min(max(_STRAY_SHARE * total, 2), _STRAY_ROWS) if total >= _FEWEST_FOR_STRAYS else 0
    smallest = np.bincount(scored.trial.labels, sample.weights).min()
    return bool(smallest < round(max(strays, wanted.min_share * total), 6))


def _counts(
    views: Sequence[View], spectra: Sequence[Spectrum], least: int, most: int, context: Context
) -> list[int]:
    """The values of k worth trying, likeliest first."""
    values = spectra[0].values + _ZERO_EIGENVALUE
    every = range(least, min(most, len(values) - 1) + 1)
    cuts = [
        Trial.fit(views[0], options, k, None, context.unmetered())
        for options in _HIERARCHIES
        for k in every
    ]
    eigenvalues = [own.values for own in spectra]
    scored = score_trials(cuts, views, eigenvalues, context, graphs_only=True)
    by_score = list(dict.fromkeys(own.trial.k for own in scored))
    # The steepest step between eigenvalues catches what both hierarchies miss.
    steepest = max(every, key=lambda k: round(values[k] / values[k - 1], 6))
    lowest = (k for k in by_score if k < least + _LOWEST_COUNTS)
    return list(dict.fromkeys(chain(by_score[:_BEST_CUTS], [steepest], lowest)))


def _affordable(points: Points, options: AlgorithmOptions, counts: Sequence[int]) -> list[int]:
    counts = [k for k in counts if k <= len(points)]
    if options in (*_HIERARCHIES, NJW()):
        return counts
    seconds = np.cumsum(
        [
            registry.cost(options.model_copy(update={"k": k}), points.metric, len(points)).seconds
            for k in counts
        ]
    )
    return counts[: max(int((seconds <= _SECONDS).sum()), _FEWEST_COUNTS)]
