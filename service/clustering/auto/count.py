"""How many clusters there are."""

from collections.abc import Sequence

import numpy as np

from schemas.algorithms import NJW, Agglomerative, AlgorithmOptions, Genie
from service.clustering import registry
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.sample import SAMPLE_ROWS, sample_of
from service.clustering.auto.trials import Trial, eigenvalues, run_trials
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.metrics.base import Metric

_ZERO_EIGENVALUE = 1e-4
_FROM_HIERARCHIES = 2
_HIERARCHIES = Agglomerative(), Genie()


def choose_k(points: Points, context: Context) -> int:
    """The k that `algorithm=auto` would choose."""
    algorithms = contenders(points.metric, len(points), None, context.limits)
    return rank(sample_of(points, context)[0], algorithms, None, context)[0].k


def ranking_cost(
    metric: Metric, rows: int, algorithms: Sequence[AlgorithmOptions], k: int | None
) -> Cost:
    """Of `rank` on the sample of a table with this many distinct rows."""
    fits = (
        [*algorithms] if k else [NJW(), *_HIERARCHIES, *list(algorithms) * (_FROM_HIERARCHIES + 1)]
    )
    return sum((registry.cost(each, metric, min(rows, SAMPLE_ROWS)) for each in fits), Cost())


def rank(
    points: Points, algorithms: Sequence[AlgorithmOptions], k: int | None, context: Context
) -> list[Trial]:
    """The algorithms at `k`, or at the few likeliest values of it, best first."""
    if k is not None or len(points) < 3:
        return run_trials(points, algorithms, [k or len(points)], context, choosing_k=False)
    values = eigenvalues(points, context.stage(0, 0.3)) + _ZERO_EIGENVALUE
    # A hierarchy is cut at every k for next to nothing; the eigenvalues catch what both miss.
    every = range(2, len(values))
    cuts = run_trials(points, _HIERARCHIES, every, context.stage(0.3, 0.5), choosing_k=True)
    likely = list(dict.fromkeys(trial.k for trial in cuts))[:_FROM_HIERARCHIES]
    steepest = every[np.round(values[2:] / values[1:-1], 6).argmax()]
    counts = sorted({*likely, steepest})
    return run_trials(points, algorithms, counts, context.stage(0.5, 1), choosing_k=True)
