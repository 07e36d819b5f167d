"""One algorithm at one k, fitted and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

from schemas.algorithms import GMM, NJW, AlgorithmOptions, KMeans
from service.arrays import Floats, Ints
from service.clustering import registry
from service.clustering.auto.evidence import Evidence, evidence_for
from service.clustering.spectral.njw import spectrum_of
from service.context import Context
from service.pairwise.points import Points

_MOST_CLUSTERS = 50
_ROWS_PER_CLUSTER = 8
# Algorithms that work on the graph can bend a border to miss its edges. A fitted model can't, so
# it may cut about 1.7 times as much and still win.
_MODEL_CREDIT = 0.55
_GAP_WEIGHT, _GAP_FLOOR = 6, 0.03
# Fewer clusters have less border to cut, whatever the data.
_FEW_CLUSTERS_PENALTY = 3
# Every combination of categories tends to be a piece of the graph, which opens gaps at a high k.
_WITH_CATEGORIES = 0.5


@dataclass(frozen=True, eq=False)
class Trial:
    options: AlgorithmOptions
    k: int
    points: Points
    labels: Ints
    evidence: Evidence
    gap: float | None
    """How many times the graph's next eigenvalue is its k-th, when k is being chosen."""

    @property
    def terms(self) -> dict[str, float]:
        count = _GAP_WEIGHT * log(self.gap) - _FEW_CLUSTERS_PENALTY / self.k if self.gap else 0
        if set(self.points.metric.layout.kinds) != {"numeric"}:
            count *= _WITH_CATEGORIES
        model = _MODEL_CREDIT * isinstance(self.options, GMM | KMeans)
        return self.evidence.terms | {"model": model, "count": count}

    @cached_property
    def score(self) -> float:
        """Rounded, so that rounding errors never settle a tie."""
        return round(sum(self.terms.values()), 6)


def run_trials(
    points: Points,
    algorithms: Sequence[AlgorithmOptions],
    counts: Sequence[int],
    context: Context,
    *,
    choosing_k: bool,
) -> list[Trial]:
    """Best first; among equals, the earlier algorithm."""
    pairs = [(options, k) for options in algorithms for k in counts]
    trials = []
    for done, (options, k) in enumerate(pairs):
        step = context.stage(done / len(pairs), (done + 1) / len(pairs)).quiet()
        settled = options.model_copy(update={"k": k})
        labels = registry.fit(points, settled, step).labels
        gap = gap_at(points, k, step) if choosing_k else None
        trials.append(Trial(settled, k, points, labels, evidence_for(points, labels, step), gap))
    return sorted(trials, key=lambda trial: -trial.score)


def eigenvalues(points: Points, context: Context) -> Floats:
    """Of the neighbour graph: one more of them than the largest k worth trying."""
    rows = len(points)
    most = min(_MOST_CLUSTERS, max(rows // _ROWS_PER_CLUSTER, min(rows // 2, 6), 2))
    return spectrum_of(points, NJW(), min(most + 1, rows), context).values


def gap_at(points: Points, k: int, context: Context) -> float:
    values = eigenvalues(points, context) + _GAP_FLOOR
    return float(values[k] / values[k - 1]) if k < len(values) else 1.0
