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

# In score: these are what cutting 1.3 and 2 times as many edges would cost.
_ABOUT_AS_GOOD, _CLEARLY_BETTER = 0.25, 0.7


class MetricTrials(NamedTuple):
    points: Points
    positions: Ints
    """Each row of the table's place among `points`."""
    trials: list[Trial]
    """On the sample of `points`, best first."""


def choose_metric(by_metric: list[MetricTrials], context: Context) -> tuple[int, list[Trial]]:
    """Which of one or two metrics wins, and the loser's best trial on the winner's graph."""
    if len(by_metric) == 1:
        return 0, []
    first, second = by_metric
    first_crossed = _scored_on(first, second, context)
    second_crossed = _scored_on(second, first, context)
    if (
        second_crossed.score > first.trials[0].score - _ABOUT_AS_GOOD
        and second.trials[0].score > first_crossed.score + _CLEARLY_BETTER
    ):
        return 1, [first_crossed]
    return 0, [second_crossed]


def _scored_on(own: MetricTrials, other: MetricTrials, context: Context) -> Trial:
    """One metric's best trial, with its evidence from the other metric's graph."""
    best, (sample, chosen) = own.trials[0], sample_of(other.points, context)
    # Several of its rows can be one row to the other metric; the last in canonical order stands in.
    counterparts = np.zeros(len(other.points), np.int64)
    np.maximum.at(counterparts, other.positions, own.positions)
    label = Anchors(best.labels, best.points.rows).bind(own.points.metric)
    labels = label(own.points.rows.take(counterparts[chosen]), context)
    gap = best.gap and gap_at(sample, best.k, context)
    return replace(best, evidence=evidence_for(sample, labels, context), gap=gap)
