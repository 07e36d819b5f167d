"""Which pictures a clustering has. They are drawn in `service/output/plots`."""

import re

from schemas.metrics import DTW
from schemas.operations.cluster import ClusterPlot
from schemas.profiles import Profile
from service.tasks.fit import Fitted
from service.tasks.space import FeatureSpace

# Numbered columns may be the steps of a series from this many on.
_FEWEST_STEPS = 8


def plots_of(fitted: Fitted, profile: Profile | None) -> list[ClusterPlot]:
    space, target = fitted.space, fitted.space.table.target
    has: dict[ClusterPlot, bool] = {
        "scatter": True,
        "series": has_steps(space),
        "dendrogram": fitted.clustering.merges is not None and len(space.points) > 1,
        "silhouette": len(fitted.names) > 1,
        "heatmap": True,
        "confusion": target is not None and bool((target.codes >= 0).any()),
        "profile": profile is not None and bool(profile.columns),
    }
    return [plot for plot in has if has[plot]]


def has_steps(space: FeatureSpace) -> bool:
    """Under DTW, or with many numeric features whose names differ only in a number."""
    features = space.table.features
    if any(column.type != "numeric" for column in features) or not space.metric.laws.coordinates:
        return False
    if isinstance(space.metric.options, DTW):
        return len(features) > 1
    stems = {re.sub(r"[0-9]+", "", column.name) for column in features}
    return len(features) >= _FEWEST_STEPS and len(stems) == 1
