"""The k-nearest-neighbour vote, in which neither row order nor class names decide anything.

Rows tied for the k-th place share the remaining votes. A tied vote goes to the class with the
nearer neighbour, and what is still tied follows the canonical order of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.geometry.points import distinct
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import Neighbors, nearest
from service.metrics.base import Metric
from service.simd.jit import compiled

# Distances or votes this close differ only by rounding, and count as equal.
_TIE = 1 + 1e-11
_NEIGHBORS_AT_ONCE = 4_000_000


class Voters(NamedTuple):
    """The distinct labelled rows. Row i owns the classes and counts in starts[i]:starts[i+1]."""

    rows: Rows
    starts: Ints
    classes: Ints
    counts: Floats


class _Ballots(NamedTuple):
    """`Voters` without the rows, for compiled code."""

    starts: Ints
    classes: Ints
    counts: Floats
    class_weights: Floats


class Votes(NamedTuple):
    winners: Ints
    shares: Floats

    @classmethod
    def blank(cls, rows: int, classes: int) -> "Votes":
        return cls(np.empty(rows, np.int64), np.zeros((rows, classes)))


def rank_classes(positions: Ints, classes: Ints) -> Ints:
    """Each row's class as a rank that depends on the class's rows and not on its name.

    Classes go by falling size, then by the sum of their rows' positions and of their squares.
    """
    shifted = classes + 1
    keys = [np.bincount(shifted, positions.astype(np.float64) ** power) for power in (2, 1, 0)]
    return np.argsort(np.lexsort((keys[0], keys[1], -keys[2])))[shifted]


def collect_voters(metric: Metric, rows: Rows, classes: Ints) -> tuple[Voters, Ints]:
    """The rows that have a class as voters, and each row's place among them (or -1)."""
    known = classes >= 0
    points, positions = distinct(metric, rows.take(known))
    ranks = rank_classes(positions, classes[known])
    span = int(ranks.max()) + 1
    pairs, first, counts = np.unique(
        positions * span + ranks, return_index=True, return_counts=True
    )
    starts = np.searchsorted(pairs, np.arange(len(points) + 1) * span)
    places = np.full(len(rows), -1)
    places[known] = positions
    return Voters(points.rows, starts, classes[known][first], counts.astype(np.float64)), places


@dataclass(frozen=True)
class Classifier:
    voters: Voters
    index: Index
    class_weights: Floats

    @classmethod
    def of(
        cls,
        metric: Metric,
        voters: Voters,
        class_count: int,
        balanced: bool = False,
        approximate: bool = False,
    ) -> "Classifier":
        """With `balanced`, every class has the same weight in all, however few its rows."""
        sizes = np.bincount(voters.classes, voters.counts, class_count)
        weights = 1 / np.maximum(sizes, 1) if balanced else np.ones(class_count)
        return cls(voters, Index(metric, voters.rows, approximate=approximate), weights)

    def vote(
        self,
        queries: Rows,
        k: int,
        by_distance: bool,
        context: Context,
        left_out: tuple[Ints, Ints] | None = None,
    ) -> Votes:
        """`left_out` gives, per query, the place and class of one voter to leave out."""
        count, available = len(queries), len(self.voters.rows)
        places, classes = left_out or (np.full(count, -1), np.full(count, -1))
        votes, ballots = Votes.blank(count, len(self.class_weights)), self._ballots
        # One neighbour to spare shows whether a tie reaches further. If so, search again.
        pending, depth = np.arange(count), k + 1 + (left_out is not None)
        while len(pending):
            depth = min(depth, available)
            parts = np.array_split(pending, 1 + len(pending) * depth // _NEIGHBORS_AT_ONCE)
            unsettled = []
            for done, part in enumerate(parts):
                stage = context.stage(done / len(parts), (done + 1) / len(parts))
                found = nearest(self.index, queries.take(part), depth, stage)
                unsettled.append(
                    part[_count(ballots, found, part, places, classes, k, by_distance, votes)]
                )
            pending, depth, context = np.concatenate(unsettled), depth * 4, context.stage(1, 1)
        return votes

    def votes_by_k(
        self, places: Ints, classes: Ints, ks: list[int], by_distance: bool, context: Context
    ) -> Iterator[Votes]:
        """The votes on these voters, each left out, at every k. One search serves them all.

        A tie that reaches past the largest k is cut short there, in canonical order.
        """
        rows, everyone = self.voters.rows, np.arange(len(places))
        found = nearest(self.index, rows.take(places), min(max(ks) + 2, len(rows)), context)
        for k in ks:
            votes = Votes.blank(len(places), len(self.class_weights))
            _count(self._ballots, found, everyone, places, classes, k, by_distance, votes)
            yield votes

    @property
    def _ballots(self) -> _Ballots:
        return _Ballots(*self.voters[1:], self.class_weights)


@compiled
def _count(
    voters: _Ballots,
    found: Neighbors,
    queries: Ints,
    absent_places: Ints,
    absent_classes: Ints,
    k: int,
    by_distance: bool,
    votes: Votes,
) -> Flags:
    """Count each query's votes. Returns which of them ran out of neighbours in a tie."""
    depth = found.indices.shape[1]
    unsettled, shares = np.zeros(len(queries), np.bool_), votes.shares
    for line, query in enumerate(queries):
        rows, distances = found.indices[line], found.distances[line]
        absent = absent_places[query], absent_classes[query]
        shares[query] = 0
        remaining, start, closest = float(k), 0, -1.0
        while remaining > 0 and start < depth:
            stop, tied = start, 0.0
            while stop < depth and distances[stop] <= distances[start] * _TIE:
                for entry in range(voters.starts[rows[stop]], voters.starts[rows[stop] + 1]):
                    tied += voters.counts[entry] - ((rows[stop], voters.classes[entry]) == absent)
                stop += 1
            unsettled[line] = stop == depth < len(voters.starts) - 1
            if tied:
                closest = distances[start] if closest < 0 else closest
                # Relative to the closest, 1/d can't overflow, and an exact match takes all.
                weight = closest / distances[start] if by_distance and distances[start] else 1.0
                weight *= min(1.0, remaining / tied)
                for row in rows[start:stop]:
                    for entry in range(voters.starts[row], voters.starts[row + 1]):
                        count = voters.counts[entry] - ((row, voters.classes[entry]) == absent)
                        shares[query, voters.classes[entry]] += count * weight
            remaining, start = remaining - tied, stop
        shares[query] *= voters.class_weights
        shares[query] /= shares[query].sum()
        votes.winners[query] = _first_leader(voters, rows, distances, absent, shares[query])
    return unsettled


@compiled
def _first_leader(
    voters: _Ballots, rows: Ints, distances: Floats, absent: tuple[int, int], shares: Floats
) -> int:
    """Of the classes with the most votes, the one with the nearest row, and then the first row."""
    most, leader, first, reach = shares.max(), -1, len(voters.starts), np.inf
    for place, row in enumerate(rows):
        if distances[place] > reach:
            break
        for entry in range(voters.starts[row], voters.starts[row + 1]):
            chosen = int(voters.classes[entry])
            present = voters.counts[entry] > ((row, chosen) == absent)
            if present and row < first and shares[chosen] * _TIE >= most:
                leader, first, reach = chosen, row, min(reach, distances[place] * _TIE)
    return leader
