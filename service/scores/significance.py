"""Whether methods differ. `scores` has a row per dataset and a column per method; higher wins.

SciPy's statistics are imported on first use, as they take a second to load.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from schemas.operations.significance import Friedman, Pair, Rank
from service.core.arrays import Flags, Floats


@dataclass(frozen=True)
class Analysis:
    friedman: Friedman
    ranking: list[Rank]
    critical_difference: float
    pairs: list[Pair]


def ranks(scores: Floats) -> Floats:
    """Within each dataset, from 1. Ties share their ranks, and a missing score comes last."""
    from scipy.stats import rankdata

    return np.asarray(rankdata(np.where(np.isnan(scores), np.inf, -scores), axis=1), np.float64)


def friedman(scores: Floats) -> Friedman:
    from scipy.stats import chi2

    # Dividing by the ranks' own sum of squares is the correction for ties.
    centered, degrees = ranks(scores) - (scores.shape[1] + 1) / 2, scores.shape[1] - 1
    if not centered.any():
        return Friedman(statistic=0.0, p_value=1.0)
    statistic = float(degrees * (centered.sum(axis=0) ** 2).sum() / (centered**2).sum())
    return Friedman(statistic=statistic, p_value=float(chi2.sf(statistic, degrees)))


def analyse(scores: Floats, names: Sequence[str], alpha: float = 0.05) -> Analysis:
    """Friedman's test, then Nemenyi's for every pair."""
    from scipy.stats import studentized_range

    (datasets, methods), overall = scores.shape, friedman(scores)
    sums = ranks(scores).sum(axis=0)
    means = np.nansum(scores / np.count_nonzero(~np.isnan(scores), axis=0), axis=0)
    order = np.lexsort((-means, sums))
    better, worse = (order[places] for places in np.triu_indices(methods, 1))
    differences = (sums[worse] - sums[better]) / datasets
    error = sqrt(methods * (methods + 1) / (12 * datasets))
    distinct, places = np.unique(differences, return_inverse=True)
    p_values = studentized_range.sf(distinct / error, methods, np.inf)[places]
    return Analysis(
        overall,
        [Rank(name=names[i], mean_rank=sums[i] / datasets, mean_score=means[i]) for i in order],
        float(studentized_range.ppf(1 - alpha, methods, np.inf)) * error,
        [
            Pair(
                better=names[first],
                worse=names[second],
                difference=difference,
                p_value=p_value,
                significant=bool(max(p_value, overall.p_value) < alpha),
            )
            for first, second, difference, p_value in zip(
                better, worse, differences, p_values, strict=True
            )
        ],
    )


def within_noise_of(best: int, folds: Floats, alpha: float) -> Flags:
    """Which methods can't be told from the best one, from a row of scores per fold.

    A paired t-test, widened because the folds share training rows (Nadeau and Bengio 2003).
    """
    from scipy.stats import t

    count, gaps = len(folds), folds[:, [best]] - folds
    errors = gaps.std(axis=0, ddof=1) * sqrt(1 / count + 1 / (count - 1))
    within: Flags = gaps.mean(axis=0) <= t.ppf(1 - alpha / 2, count - 1) * errors + 1e-12
    return within
