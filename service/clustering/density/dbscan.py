"""DBSCAN without lists of all the rows within `eps`, so memory stays linear whatever `eps` is."""

from functools import cache

import numpy as np

from schemas.algorithms import DBSCAN
from service.clustering import default_estimates
from service.clustering.density.crowding import (
    core_distances,
    rows_holding,
    tree_cost,
    typical_radius,
    warn_if_all_noise,
)
from service.clustering.density.resolution import resolution
from service.clustering.hierarchical.hierarchy import cut
from service.clustering.labellers import NOISE, Anchors
from service.clustering.result import Clustering
from service.core.arrays import Flags, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.geometry.search.nearest import Neighbors
from service.geometry.spanning_tree import spanning_tree
from service.metrics.base import Metric
from service.numerics.forest import linkage


def cost(options: DBSCAN, metric: Metric, rows: int) -> Cost:
    min_samples = options.min_samples or round(np.log(rows))
    return tree_cost(metric, rows, min_samples, options.search) + default_estimates.cost(
        metric, rows
    )


def fit(points: Points, options: DBSCAN, context: Context) -> Clustering:
    count, eps, searching = len(points), options.eps, context.stage(0, 0.6)
    groups = cache(lambda: default_estimates.find_groups(points, context))
    min_samples = options.min_samples or min(
        rows_holding(points, min(np.log(count), groups().smallest_size(points))),
        int(points.weights.sum()),
    )
    if eps is None:
        # The fewer the rows, the more the gaps inside a group vary.
        margin = 1 + 2 / np.sqrt(count + 0.5)
        # Even with min_samples=1, the radius has to reach a neighbour.
        reached = max(min_samples, rows_holding(points, 2))
        eps = typical_radius(points, reached, margin, searching, groups().gap())
        eps = max(eps, resolution(points, min_samples, searching.unmetered()))
    cores, lists = core_distances(points, min_samples, searching.unmetered(), options.eps or np.inf)
    core = cores <= eps
    labels = _components(points, core, lists, eps, context.stage(0.6, 1))
    labeller = Anchors(labels[core], points.rows.take(core), np.array([eps]))
    if core.any() and len(outer := np.flatnonzero(~core)):
        near = lists.distances[outer] <= eps
        joins = near & core[lists.indices[outer]]
        border = joins.any(axis=1)
        labels[outer[border]] = labels[lists.indices[outer, joins.argmax(axis=1)][border]]
        # A list that ends within `eps` may have stopped short of a core row.
        if len(unsure := outer[~border & near[:, -1]]):
            labels[unsure] = labeller.bind(points.metric)(
                points.rows.take(unsure), context.unmetered()
            )
    warn_if_all_noise(labels, "Use a larger `eps` or a smaller `min_samples`", context)
    used = options.model_copy(update={"eps": eps, "min_samples": min_samples})
    return Clustering(labels, used, labeller)


def _components(
    points: Points, core: Flags, lists: Neighbors, eps: float, context: Context
) -> Ints:
    """A number for each group of core rows that steps of at most `eps` connect."""
    # Any forest will do, not only the shortest. Listed steps count as 0, so that none is searched
    # for a shorter one; the last of each list still tells how far away the unlisted rows are.
    steps = np.where(lists.distances <= eps, 0, np.inf)
    steps[:, -1:] += lists.distances[:, -1:]
    free, floors = Neighbors(lists.indices, steps), np.where(core, 0, np.inf)
    forest = spanning_tree(points.index, free, context, floors, eps)
    count = len(points)
    return np.where(core, cut(linkage(forest, count), count, count - len(forest.left)), NOISE)
