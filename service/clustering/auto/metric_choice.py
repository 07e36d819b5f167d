"""Which of two metrics fits a table better.

Each metric's clusters look good on its own graph: Gower's falls apart along any yes/no column. So
each winner is scored on the other metric's graph as well. The second metric must be about as good
on the first one's graph, and clearly better on its own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from service.clustering.auto.evidence import evidence_for
from service.clustering.auto.sample import sample_of
from service.clustering.auto.trials import Trial, gap_at
from service.clustering.labellers import Anchors
from service.core.arrays import Ints
from service.core.context import Context
from service.geometry.points import Points

# In score: these are what cutting 1.3 and 2 times as many ties would cost.
_ABOUT_AS_GOOD, _CLEARLY_BETTER = 0.25, 0.7


class Rival(NamedTuple):
    points: Points
    positions: Ints
    """Each row of the table's place among `points`."""
    trials: list[Trial]
    """On the sample of `points`, best first."""


def best_rival(rivals: list[Rival], context: Context) -> tuple[int, list[Trial]]:
    """The place of the better of one or two, and the loser's best trial on the winner's graph."""
    if len(rivals) == 1:
        return 0, []
    first, second = rivals
    first_away, second_away = _away(first, second, context), _away(second, first, context)
    if (
        second_away.score > first.trials[0].score - _ABOUT_AS_GOOD
        and second.trials[0].score > first_away.score + _CLEARLY_BETTER
    ):
        return 1, [first_away]
    return 0, [second_away]


def _away(rival: Rival, other: Rival, context: Context) -> Trial:
    """The rival's best trial, with its evidence from the other's graph."""
    best, (sample, chosen) = rival.trials[0], sample_of(other.points, context)
    # Several of its rows can be one row to the other metric; the last in canonical order stands in.
    counterparts = np.zeros(len(other.points), np.int64)
    np.maximum.at(counterparts, other.positions, rival.positions)
    label = Anchors(best.labels, best.points.rows).bind(rival.points.metric)
    labels = label(rival.points.rows[counterparts[chosen]], context)
    gap = best.gap and gap_at(sample, best.k, context)
    return replace(best, evidence=evidence_for(sample, labels, context), gap=gap)
