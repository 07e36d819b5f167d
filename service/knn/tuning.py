"""Chooses how many neighbours vote, from the voters alone."""

import numpy as np

from service.core.context import Context
from service.core.cost import Cost
from service.geometry.search.nearest import search_cost
from service.knn.vote import Classifier
from service.metrics.base import Metric

_CANDIDATES = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101)
_JUDGED_ROWS = 3000


def tuning_cost(metric: Metric, rows: int, classes: int) -> Cost:
    judged = min(rows, _JUDGED_ROWS)
    counting = Cost(2e-3 + judged * (5e-6 + 1e-7 * classes), 32 * judged * classes)
    return search_cost(metric, judged, rows, _CANDIDATES[-1]) + counting


def choose_k(classifier: Classifier, by_distance: bool, context: Context) -> int:
    """The k that is right most often when each voter is left out in turn.

    Rows count by their class's weight. Among equally good values, the Brier score decides.
    """
    voters = classifier.voters
    candidates = [k for k in _CANDIDATES if 2 * k <= voters.counts.sum()]
    if len(candidates) < 2:
        return 1
    entries = np.arange(len(voters.classes))
    if len(entries) > _JUDGED_ROWS:
        entries = np.sort(context.rng(2).choice(entries, _JUDGED_ROWS, replace=False))
    places, classes = np.searchsorted(voters.starts, entries, "right") - 1, voters.classes[entries]
    weights = voters.counts[entries] * classifier.class_weights[classes]
    losses = []
    for votes in classifier.votes_by_k(places, classes, candidates, by_distance, context):
        squares = (votes.shares**2).sum(axis=1) - 2 * votes.shares[np.arange(len(places)), classes]
        wrong = votes.winners != classes
        losses.append(np.round(np.average([wrong, squares], axis=1, weights=weights), 9).tolist())
    return candidates[losses.index(min(losses))]
