"""Fits a clustering to a table, settling whatever the caller left open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from schemas.algorithms import (
    AlgorithmOptions,
    AutoAlgorithm,
    Counted,
    KMeans,
    Leiden,
    OnGraph,
    Spectral,
)
from schemas.candidates import Candidate, CountScore
from schemas.metrics import MetricOptions
from schemas.operations.cluster import ClusterOptions
from schemas.tables import EncodeOptions
from service.clustering import registry
from service.clustering.auto import wide
from service.clustering.auto.sample import SAMPLE_ROWS
from service.clustering.graph.affinity import distance_range
from service.clustering.labellers import NOISE
from service.clustering.min_size import with_min_size
from service.clustering.result import Clustering
from service.clustering.sampling import drawn, fit_sample, sampled_cost
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.phrases import counted
from service.scores.external import f_measure
from service.tables.features.empty_rows import skip_empty_rows
from service.tables.table import Table
from service.tasks.choice import Contest
from service.tasks.space import FeatureSpace, densely, metric_for_learning

# A number given for one of these is in the user's own units, so the columns are left unscaled.
_LENGTH_OPTIONS = ("eps", "bandwidth", "threshold", "sigma", "min_radius")
# Algorithms square distances, which must stay within the range of floats.
_SQUARABLE = 1e140
# More clusters than this leave too few of a sample's rows in each to judge them by.
_MOST_JUDGED = SAMPLE_ROWS // 8
# The automatic choice fits its winner on this many distinct rows at most.
_MOST_FITTED = 30_000
# A fit has collapsed when its smallest cluster is under this share of what its trial showed.
_COLLAPSED = 0.1
# The widths that sigma=tuned tries, as shares of the range of distances.
_TUNED_SHARES = np.linspace(0.02, 0.5, 15)


@dataclass(frozen=True)
class Fitted:
    space: FeatureSpace
    clustering: Clustering
    """Over `space.points`."""
    sample: int | None = None
    candidates: list[Candidate] | None = None
    by_k: list[CountScore] | None = None
    aligned: Ints | None = None
    """`numbers`, under `align_to`."""

    @property
    def numbers(self) -> Ints:
        """What the result calls each of the clustering's labels and, last, the noise."""
        if self.aligned is not None:
            return self.aligned
        return np.append(np.arange(self.clustering.labels.max() + 1), NOISE)

    @property
    def names(self) -> list[int]:
        return [*self.numbers[:-1].tolist()]

    @property
    def labels(self) -> Ints:
        """A label per row of the table."""
        return self.space.by_row(self.numbers[self.clustering.labels])


def plan_fit(
    table: Table, options: ClusterOptions, context: Context
) -> tuple[Cost, Callable[[Context], Fitted]]:
    given = options.algorithm
    table, empty = skip_empty_rows(table, context)
    # Warnings about the usual preparation are passed on only if no other is chosen.
    preparing = context.quiet()
    space = clustering_space(
        table, options, metric_for_learning(options, table), [given], preparing
    )
    space = replace(space, left_out=empty)
    _check_wishes(space, given.k if isinstance(given, Counted) else None, options)
    if (
        isinstance(given, AutoAlgorithm)
        and options.sample is None
        and not table.is_mixed
        and wide.is_wide(space.points, table.is_vectors)
    ):
        context.warnings.extend(preparing.warnings)
        return _plan_wide(space, options, given, context)
    return _plan_usual(space, options, preparing, context)


def _plan_wide(
    space: FeatureSpace, options: ClusterOptions, given: AutoAlgorithm, context: Context
) -> tuple[Cost, Callable[[Context], Fitted]]:
    leiden = Leiden(search=given.search, k=given.k)

    def fit(context: Context) -> Fitted:
        bounds, rest = (options.k_min or 2, options.k_max or len(space.points)), context.unmetered()
        if (found := wide.fit(space.points, given, *bounds, context.stage(0, 0.8))) is None:
            _, fit_usual = _plan_usual(space, options, context.quiet(), context)
            return fit_usual(context.stage(0.8, 1))
        clustering, tried = found
        clustering = _with_least_size(space, clustering, options, rest)
        searched = registry.searched(space.points, leiden)
        candidates, by_k = wide.described(searched, clustering.labels, tried, rest)
        return Fitted(space, clustering, None, candidates, by_k)

    return fit_cost(leiden, space) + Cost(0.1), fit


def _plan_usual(
    space: FeatureSpace, options: ClusterOptions, preparing: Context, context: Context
) -> tuple[Cost, Callable[[Context], Fitted]]:
    given, rows, sample = options.algorithm, len(space.points), options.sample
    k = given.k if isinstance(given, Counted) else None
    if (least := k or options.k_min or 0) > _MOST_JUDGED:
        k = least
        given = (
            KMeans(k=k) if isinstance(given, AutoAlgorithm) else given.model_copy(update={"k": k})
        )
    elif isinstance(given, AutoAlgorithm) and sample is None and rows > _MOST_FITTED:
        sample = _MOST_FITTED

    def finish(
        space: FeatureSpace, algorithm: AlgorithmOptions, sample: int | None, context: Context
    ) -> Clustering:
        clustering = fit_settled(space, algorithm, context, sample)
        return _with_least_size(space, clustering, options, context)

    if not isinstance(given, AutoAlgorithm) and not _lacks_k(given):
        context.warnings.extend(preparing.warnings)
        return fit_cost(given, space, sample), lambda context: Fitted(
            space, finish(space, given, sample, context), sample
        )

    contest = Contest.of(space, options, _untuned(given), min(rows, sample or rows), context)

    def choose_and_fit(context: Context) -> Fitted:
        share = 0.9 if rows <= SAMPLE_ROWS else 0.3
        choice = contest.choose(context.stage(0, share))
        chosen = space.changed(choice.change, context) if choice.change else space
        if not choice.change:
            context.warnings.extend(preparing.warnings)
        algorithm = choice.algorithm
        if not isinstance(given, AutoAlgorithm):
            algorithm = given.model_copy(update={"k": choice.k})
        elif isinstance(algorithm, OnGraph):
            algorithm = algorithm.model_copy(update={"search": given.search})
        # Fitted afresh from its options alone, so that sending `used` back gives the same labels.
        fitted_on = sample
        clustering = finish(chosen, algorithm, sample, context.stage(share, 1))
        may_resample = options.sample is None and len(chosen.points) > SAMPLE_ROWS
        if may_resample and _has_collapsed(clustering, chosen, choice.candidates[0]):
            fitted_on = SAMPLE_ROWS
            clustering = finish(chosen, algorithm, fitted_on, context.unmetered())
        return Fitted(chosen, clustering, fitted_on, choice.candidates, choice.by_k)

    tried = contest.algorithms if isinstance(given, AutoAlgorithm) else [given]
    dearest = max((fit_cost(each, space, sample) for each in tried), key=lambda fit: fit.seconds)
    return contest.cost + dearest, choose_and_fit


def _with_least_size(
    space: FeatureSpace, clustering: Clustering, options: ClusterOptions, context: Context
) -> Clustering:
    if space.table.population:  # A sample only estimates sizes; see `partitioned.sizes`.
        return clustering.by_falling_size(space.represented.weights)
    return with_min_size(space.points, clustering, options.min_size or 0, context.unmetered())


def _has_collapsed(clustering: Clustering, space: FeatureSpace, trial: Candidate) -> bool:
    """More rows can bring small islands, which a graph method splits off in place of the groups."""
    sizes = np.bincount(clustering.labels, space.points.weights)
    return bool(sizes.min() / sizes.mean() < _COLLAPSED * (trial.balance or 0))


def _check_wishes(space: FeatureSpace, k: int | None, options: ClusterOptions) -> None:
    registry.check_k(k, space.points)
    least, rows = k or options.k_min or 1, round(space.row_count)
    if least > len(space.points):
        raise UnusableError(
            f"k_min={least} is too many clusters for {counted(len(space.points), 'distinct row')}."
        )
    if least > (options.sample or least):
        raise UnusableError(f"sample={options.sample} is too few rows for {least:,} clusters.")
    if (options.min_size or 0) > rows:
        raise UnusableError(f"min_size={options.min_size} is more than the {counted(rows, 'row')}.")


def _lacks_k(options: AlgorithmOptions) -> bool:
    return isinstance(options, Counted) and options.k is None and not options.finds_own_k


def _is_tuned(options: AlgorithmOptions | AutoAlgorithm) -> bool:
    return isinstance(options, Spectral) and options.sigma == "tuned"


def _untuned(options: AlgorithmOptions | AutoAlgorithm) -> AlgorithmOptions | AutoAlgorithm:
    """k is chosen at the default width, so that the target has no say in it."""
    return options.model_copy(update={"sigma": None}) if _is_tuned(options) else options


def fit_cost(
    options: AlgorithmOptions, space: FeatureSpace, sample: int | None = None, rows: int = 0
) -> Cost:
    """For the space's distinct rows, or for so many `rows` like them."""
    cost = sampled_cost(options, space.metric, rows or len(space.points), sample)
    return replace(cost, seconds=cost.seconds * (len(_TUNED_SHARES) if _is_tuned(options) else 1))


def fit_settled(
    space: FeatureSpace, options: AlgorithmOptions, context: Context, sample: int | None = None
) -> Clustering:
    """The algorithm is named, and has its k."""
    if not _is_tuned(options):
        return fit_sample(space.points, options, sample, context)
    target = space.table.target
    assert target is not None, "the schema asks for a target"
    widths = (
        _TUNED_SHARES * distance_range(drawn(space.points, sample, context)[0], context.unmetered())
    ).tolist()
    fits = [
        fit_sample(
            space.points,
            options.model_copy(update={"sigma": width}),
            sample,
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


def clustering_space(
    table: Table,
    options: EncodeOptions,
    metric: MetricOptions,
    algorithms: Iterable[AlgorithmOptions | AutoAlgorithm],
    context: Context,
) -> FeatureSpace:
    """One space for all these algorithms."""
    lengths = (vars(one).get(name) for one in algorithms for name in _LENGTH_OPTIONS)
    own_units = any(isinstance(length, float) and length > 0 for length in lengths)
    space = FeatureSpace.fit(
        table, densely(table, options), metric, context, standardize=not own_units
    )
    laws = space.metric.laws
    # Every float32 is squarable.
    if (laws.scale_dependent or not laws.coordinates) and space.rows.storage.kind != "float32":
        size = space.rows.magnitudes()[0 if laws.coordinates else 1 :].max()
        if size > _SQUARABLE or 0 < size < 1 / _SQUARABLE:
            raise UnusableError(
                f"Values of about {size:.0e} are too extreme to cluster as they stand. "
                "Use scale=auto, or other units."
            )
    return space
