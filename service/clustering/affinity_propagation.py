"""Affinity propagation on the similarities −d².

A repeated row's similarities count once per repeat, so the sum that is maximised is the one
over all the rows, with one preference per exemplar.
"""

from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from schemas.algorithms import AffinityPropagation
from service.clustering import default_estimates
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.blocks import blocks
from service.geometry.points import Points
from service.metrics.base import Metric
from service.simd.jit import compiled
from service.simd.lanes import WIDTH, fill, larger, least_of, load, smaller, store, total_of, where

_PAIR_SECONDS, _TYPICAL_STEPS = 2e-9, 200
# The exemplars must stay the same until damping has shrunk the earlier messages to e^−5.
_STEADY_MEMORIES, _FEWEST_STEADY_STEPS = 5, 15
# From this many rows on, the default preference grows with them, as the gain from a split does.
_PREFERENCE_ROWS = 50
# A price this many times under the cost of a merge is low enough, however tight the groups.
_SAFE_RATIO, _SWAPS = 10, 4
# Equally good exemplars would oscillate for ever, so the earlier row is slightly preferred.
_FAVOUR = 1e-6
# Similarities lie between −1 and 0 times a weight; this one fills the spare lanes.
_NEVER = -1e100


class _Messages(NamedTuple):
    """Square, but for the spare lanes that end each row."""

    similarity: Floats
    responsibility: Floats
    availability: Floats


def cost(options: AffinityPropagation, metric: Metric, rows: int) -> Cost:
    steps = min(options.max_iter, _TYPICAL_STEPS * 0.1 / (1 - _damping(options, rows)))
    return default_estimates.cost(metric, rows) + Cost(
        rows**2 * metric.pair_seconds + steps * (3e-5 + rows**2 * _PAIR_SECONDS),
        41 * rows * (rows + WIDTH),
        "Affinity propagation holds five numbers for every pair of rows. "
        "Use algorithm=hdbscan, which also finds its own number of clusters",
    )


def _damping(options: AffinityPropagation, rows: int) -> float:
    """All of a group's rows react to each message, so larger groups need more damping."""
    return options.damping or round(min(max(1 - 80 / max(rows, 1), 0.9), 0.98), 3)


def fit(points: Points, options: AffinityPropagation, context: Context) -> Clustering:
    count, weights, distances = len(points), points.weights, points.matrix(context.stage(0, 0.1))
    unit = float(distances.max()) or 1.0
    similarity = np.full((count, count + -count % WIDTH), _NEVER)
    square = np.square(distances / unit, out=similarity[:, :count])
    square *= -weights[:, None]
    preference = options.preference
    if preference is None:
        mean = (square.sum(axis=0) * weights).sum() / weights.sum() ** 2
        rows = max(count / _PREFERENCE_ROWS, 1) * weights.mean()
        price = _fitted_price(points, -float(mean * rows), unit, context)
        preference = -price * unit * unit
    # At these ends a single exemplar is best already, or every row is one.
    own = min(max(preference / unit / unit, -2 * weights.sum()), 1)
    np.fill_diagonal(square, own - _FAVOUR * (abs(own) or 1e-12) * np.arange(count) / count)
    damping = _damping(options, count)
    exemplars, converged = _elect(similarity, damping, options.max_iter, context.stage(0.1, 1))
    exemplars = _most_central(distances, weights, _assign(distances, exemplars))
    labeller = Anchors(np.arange(len(exemplars)), points.rows.take(exemplars))
    used = options.model_copy(update={"preference": preference, "damping": damping})
    return Clustering(_assign(distances, exemplars), used, labeller, converged, medoids=exemplars)


def _fitted_price(points: Points, price: float, unit: float, context: Context) -> float:
    """The price of an exemplar (−preference, in `unit`²) at which a sample's groups are optimal.

    That is above what splitting any group saves, and below what merging any two would cost.
    """
    groups = default_estimates.find_groups(points, context)
    if groups.group_count == 1:
        return price
    weights = groups.sample.weights * points.weights.sum() / groups.sample.weights.sum()
    costs = np.square(groups.distances / unit) * weights[:, None]
    members = [np.flatnonzero(groups.labels == group) for group in range(groups.group_count)]
    # What each group's rows cost with each row as their exemplar.
    totals = np.array([costs[rows].sum(axis=0) for rows in members])
    own = totals.min(axis=1)
    merging = min(
        (totals[one] + totals[other]).min() - own[one] - own[other]
        for one, other in combinations(range(groups.group_count), 2)
    )
    splitting = max(_saving(costs[np.ix_(rows, rows)]) for rows in members)
    return float(np.sqrt(max(merging, 0) * max(splitting, merging / _SAFE_RATIO**2))) or price


def _saving(costs: Floats) -> float:
    """About how much less these rows cost with two exemplars than with one."""
    exemplar = costs.sum(axis=0).argmin()
    single = costs[:, exemplar].sum()
    for _ in range(_SWAPS):
        paired = np.minimum(costs, costs[:, [exemplar]]).sum(axis=0)
        exemplar = paired.argmin()
    return float(single - paired.min())


def _elect(
    similarity: Floats, damping: float, max_iter: int, context: Context
) -> tuple[Ints, bool]:
    """The exemplars, of which there is always one, and whether they stopped changing."""
    count, inner = len(similarity), context.unmetered()
    if count == 1:
        return np.zeros(1, np.int64), True
    messages = _Messages(similarity, np.zeros_like(similarity), np.zeros_like(similarity))
    parts, support = blocks(count, count * _PAIR_SECONDS), np.zeros(similarity.shape[1])
    needed = max(_FEWEST_STEADY_STEPS, _STEADY_MEMORIES / (1 - damping))
    elected, steady = np.zeros(count, np.bool_), 0
    for step in range(max_iter):
        context.checkpoint(step / (step + _TYPICAL_STEPS))
        support = np.add.reduce(inner.each(partial(_send, messages, support, damping), parts))
        evidence = messages.responsibility.diagonal() + messages.availability.diagonal()
        steady = steady + 1 if elected.any() and np.array_equal(evidence > 0, elected) else 0
        elected = evidence > 0
        # A group that is still choosing between near equals has no exemplar yet, however steady.
        if steady >= needed:
            choices = (messages.responsibility + messages.availability).argmax(axis=1)
            if elected[choices].all() and _each_pays(similarity, np.flatnonzero(elected)):
                break
            steady -= _FEWEST_STEADY_STEPS
    elected[evidence.argmax()] = True
    return np.flatnonzero(elected), steady >= needed


def _each_pays(similarity: Floats, exemplars: Ints) -> bool:
    """Whether removing any one exemplar, and reassigning its rows, would lower the total.

    Under a high price the messages pass through many steps in which every row elects itself.
    """
    if len(exemplars) == 1:
        return True
    offers, own = similarity[:, exemplars], np.arange(len(exemplars))
    chosen = offers.argmax(axis=1)
    chosen[exemplars] = own
    places = np.arange(len(offers)), chosen
    best = offers[places]
    offers[places] = -np.inf
    worth = np.bincount(chosen, best - offers.max(axis=1))
    return bool((worth >= _FAVOUR * -np.abs(best[exemplars])).all())


def _assign(distances: Floats, exemplars: Ints) -> Ints:
    labels: Ints = distances[:, exemplars].argmin(axis=1)
    labels[exemplars] = np.arange(len(exemplars))
    return labels


def _most_central(distances: Floats, weights: Floats, labels: Ints) -> Ints:
    """Each cluster's best exemplar, rising."""
    best = []
    for cluster in range(labels.max() + 1):
        members = np.flatnonzero(labels == cluster)
        inside = distances[np.ix_(members, members)]
        sums = np.einsum("ij,ij,j->i", inside, inside, weights[members])
        best.append(members[np.argmax(sums <= sums.min() * (1 + 1e-12))])
    return np.sort(best)


@compiled
def _send(messages: _Messages, support: Floats, damping: float, block: tuple[int, int]) -> Floats:
    """Update these rows' availabilities, then their responsibilities, in one visit to each.

    A candidate's `support` is its own responsibility plus the positive ones from other rows.
    Returns these rows' part of the next.
    """
    following, fresh, panels = np.zeros(len(support)), 1 - damping, len(support) // WIDTH
    for row in range(block[0], block[1]):
        similar, sent = messages.similarity[row], messages.responsibility[row]
        available = messages.availability[row]
        own = damping * available[row] + fresh * (support[row] - sent[row])
        for panel in range(panels):
            offered = smaller(load(support, panel) - larger(load(sent, panel), 0), 0)
            store(available, panel, damping * load(available, panel) + fresh * offered)
        available[row] = own
        # The two best offers in each lane, and then overall, negated.
        first, second = fill(np.inf), fill(np.inf)
        for panel in range(panels):
            offer = 0 - (load(available, panel) + load(similar, panel))
            first, second = smaller(first, offer), smaller(second, larger(first, offer))
        best = least_of(first)
        runner_up = least_of(where(first == best, second, first))
        if total_of(where(first == best, 1, 0)) > 1:
            runner_up = best
        for panel in range(panels):
            offer = 0 - (load(available, panel) + load(similar, panel))
            claim = load(similar, panel) + where(offer == best, runner_up, best)
            store(sent, panel, damping * load(sent, panel) + fresh * claim)
            store(following, panel, load(following, panel) + larger(load(sent, panel), 0))
        following[row] += min(sent[row], 0)
    return following
