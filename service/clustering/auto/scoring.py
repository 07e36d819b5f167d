"""The rule that ranks trials. docs/choosing.md explains each term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from statistics import fmean, geometric_mean

import numpy as np

from schemas.algorithms import GMM, Genie, KMeans
from service.clustering.auto.evidence import Evidence, evidence_for, is_separate, mean_silhouette
from service.clustering.auto.likelihood import likelihood
from service.clustering.auto.trials import Trial, View
from service.core.arrays import Floats
from service.core.context import Context

WEIGHTS = {
    "cut": 1.0,
    "modularity": 1.6,
    "balance": 0.58,
    "likelihood": 5.8,
    "gap": 2.9,
    "fine_gap": 0.83,
    "few_clusters": 2.0,
    # Algorithms that work on the graph can bend a border to miss its edges. A model can't.
    "model": 0.43,
    # A spanning tree follows shapes in few columns, and mostly noise in many.
    "tree": 0.54,
    "separate": 3.0,
    "silhouette": 1.0,
}
# Cuts and eigenvalues below these are as good as 0. Thin curves have far lower eigenvalues.
_CUT_FLOOR, _GAP_FLOOR, _FINE_GAP_FLOOR = 0.001, 0.03, 0.001
# A table is not wide at all up to the first number of columns, and fully so from the second.
_NARROW, _WIDE = 2, 16
# With fewer rows than this, a row's neighbours are most of the table and show no shape.
_TINY_ROWS = 30


@dataclass(frozen=True, eq=False)
class Scored:
    trial: Trial
    evidence: Evidence
    """On the first view's graph."""
    gap: float | None
    """How many times the graphs' next eigenvalue is their k-th, when k is being chosen."""
    terms: dict[str, float]
    """Before they are weighted."""
    too_small: bool = False
    """Whether a cluster has too few rows, which ranks the trial below all others."""

    @cached_property
    def parts(self) -> dict[str, float]:
        return {name: WEIGHTS[name] * term for name, term in self.terms.items()}

    @cached_property
    def score(self) -> float:
        """Rounded, so that rounding errors never settle a tie."""
        return round(sum(self.parts.values()), 6)


def score_trials(
    trials: Sequence[Trial],
    views: Sequence[View],
    eigenvalues: Sequence[Floats],
    context: Context,
    *,
    graphs_only: bool = False,
) -> list[Scored]:
    """Best first; among equals, the earlier. Each view has `eigenvalues` if k is being chosen."""
    first = views[0].points
    wide = min(log(max(first.metric.dimensions / _NARROW, 1)) / log(_WIDE / _NARROW), 1)
    fits = np.zeros(len(trials))
    if wide and not graphs_only and first.metric.laws.encoding == "numeric" and len(first) > 1:
        fits = np.array([likelihood(first, trial.labels, context) for trial in trials])
    scored = []
    for trial, shortfall in zip(trials, (fits.max() - fits).tolist(), strict=True):
        context.checkpoint()
        found = [evidence_for(v.points, trial.labels[v.counterparts], context) for v in views]
        terms = {
            "cut": -fmean(log(own.cut + _CUT_FLOOR) for own in found),
            "modularity": fmean(own.modularity for own in found),
            "balance": log(found[0].balance),
            "likelihood": -wide * min(shortfall, 1),
            "tree": (0.5 - wide) * isinstance(trial.options, Genie),
            "model": float(isinstance(trial.options, GMM | KMeans)),
        }
        gap = None
        if eigenvalues:
            gap = geometric_mean(gap_at(values, trial.k) for values in eigenvalues)
            fine = fmean(log(gap_at(values, trial.k, _FINE_GAP_FLOOR)) for values in eigenvalues)
            terms |= {"gap": log(gap), "fine_gap": fine, "few_clusters": -1 / trial.k}
        terms["separate"] = float(is_separate(first, trial.labels, found[0].cut, context))
        if first.weights.sum() < _TINY_ROWS:
            terms = {"silhouette": mean_silhouette(first, trial.labels, context)}
        scored.append(Scored(trial, found[0], gap, terms))
    return sorted(scored, key=lambda own: -own.score)


def gap_at(eigenvalues: Floats, k: int, floor: float = _GAP_FLOOR) -> float:
    values = eigenvalues + floor
    return float(values[k] / values[k - 1]) if k < len(values) else 1.0
