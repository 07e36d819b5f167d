"""How many clusters there are."""

from collections.abc import Sequence

import numpy as np

from schemas.algorithms import NJW, Agglomerative, AlgorithmOptions, Genie
from service.clustering import registry
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.sample import SAMPLE_ROWS, sample_of
from service.clustering.auto.trials import Trial, run_trials
from service.clustering.spectral.njw import spectrum_of
from service.context import Context
from service.cost import Cost
from service.metrics.base import Metric
from service.pairwise.points import Points

_MOST_CLUSTERS = 50
_ROWS_PER_CLUSTER = 8
_FROM_HIERARCHIES = 2
_SCOUTS = Agglomerative(), Genie()


def choose_k(points: Points, context: Context) -> int:
    """The k that `algorithm=auto` would choose."""
    algorithms = contenders(points.metric, len(points), None, context.limits)
    return rank(sample_of(points, context)[0], algorithms, None, context)[0].k


def ranking_cost(
    metric: Metric, rows: int, algorithms: Sequence[AlgorithmOptions], k: int | None
) -> Cost:
    """Of `rank` on the sample of a table with this many distinct rows."""
    fits = [*algorithms] if k else [NJW(), *_SCOUTS, *list(algorithms) * (_FROM_HIERARCHIES + 1)]
    settled = (options.model_copy(update={"k": k}) for options in fits)
    return sum((registry.cost(each, metric, min(rows, SAMPLE_ROWS)) for each in settled), Cost())


def rank(
    points: Points, algorithms: Sequence[AlgorithmOptions], k: int | None, context: Context
) -> list[Trial]:
    """The algorithms at `k`, or at the few likeliest values of it, best first."""
    rows = len(points)
    if k is not None or rows < 3:
        return run_trials(points, algorithms, [k or rows], None, context)
    most = min(_MOST_CLUSTERS, max(rows // _ROWS_PER_CLUSTER, min(rows // 2, 6), 2))
    values = spectrum_of(points, NJW(), most + 1, context.stage(0, 0.3)).values
    # A hierarchy is cut at every k for next to nothing; the eigenvalues catch what both miss.
    scouted = run_trials(points, _SCOUTS, range(2, most + 1), values, context.stage(0.3, 0.5))
    likely = list(dict.fromkeys(trial.k for trial in scouted))[:_FROM_HIERARCHIES]
    steps = (values[2:] + 1e-4) / (values[1:-1] + 1e-4)
    counts = sorted({*likely, int(np.round(steps, 6).argmax()) + 2})
    return run_trials(points, algorithms, counts, values, context.stage(0.5, 1))
