"""Fits a clustering to a table, settling whatever the caller left open."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import AlgorithmOptions, AutoAlgorithm, Counted, Spectral
from schemas.candidates import Candidate
from schemas.operations.cluster import ClusterOptions
from service.arrays import Ints
from service.clustering import registry
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.count import rank, ranking_cost
from service.clustering.auto.report import candidates_of
from service.clustering.auto.sample import sample_of
from service.clustering.result import Clustering
from service.clustering.spectral.affinity import distance_range
from service.context import Context
from service.cost import Cost
from service.errors import UnusableError
from service.scores.external import f_measure
from service.tables.table import Table
from service.tasks.space import Space, metric_for_learning

# A number given for one of these is in the user's own units, so the columns are left unscaled.
_LENGTH_OPTIONS = ("eps", "bandwidth", "threshold", "sigma")
# Algorithms square distances, which must stay within the range of floats.
_SQUARABLE = 1e140
# The widths that sigma=tuned tries, as shares of the range of distances.
_TUNED_SHARES = np.linspace(0.02, 0.5, 15)


@dataclass(frozen=True)
class Fitted:
    space: Space
    clustering: Clustering
    """Over `space.points`."""
    candidates: list[Candidate] | None = None

    @property
    def labels(self) -> Ints:
        """A label per row of the table."""
        return self.clustering.labels[self.space.positions]


def plan_fit(
    table: Table, options: ClusterOptions, context: Context
) -> tuple[Cost, Callable[[Context], Fitted]]:
    given, space = options.algorithm, clustering_space(table, options, context)
    metric, rows = space.metric, len(space.points)
    k = given.k if isinstance(given, Counted) else None
    registry.check_k(k, space.points)
    if isinstance(given, AutoAlgorithm):
        algorithms = contenders(metric, rows, k, context.limits)
    elif _lacks_k(given):
        algorithms = [given]
    else:
        return _cost(given, space), lambda context: Fitted(space, _fit(space, given, context))

    def choose_and_fit(context: Context) -> Fitted:
        sample, _ = sample_of(space.points, context)
        share = 0.9 if len(sample) == rows else 0.2
        trials = rank(sample, list(map(_untuned, algorithms)), k, context.stage(0, share))
        winner = trials[0].options
        if not isinstance(given, AutoAlgorithm):
            winner = given.model_copy(update={"k": trials[0].k})
        candidates = candidates_of(trials, len(sample) if len(sample) < rows else None)
        return Fitted(space, _fit(space, winner, context.stage(share, 1)), candidates)

    fits = [_cost(each.model_copy(update={"k": k}), space) for each in algorithms]
    return sum(fits, ranking_cost(metric, rows, algorithms, k)), choose_and_fit


def _lacks_k(options: AlgorithmOptions) -> bool:
    """A `threshold` decides the number of clusters just as k does."""
    return isinstance(options, Counted) and not (options.k or getattr(options, "threshold", None))


def _is_tuned(options: AlgorithmOptions) -> bool:
    return isinstance(options, Spectral) and options.sigma == "tuned"


def _untuned(options: AlgorithmOptions) -> AlgorithmOptions:
    """k is chosen at the default width, so that the target has no say in it."""
    return options.model_copy(update={"sigma": None}) if _is_tuned(options) else options


def _cost(options: AlgorithmOptions, space: Space) -> Cost:
    cost = registry.cost(options, space.metric, len(space.points))
    return replace(cost, seconds=cost.seconds * (len(_TUNED_SHARES) if _is_tuned(options) else 1))


def _fit(space: Space, options: AlgorithmOptions, context: Context) -> Clustering:
    if not _is_tuned(options):
        return registry.fit(space.points, options, context)
    target = space.table.target
    assert target is not None, "the schema asks for a target"
    widths = (_TUNED_SHARES * distance_range(space.points, context.unmetered())).tolist()
    fits = [
        registry.fit(
            space.points,
            options.model_copy(update={"sigma": width}),
            context.stage(done / len(widths), (done + 1) / len(widths)),
        )
        for done, width in enumerate(widths)
    ]
    context.warn(
        "target_used",
        f"sigma=tuned chose, among {len(widths)} widths, the one with the best F-measure against "
        "`target`, so the scores are higher than they would be on new data.",
    )
    return max(fits, key=lambda fit: f_measure(target.codes, fit.labels[space.positions]))


def clustering_space(table: Table, options: ClusterOptions, context: Context) -> Space:
    own_units = any(
        isinstance(getattr(options.algorithm, name, None), float) for name in _LENGTH_OPTIONS
    )
    space = Space.fit(
        table, options, metric_for_learning(options), context, standardize=not own_units
    )
    laws = space.metric.laws
    if laws.scale_dependent or not laws.coordinates:
        size = np.abs(space.rows[:, 0 if laws.coordinates else 1 :]).max()
        if size > _SQUARABLE or 0 < size < 1 / _SQUARABLE:
            raise UnusableError(
                f"Values of about {size:.0e} are too extreme to cluster as they stand. "
                "Use scale=standard, or other units."
            )
    return space
