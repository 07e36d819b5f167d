"""Warnings about results that are valid but easy to over-read."""

from collections.abc import Sequence

import numpy as np

from schemas.base import Cell
from service.core.arrays import Ints
from service.core.context import Context
from service.core.phrases import listed
from service.explain.columns import Summary
from service.explain.wording import percent
from service.geometry.points import Points
from service.scores.groups import Groups
from service.scores.scatter import Scatter

# Of the separation between clusters.
_DOMINANT_SHARE = 0.9
# Of a column's own variance: the clusters all but copy one column, and say little of the next.
_COPIED, _UNRELATED = 0.9, 0.2
# Of the size that equal clusters would have.
_TINY_SHARE = 0.05
_NAMED_CLUSTERS = 10


def dominant_column(points: Points, labels: Ints, summaries: list[Summary]) -> list[str]:
    """The one column that decides the split almost alone, if there is one."""
    features = [own for own in summaries if own.column.role == "feature"]
    if len(features) < 2:
        return []
    runner_up, top = sorted(features, key=lambda own: own.explained)[-2:]
    if top.explained >= _COPIED and runner_up.explained <= _UNRELATED:
        return [top.column.name]
    parts = _separation(points, labels) or {own.column.name: own.explained for own in features}
    name = max(parts, key=lambda name: parts[name])
    return [name] if parts[name] > _DOMINANT_SHARE * sum(parts.values()) else []


def warn_of_dominant_columns(names: list[str], unscaled: bool, context: Context) -> None:
    if not names:
        return
    subject, it = ("Column {} decides", "it") if len(names) == 1 else ("Columns {} decide", "they")
    context.warn(
        "dominant_column",
        f"{subject.format(listed(names))} the split almost alone. If {it} shouldn't, "
        f"{'use scale=auto, ' * unscaled}give a lower weight in `weights`, or use `ignore`.",
    )


def _separation(points: Points, labels: Ints) -> dict[str, float] | None:
    """Each column's sum of squares between clusters, where a column's units count."""
    names = points.metric.layout.names
    if not points.metric.laws.scale_dependent or points.rows.width != len(names):
        return None
    parts = dict.fromkeys(names, 0.0)
    between = Scatter.of(points.rows, Groups.of(labels, points.weights)).between
    for name, squares in zip(names, between.tolist(), strict=True):
        parts[name] += squares
    return parts


def warn_of_tiny_clusters(sizes: Ints, names: Sequence[Cell], context: Context) -> None:
    tiny = np.flatnonzero((sizes < _TINY_SHARE * sizes.mean()) | (sizes == 1))
    if not len(tiny):
        return
    named = ", ".join(str(names[at]) for at in tiny[:_NAMED_CLUSTERS])
    if len(tiny) > _NAMED_CLUSTERS:
        named += f" and {len(tiny) - _NAMED_CLUSTERS:,} more"
    rows = int(sizes[tiny].sum())
    subject = f"Cluster {named} holds" if len(tiny) == 1 else f"Clusters {named} hold"
    context.warn(
        "tiny_cluster",
        f"{subject} only {rows:,} row{'' if rows == 1 else 's'} ({percent(rows / sizes.sum())}), "
        "which may be outliers rather than a group.",
    )
