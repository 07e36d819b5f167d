"""The rows that best stand for each cluster."""

from math import sqrt

import numpy as np

from service.core.arrays import Flags, Ints
from service.core.context import Context
from service.geometry.matrix import distance_sums
from service.geometry.points import Points
from service.scores.groups import Groups

_SECONDS = 0.03
_FEWEST_MEMBERS = 16
_CHOSEN = 3


def central_points(
    points: Points, labels: Ints, complete: Flags, count: int, context: Context
) -> list[Ints]:
    """For the first `count` clusters, a few points by their distance to the other members.

    Imputed gaps make a row look central, so `complete` rows go first. Large clusters are sampled.
    """
    most = max(int(sqrt(_SECONDS / count / points.metric.pair_seconds)), _FEWEST_MEMBERS)
    groups = Groups.of(np.where(labels < count, labels, -1), points.weights)
    groups, chosen = groups.thinned(most, context.rng()), []
    for cluster in range(count):
        span = groups.span(cluster)
        members, weights = groups.members[span], groups.weights[span]
        sums = distance_sums(
            points.metric, points.rows, members, members, weights, context.unmetered()
        )
        chosen.append(members[np.lexsort((sums, ~complete[members]))[:_CHOSEN]])
    return chosen
