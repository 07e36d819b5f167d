"""Joins each cluster that is too small to its nearest."""

from dataclasses import replace

import numpy as np

from service.clustering.labellers import NOISE
from service.clustering.result import Clustering
from service.core.context import Context
from service.core.phrases import counted
from service.geometry.matrix import cross_matrix
from service.geometry.points import Points
from service.scores.groups import Groups

# Clusters are compared on about this many of their members in all.
_MEMBERS = 4000


def with_min_size(
    points: Points, clustering: Clustering, min_size: int, context: Context
) -> Clustering:
    """Smallest first, each joins the cluster to which most of its rows are nearest."""
    if not min_size:
        return clustering
    groups = Groups.of(clustering.labels, points.weights)
    sizes, count = groups.sizes.copy(), len(groups)
    if count < 2 or sizes.min() >= min_size:
        return clustering
    groups = groups.thinned(max(_MEMBERS // count, 1), context.rng())
    members, first_owners = points.rows.take(groups.members), groups.owners
    joined, left = np.arange(count), count
    while left > 1 and sizes[smallest := int(sizes.argmin())] < min_size:
        context.checkpoint()
        owners = joined[first_owners]
        inside = owners == smallest
        distances = cross_matrix(points.metric, members.take(inside), members, context.unmetered())
        nearest = owners[~inside][distances[:, ~inside].argmin(axis=1)]
        host = np.bincount(nearest, groups.weights[inside]).argmax()
        joined[joined == smallest], left = host, left - 1
        sizes[host], sizes[smallest] = sizes[host] + sizes[smallest], np.inf
    context.warn(
        "option_adjusted",
        f"{counted(count - left, 'cluster')} of under {min_size:,} rows joined the nearest, "
        f"which leaves {left:,}.",
    )
    # The spare last place maps NOISE to itself.
    numbers = np.append(joined, NOISE)
    merged = replace(
        clustering,
        labels=numbers[clustering.labels],
        labeller=clustering.labeller.renumbered(numbers),
        objective=None,
    )
    return merged.by_falling_size(points.weights)
