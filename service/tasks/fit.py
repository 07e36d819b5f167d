"""Fits a clustering to a table, settling whatever the caller left open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import AlgorithmOptions, AutoAlgorithm, Counted, KMeans, Leiden, Spectral
from schemas.candidates import Candidate
from schemas.metrics import AutoMetric, Gower, MetricOptions
from schemas.operations.cluster import ClusterOptions
from schemas.tables import EncodeOptions
from schemas.warnings import ResultWarning
from service.clustering import registry
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.count import rank, ranking_cost
from service.clustering.auto.metric_choice import MetricTrials, choose_metric
from service.clustering.auto.report import candidates_of
from service.clustering.auto.sample import SAMPLE_ROWS, sample_of
from service.clustering.graph.affinity import distance_range
from service.clustering.result import Clustering
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.scores.external import f_measure
from service.tables.features.empty_rows import find_empty_rows
from service.tables.table import Table
from service.tasks.space import FeatureSpace, densely, metric_for_learning

# A number given for one of these is in the user's own units, so the columns are left unscaled.
_LENGTH_OPTIONS = ("eps", "bandwidth", "threshold", "sigma")
# Algorithms square distances, which must stay within the range of floats.
_SQUARABLE = 1e140
# More clusters than this leave too few of a sample's rows in each to judge them by.
_MOST_JUDGED = SAMPLE_ROWS // 8
# The widths that sigma=tuned tries, as shares of the range of distances.
_TUNED_SHARES = np.linspace(0.02, 0.5, 15)


@dataclass(frozen=True)
class Fitted:
    space: FeatureSpace
    clustering: Clustering
    """Over `space.points`."""
    candidates: list[Candidate] | None = None

    @property
    def labels(self) -> Ints:
        """A label per row of the table."""
        return self.space.by_row(self.clustering.labels)


@dataclass(frozen=True)
class _Choice:
    """A metric that may be chosen, with the algorithms to try under it."""

    space: FeatureSpace
    algorithms: list[AlgorithmOptions]
    warnings: list[ResultWarning]
    """From preparing the rows. They are passed on only if this metric is chosen."""


def plan_fit(
    table: Table, options: ClusterOptions, context: Context
) -> tuple[Cost, Callable[[Context], Fitted]]:
    given = options.algorithm
    k = given.k if isinstance(given, Counted) else None
    if isinstance(given, AutoAlgorithm) and (k or 0) > _MOST_JUDGED:
        given = KMeans(k=k)
    if not isinstance(given, AutoAlgorithm) and not _lacks_k(given):
        space = _fitting_space(table, options, metric_for_learning(options, table), given, context)
        registry.check_k(k, space.points)
        return fit_cost(given, space), lambda context: Fitted(
            space, fit_settled(space, given, context)
        )

    metrics = [metric_for_learning(options, table)]
    if (
        isinstance(given, AutoAlgorithm)
        and isinstance(options.metric, AutoMetric)
        and table.is_mixed
    ):
        metrics.append(Gower())
    choices: list[_Choice] = []
    cost = Cost()
    for metric in metrics:
        own = context.quiet()
        space = _fitting_space(table, options, metric, given, own)
        rows = len(space.points)
        registry.check_k(k, space.points)
        algorithms = (
            contenders(space.metric, rows, k, context.limits)
            if isinstance(given, AutoAlgorithm)
            else [given]
        )
        choices.append(_Choice(space, algorithms, own.warnings))
        dearest = max((fit_cost(each, space) for each in algorithms), key=lambda fit: fit.seconds)
        cost += ranking_cost(space.metric, rows, algorithms, k) + dearest
    return cost, lambda context: _choose_and_fit(choices, k, context)


def _choose_and_fit(choices: list[_Choice], k: int | None, context: Context) -> Fitted:
    share = (0.9 if len(choices[0].space.points) <= SAMPLE_ROWS else 0.2) / len(choices)
    by_metric = []
    for done, choice in enumerate(choices):
        points, step = choice.space.points, context.stage(done * share, (done + 1) * share)
        trials = rank(sample_of(points, step)[0], list(map(_untuned, choice.algorithms)), k, step)
        by_metric.append(MetricTrials(points, choice.space.positions, trials))
    best, beaten = choose_metric(by_metric, context.unmetered())
    choice, trials = choices[best], by_metric[best].trials
    for warning in choice.warnings:
        context.warn(warning.code, warning.message)
    winner = next(one for one in choice.algorithms if type(one) is type(trials[0].options))
    settled = winner.model_copy(update={"k": trials[0].k})
    # Fitted afresh from its options alone, so that sending `used` back gives the same labels.
    clustering = fit_settled(choice.space, settled, context.stage(share * len(choices), 1))
    return Fitted(choice.space, clustering, candidates_of(trials, len(choice.space.points), beaten))


def _lacks_k(options: AlgorithmOptions) -> bool:
    """A `threshold` decides the number of clusters just as k does."""
    counted = isinstance(options, Counted) and not isinstance(options, Leiden)
    return counted and not (vars(options)["k"] or getattr(options, "threshold", None))


def _is_tuned(options: AlgorithmOptions) -> bool:
    return isinstance(options, Spectral) and options.sigma == "tuned"


def _untuned(options: AlgorithmOptions) -> AlgorithmOptions:
    """k is chosen at the default width, so that the target has no say in it."""
    return options.model_copy(update={"sigma": None}) if _is_tuned(options) else options


def fit_cost(options: AlgorithmOptions, space: FeatureSpace) -> Cost:
    cost = registry.cost(options, space.metric, len(space.points))
    return replace(cost, seconds=cost.seconds * (len(_TUNED_SHARES) if _is_tuned(options) else 1))


def fit_settled(space: FeatureSpace, options: AlgorithmOptions, context: Context) -> Clustering:
    """The algorithm is named, and has its k."""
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
    return max(fits, key=lambda fit: f_measure(target.codes, space.by_row(fit.labels)))


def _fitting_space(
    table: Table,
    options: EncodeOptions,
    metric: MetricOptions,
    algorithm: AlgorithmOptions | AutoAlgorithm,
    context: Context,
) -> FeatureSpace:
    space = clustering_space(table, options, metric, [algorithm], context)
    empty = find_empty_rows(table, context)
    return replace(space, left_out=empty) if empty.any() else space


def clustering_space(
    table: Table,
    options: EncodeOptions,
    metric: MetricOptions,
    algorithms: Iterable[AlgorithmOptions | AutoAlgorithm],
    context: Context,
) -> FeatureSpace:
    """One space for all these algorithms."""
    lengths = (vars(one).get(name) for one in algorithms for name in _LENGTH_OPTIONS)
    own_units = any(isinstance(length, float) for length in lengths)
    space = FeatureSpace.fit(
        table, densely(table, options), metric, context, standardize=not own_units
    )
    laws = space.metric.laws
    if laws.scale_dependent or not laws.coordinates:
        size = space.rows.magnitudes()[0 if laws.coordinates else 1 :].max()
        if size > _SQUARABLE or 0 < size < 1 / _SQUARABLE:
            raise UnusableError(
                f"Values of about {size:.0e} are too extreme to cluster as they stand. "
                "Use scale=auto, or other units."
            )
    return space
