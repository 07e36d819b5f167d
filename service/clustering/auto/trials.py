"""One algorithm at one k, fitted and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

from schemas.algorithms import GMM, AlgorithmOptions, KMeans
from service.arrays import Floats, Ints
from service.clustering import registry
from service.clustering.auto.evidence import Evidence, evidence_for
from service.context import Context
from service.pairwise.points import Points

# Algorithms that work on the graph can bend a border to miss its edges. A fitted model can't, so
# it may cut about 1.7 times as much and still win.
_MODEL_CREDIT = 0.55
_GAP_WEIGHT, _GAP_FLOOR = 6, 0.03
# Fewer clusters have less border to cut, whatever the data.
_FEW_CLUSTERS_PENALTY = 3


@dataclass(frozen=True)
class Trial:
    options: AlgorithmOptions
    metric: str
    k: int
    labels: Ints
    evidence: Evidence
    gap: float | None
    """How many times the graph's next eigenvalue is its k-th, when k is being chosen."""

    @property
    def terms(self) -> dict[str, float]:
        count = _GAP_WEIGHT * log(self.gap) - _FEW_CLUSTERS_PENALTY / self.k if self.gap else 0
        model = _MODEL_CREDIT * isinstance(self.options, GMM | KMeans)
        return self.evidence.terms | {"model": model, "count": count}

    @property
    def score(self) -> float:
        """Rounded, so that rounding errors never settle a tie."""
        return round(sum(self.terms.values()), 6)


def run_trials(
    points: Points,
    algorithms: Sequence[AlgorithmOptions],
    counts: Sequence[int],
    eigenvalues: Floats | None,
    context: Context,
) -> list[Trial]:
    """Best first; among equals, the earlier algorithm."""
    pairs = [(options, k) for options in algorithms for k in counts]
    trials = []
    for done, (options, k) in enumerate(pairs):
        step = context.stage(done / len(pairs), (done + 1) / len(pairs)).quiet()
        settled = options.model_copy(update={"k": k})
        labels = registry.fit(points, settled, step).labels
        gap = None
        if eigenvalues is not None:
            gap = float((eigenvalues[k] + _GAP_FLOOR) / (eigenvalues[k - 1] + _GAP_FLOOR))
        evidence = evidence_for(points, labels, step)
        trials.append(Trial(settled, points.metric.options.metric, k, labels, evidence, gap))
    return sorted(trials, key=lambda trial: -trial.score)
