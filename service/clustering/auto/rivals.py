"""Which of two metrics fits a table better.

Each metric's clusters look good on its own graph: Gower's falls apart along any yes/no column. So
each winner is scored on the other metric's graph as well, and the worse of its two scores counts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from service.arrays import Ints
from service.clustering.auto.evidence import evidence_for
from service.clustering.auto.sample import sample_of
from service.clustering.auto.trials import Trial, gap_at
from service.clustering.labellers import Anchors
from service.context import Context
from service.pairwise.points import Points

# The second metric must be clearly better: by as much as cutting half as many ties.
_MARGIN = 0.7


class Rival(NamedTuple):
    points: Points
    positions: Ints
    """Each row of the table's place among `points`."""
    trials: list[Trial]
    """On the sample of `points`, best first."""


def best_rival(rivals: list[Rival], context: Context) -> tuple[int, list[Trial]]:
    """The place of the better of one or two, and the loser's best trial."""
    if len(rivals) == 1:
        return 0, []
    worst = _at_worst(rivals[0], rivals[1], context), _at_worst(rivals[1], rivals[0], context)
    best = int(worst[1].score > worst[0].score + _MARGIN)
    return best, [worst[1 - best]]


def _at_worst(rival: Rival, other: Rival, context: Context) -> Trial:
    """The rival's best trial, with the evidence from whichever graph suits it less."""
    best, (sample, chosen) = rival.trials[0], sample_of(other.points, context)
    # Several of its rows can be one row to the other metric; the last in canonical order stands in.
    counterparts = np.zeros(len(other.points), np.int64)
    np.maximum.at(counterparts, other.positions, rival.positions)
    label = Anchors(best.labels, best.points.rows).bind(rival.points.metric)
    labels = label(rival.points.rows[counterparts[chosen]], context)
    gap = best.gap and gap_at(sample, best.k, context)
    away = replace(best, evidence=evidence_for(sample, labels, context), gap=gap)
    return min(best, away, key=lambda trial: trial.score)
