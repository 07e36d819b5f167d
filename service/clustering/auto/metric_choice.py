"""Which of two metrics fits a table better.

Each metric's clusters look good on its own graph: Gower's falls apart along any yes/no column. So
each winner is scored on the other metric's graph as well. The second metric must be about as good
on the first one's graph, and clearly better on its own, and its clusters must rest on several
categories.
"""

from math import log

import numpy as np

from service.clustering.auto.evidence import evidence_for
from service.clustering.auto.scoring import gap_at
from service.clustering.auto.trials import View, most_clusters, spectrum
from service.core.arrays import Ints
from service.core.context import Context
from service.scores.external import adjusted_rand

# In score: these are what cutting 1.3 and 2 times as many edges would cost.
_ABOUT_AS_GOOD, _CLEARLY_BETTER = 0.25, 0.7
_GAP_WEIGHT = 2
FEWEST_CATEGORIES = 3
"""This many category columns must agree with the clusters, which otherwise copy one or two."""
_AGREEMENT = 0.4


def second_wins(views: tuple[View, View], labels: tuple[Ints, Ints], context: Context) -> bool:
    """`labels` are each metric's best, both for the rows of the first view."""
    counts = [int(own.max()) + 1 for own in labels]

    def lead(view: View) -> float:
        scores = [
            evidence_for(view.points, own[view.counterparts], context).score for own in labels
        ]
        if counts[0] == counts[1]:
            return scores[1] - scores[0]
        values = spectrum(view.points, 2, most_clusters(len(view.points)), context).values
        gaps = gap_at(values, counts[1]) / gap_at(values, counts[0])
        return scores[1] - scores[0] + _GAP_WEIGHT * log(gaps)

    points, found = views[1].points, labels[1][views[1].counterparts]
    codes = points.rows.whole()[:, points.metric.categorical(points.rows.width)]
    agreements = [
        adjusted_rand(np.nan_to_num(own, nan=-1).astype(np.int64), found) for own in codes.T
    ]
    if sum(own > _AGREEMENT for own in agreements) < FEWEST_CATEGORIES:
        return False
    return lead(views[0]) > -_ABOUT_AS_GOOD and lead(views[1]) > _CLEARLY_BETTER
