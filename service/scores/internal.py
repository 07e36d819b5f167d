"""Scores that need no classes. `labels` has a cluster per row of `points`; noise is left out."""

from math import isfinite, sqrt

import numpy as np

from schemas.scores import ScoreName, Scores
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points
from service.scores.groups import Groups, thin
from service.scores.scatter import Scatter
from service.scores.silhouette import widths

BRIEF_SECONDS = 0.1
"""The planned time on one core past which a score is estimated from a sample."""

_FEWEST_SCORED, _FEWEST_PER_CLUSTER = 256, 32


def silhouettes(points: Points, labels: Ints, context: Context) -> Floats:
    """Exact, for each row. NaN for noise, and for every row when there is only one cluster."""
    groups, values = Groups.of(labels, points.weights), np.full(len(points), np.nan)
    if len(groups) > 1:
        values[groups.members] = widths(points, groups.members, groups.owners, groups, context)
    return values


def internal_scores(
    points: Points, labels: Ints, context: Context, seconds: float = BRIEF_SECONDS
) -> Scores:
    groups = Groups.of(labels, points.weights)
    clustered, total = float(groups.weights.sum()), float(points.weights.sum())
    scores: Scores = dict.fromkeys(("silhouette", "davies_bouldin", "calinski_harabasz"))
    scores["noise_share"] = (total - clustered) / total
    if not 1 < len(groups) < clustered:
        context.warn(
            "undefined_score",
            "`silhouette`, `davies_bouldin` and `calinski_harabasz` are null: they need "
            + ("two clusters or more." if len(groups) < 2 else "a cluster of two rows or more."),
        )
        return scores
    scores["silhouette"] = _mean_silhouette(points, groups, seconds, context)
    metric = points.metric
    if metric.laws.encoding in ("numeric", "flags"):
        return scores | _euclidean_scores(Scatter.of(points.rows, groups), seconds, context)
    return scores


def _mean_silhouette(points: Points, groups: Groups, seconds: float, context: Context) -> float:
    """An estimate measures its rows against members of every cluster, however small."""
    pairs = seconds / points.metric.pair_seconds
    weights, others = groups.weights, groups
    if len(weights) > max(sqrt(pairs), _FEWEST_SCORED):
        rng = context.rng(len(groups))
        others = groups.thinned(max(int(sqrt(pairs) / len(groups)), _FEWEST_PER_CLUSTER), rng)
        count = max(int(min(pairs / len(others.members), sqrt(pairs))), _FEWEST_SCORED)
        weights = thin(weights, count, rng)
        context.warn(
            "sampled",
            f"`silhouette` is estimated from a sample of {np.count_nonzero(weights):,} rows, "
            f"measured against {len(others.members):,}.",
        )
    scored = np.flatnonzero(weights)
    values = widths(points, groups.members[scored], groups.owners[scored], others, context)
    return float(np.average(values, weights=weights[scored]))


def _euclidean_scores(scatter: Scatter, seconds: float, context: Context) -> Scores:
    clusters = np.arange(len(scatter.sizes))
    if len(clusters) > (most := max(int(seconds / 1e-9 / scatter.means.size), _FEWEST_SCORED)):
        clusters = context.rng().choice(clusters, most, replace=False)
        context.warn("sampled", f"`davies_bouldin` is estimated from {most:,} of the clusters.")

    def finite(name: ScoreName, value: float, cause: str) -> Scores:
        if not isfinite(value):
            context.warn("undefined_score", f"`{name}` is null: it is infinite, as {cause}.")
        return {name: value if isfinite(value) else None}

    overlap, ratio = scatter.davies_bouldin(clusters, context), scatter.calinski_harabasz()
    return finite("davies_bouldin", overlap, "two clusters have the same mean") | finite(
        "calinski_harabasz", ratio, "the rows of each cluster are identical"
    )
