"""One algorithm at one k, fitted and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

from schemas.algorithms import GMM, NJW, AlgorithmOptions, KMeans
from service.clustering import registry
from service.clustering.auto.evidence import Evidence, evidence_for, mean_silhouette
from service.clustering.graph.njw import spectrum_of
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points

_MOST_CLUSTERS = 50
_ROWS_PER_CLUSTER = 8
# Algorithms that work on the graph can bend a border to miss its edges. A fitted model can't, so
# it may cut about 1.7 times as much and still win.
_MODEL_CREDIT = 0.55
_GAP_WEIGHT, _GAP_FLOOR = 6, 0.03
# Fewer clusters have less border to cut, whatever the data.
_FEW_CLUSTERS_PENALTY = 3
# With fewer rows than this, a row's neighbours are most of the table and show no shape.
_TINY_ROWS = 30


@dataclass(frozen=True, eq=False)
class Trial:
    options: AlgorithmOptions
    k: int
    points: Points
    labels: Ints
    evidence: Evidence
    gap: float | None
    """How many times the graph's next eigenvalue is its k-th, when k is being chosen."""
    silhouette: float | None
    """In a tiny table, where it is the whole score."""

    @property
    def terms(self) -> dict[str, float]:
        if self.silhouette is not None:
            return {"silhouette": self.silhouette}
        model = _MODEL_CREDIT * isinstance(self.options, GMM | KMeans)
        return self.evidence.terms | {"model": model, "count": self._support_for_k}

    @property
    def _support_for_k(self) -> float:
        if self.gap is None:
            return 0
        if set(self.points.metric.layout.kinds) == {"numeric"}:
            return _GAP_WEIGHT * log(self.gap) - _FEW_CLUSTERS_PENALTY / self.k
        # Each combination of categories tends to be a piece of the graph, which favours a high k.
        return _GAP_WEIGHT / 3 * log(self.gap)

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
        evidence, silhouette = evidence_for(points, labels, step), None
        if points.weights.sum() < _TINY_ROWS:
            silhouette = mean_silhouette(points, labels, step)
        trials.append(Trial(settled, k, points, labels, evidence, gap, silhouette))
    return sorted(trials, key=lambda trial: -trial.score)


def eigenvalues(points: Points, context: Context) -> Floats:
    """Of the neighbour graph: one more of them than the largest k worth trying."""
    rows = len(points)
    most = min(_MOST_CLUSTERS, max(rows // _ROWS_PER_CLUSTER, min(rows // 2, 6), 2))
    return spectrum_of(points, NJW(), min(most + 1, rows), context).values


def gap_at(points: Points, k: int, context: Context) -> float:
    values = eigenvalues(points, context) + _GAP_FLOOR
    return float(values[k] / values[k - 1]) if k < len(values) else 1.0
