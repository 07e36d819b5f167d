"""The centre of a group of rows, by each metric's own rule."""

from itertools import pairwise

import numpy as np

from schemas.metrics import CenterRule
from service.clustering.kmeans.assignment import move_means
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.geometry.matrix import distance_sums
from service.geometry.points import Points
from service.simd.jit import compiled

_EXACT_MEDOID_ROWS = 512
_MEDOID_SAMPLE = 64
_MEDOID_FINALISTS = 32


def centers(points: Points, labels: Ints, k: int, rule: CenterRule, context: Context) -> Floats:
    """The centres of clusters 0 to k − 1, none of them empty, as prepared rows."""
    if rule == "medoid":
        return points.rows.read(medoids(points, labels, k, context))
    rows = points.rows.whole()
    if rule in ("mean", "direction"):
        sums, sizes = np.zeros((k, rows.shape[1])), np.zeros(k)
        found = move_means(rows, points.weights, np.full(len(points), -1), labels, sums, sizes)
    else:
        ranks = points.shared("ranks", lambda: np.argsort(rows.T.copy(), axis=1))
        categorical = points.metric.categorical(rows.shape[1])
        found = _medians(rows, points.weights, ranks, categorical, labels, k)
    return unit_length(found) if points.metric.laws.center == "direction" else found


def unit_length(rows: Floats) -> Floats:
    """Directions that cancel out exactly become the row with no direction: its last column is 1."""
    rows[~rows.any(axis=1), -1] = 1
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def medoids(
    points: Points, labels: Ints, k: int, context: Context, current: Ints | None = None
) -> Ints:
    """The medoid of each of the clusters 0 to k − 1; see `medoid`."""
    order = np.argsort(labels, kind="stable")
    bounds = np.searchsorted(labels[order], np.arange(k + 1))
    return np.array(
        [
            medoid(
                points, order[start:stop], context, None if current is None else current[cluster]
            )
            for cluster, (start, stop) in enumerate(pairwise(bounds))
        ],
        dtype=np.int64,
    )


def medoid(points: Points, members: Ints, context: Context, current: int | None = None) -> int:
    """The member with the least distance to the others, in time linear in their number.

    In a large group a sample picks the finalists, and only they and `current` are judged exactly.
    """
    table, weights, finalists = (points.metric, points.rows), points.weights[members], members
    if len(members) > _EXACT_MEDOID_ROWS:
        mass = np.cumsum(weights)
        sample = np.searchsorted(
            mass, (np.arange(_MEDOID_SAMPLE) + 0.5) * mass[-1] / _MEDOID_SAMPLE
        )
        rough = distance_sums(*table, members, members[sample], np.ones(len(sample)), context)
        finalists = members[np.argpartition(rough, _MEDOID_FINALISTS)[:_MEDOID_FINALISTS]]
        finalists = np.union1d(finalists, members[members == current])
    sums = distance_sums(*table, finalists, members, weights, context)
    # Sums that differ only by rounding are a tie, which the first row in canonical order wins.
    return int(finalists[np.argmax(sums <= sums.min() * (1 + 1e-12))])


@compiled
def _medians(
    rows: Floats, weights: Floats, ranks: Ints, categorical: Flags, labels: Ints, k: int
) -> Floats:
    """Weighted medians, or modes in categorical columns, from one pass down each sorted column."""
    found = np.full((k, rows.shape[1]), np.nan)
    totals = np.zeros((k + 1, rows.shape[1]))
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            totals[labels[row], column] += weights[row] * (rows[row, column] == rows[row, column])
    for column in range(rows.shape[1]):
        seen, most, last = np.zeros(k), np.zeros(k), np.full(k, np.nan)
        for row in ranks[column]:
            value, cluster = rows[row, column], labels[row]
            if cluster < 0 or value != value:
                continue
            if categorical[column]:
                seen[cluster] = weights[row] + (seen[cluster] if value == last[cluster] else 0)
                if seen[cluster] > most[cluster]:
                    most[cluster], found[cluster, column] = seen[cluster], value
            else:
                half = totals[cluster, column] / 2
                if seen[cluster] <= half:
                    exact = seen[cluster] == half
                    found[cluster, column] = (last[cluster] + value) / 2 if exact else value
                seen[cluster] += weights[row]
            last[cluster] = value
    return found
