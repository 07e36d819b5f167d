"""Whether a clustering found groups, or only carved up an even cloud."""

import numpy as np

from service.arrays import Ints
from service.clustering.auto.evidence import leaving_share
from service.clustering.auto.sample import sample_of
from service.context import Context
from service.pairwise.points import Points
from service.scores.internal import silhouettes


def is_clear(points: Points, labels: Ints, context: Context) -> bool:
    sample, chosen = sample_of(points, context)
    widths = silhouettes(sample, labels[chosen], context)
    widths = widths[~np.isnan(widths)]
    return len(widths) > 0 and bool(
        widths.mean() > 0.45 or leaving_share(sample, labels[chosen], context) < 0.002
    )
