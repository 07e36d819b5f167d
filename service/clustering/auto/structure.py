"""Whether a clustering found groups, or only carved up an even cloud.

It is set beside the best that can be done on uniform noise of the same size and dimension. A low
cut shows groups of any shape, and a high silhouette shows compact ones even where they touch.
The two formulas for noise are fitted to NJW, k-means and Genie on cubes of 2 to 20 columns.
"""

import numpy as np

from service.clustering.auto.evidence import evidence_for, mean_silhouette
from service.clustering.auto.sample import sample_of
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points


def is_clear(points: Points, labels: Ints, context: Context) -> bool:
    sample, chosen = sample_of(points, context)
    labels, rows = labels[chosen], len(sample)
    k = len(np.unique(labels[labels != NOISE]))
    if k < 2:
        return False
    # An angular distance is a squared chord, which would inflate the silhouette.
    sample = sample.euclidean() if points.metric.laws.euclidean_space else sample
    silhouette = mean_silhouette(sample, labels, context)
    if silhouette > 0.75:
        return True
    dimension = min(_dimension(sample, context), points.metric.dimensions)
    if silhouette > 0.03 + 0.85 / dimension * (1 + 1.5 / np.sqrt(rows)):
        return True
    # Noise has a cut of about 0.75 of this, and strays further below it in few dimensions.
    border = (1 - 1 / k) * (k / rows) ** (1 / dimension)
    return bool(evidence_for(sample, labels, context).cut < 0.55 * (1 - 1 / dimension) * border)


def _dimension(points: Points, context: Context) -> float:
    """From how fast the distances to neighbours grow (Levina and Bickel 2004).

    Curves count as lying in a plane: it takes empty space around them to make them curves.
    """
    distances = points.neighbors(10, context).distances
    distances = distances[distances[:, 0] > 0]
    growth = np.log(distances[:, -1:] / distances[:, :-1])
    estimate = growth.size / growth.sum() if growth.any() else np.inf
    return max(float(estimate), 2)
