"""Counts and sums over all the rows of a partitioned table, by which its sample is profiled.

Groups are numbered as labels plus one, so the noise comes first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from schemas.base import Cell
from service.core.arrays import Floats, Ints
from service.numerics.moments import Moments
from service.scores.groups import Groups
from service.tables.cells.spellings import key_of
from service.tables.features.discrete import CODE_VALUES, is_discrete
from service.tables.features.shaping import Shape
from service.tables.table import CATEGORIES, Column, Table
from service.tables.typing.categories import match_levels, recode

# The sample's commonest categories are counted one by one, and all the others together.
_MOST_CODES = 256
# A partition stands for each cluster by this many evenly spaced quantiles; odd, to have the median.
_QUANTILES = 15


class Tally(NamedTuple):
    """One column in one partition. A field is None where its `Question` didn't ask for it."""

    plain: Moments | None
    shaped: Moments | None
    counts: Ints | None
    """A line per group, and a column for the other values and then for each of `Question.codes`."""
    quantiles: Floats | None
    """A line per group, but for the first, which is of all the rows."""


@dataclass(frozen=True)
class Question:
    """What to tally of a column, as its sample suggests."""

    name: str
    is_quantity: bool
    levels: tuple[Cell, ...]
    codes: Floats | None
    """The values to count, rising."""
    shape: Shape | None
    wants_medians: bool
    west: float | None
    """Of longitudes: where their numbering starts."""

    @staticmethod
    def of(column: Column, shape: Shape | None, by_medians: bool, is_longitude: bool) -> "Question":
        codes, is_quantity = None, column.type not in CATEGORIES
        if column.levels or is_discrete(column, CODE_VALUES):
            values, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
            codes = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_CODES]])
        # Sorting would take longer than all the rest of a pass, so it is kept for the columns
        # whose means may mislead.
        is_plain = shape is None and column.role == "feature" and not column.levels
        wants_medians = is_quantity and (by_medians or not is_plain)
        west = None
        if is_longitude:
            west = (np.nanmin(column.values) + np.nanmax(column.values)) / 2 - 180
        return Question(column.name, is_quantity, column.levels, codes, shape, wants_medians, west)

    def tally(self, table: Table, groups: Ints, count: int, members: Groups | None) -> Tally:
        values = self._values(table.column(self.name))
        plain = shaped = counts = quantiles = None
        if self.is_quantity:
            plain = Moments.of(values, groups, count)
            shaped = Moments.of(self.shape.applied(values), groups, count) if self.shape else None
        if self.codes is not None:
            known, width = ~np.isnan(values), len(self.codes) + 1
            places = np.searchsorted(self.codes, values[known])
            codes = np.where(np.append(self.codes, np.nan)[places] == values[known], places + 1, 0)
            cells = np.bincount(groups[known] * width + codes, minlength=count * width)
            # One process holds the tallies of all the partitions, so they are kept small.
            counts = cells.reshape(count, width).astype(np.min_scalar_type(cells.max()))
        if self.wants_medians and members is not None:
            quantiles = np.zeros((count, _QUANTILES))
            quantiles[0] = _quantiles(values)
            for at in range(len(members)):
                rows = members.members[members.span(at)]
                quantiles[groups[rows[0]]] = _quantiles(values[rows])
        return Tally(plain, shaped, counts, quantiles)

    def _values(self, column: Column) -> Floats:
        """In the sample's terms, as each partition is typed on its own."""
        if self.levels and column.levels:
            if self.is_quantity and column.levels == self.levels:
                return column.values
            return recode(column.values, self._places(column.levels))
        if self.levels:  # Here its categories all look like numbers.
            numbers, codes = np.unique(column.values, return_inverse=True)
            places = self._places([*map(column.display, numbers.tolist())])
            return np.where(np.isnan(column.values), np.nan, places[codes])
        if column.levels:  # Here some cell is no number, and counts as a gap.
            keys = (np.nan if isinstance(key, str) else key for key in map(key_of, column.levels))
            return recode(column.values, np.fromiter(keys, np.float64))
        return column.values if self.west is None else (column.values - self.west) % 360 + self.west

    def _places(self, levels: Sequence[Cell]) -> Floats:
        """One that the sample lacks is -1 as a category, but has no rank."""
        places = match_levels(levels, self.levels)
        return np.where(places < 0, np.nan, places) if self.is_quantity else places


def tally_all(
    questions: Sequence[Question], table: Table, labels: Ints, clusters: int
) -> list[Tally]:
    sorts = any(question.wants_medians for question in questions)
    groups, members = labels + 1, Groups.of(labels, np.ones(len(labels))) if sorts else None
    return [question.tally(table, groups, clusters + 1, members) for question in questions]


@dataclass(frozen=True)
class ColumnCensus:
    """One column's tallies, merged."""

    question: Question
    parts: Sequence[Tally]

    def moments(self, *, shaped: bool = False) -> Moments:
        chosen = [(shaped and part.shaped) or part.plain for part in self.parts]
        return Moments.merged([own for own in chosen if own is not None])

    def counts(self) -> tuple[Ints, Floats, Floats]:
        """For each pair that occurs: its label, its value or NaN for any other, and its rows."""
        assert self.question.codes is not None
        tallied = (part.counts for part in self.parts if part.counts is not None)
        counts = np.asarray(sum(tallied, np.zeros(1)), np.float64)
        groups, places = np.nonzero(counts)
        return groups - 1, np.append(np.nan, self.question.codes)[places], counts[groups, places]

    def medians(self) -> Floats:
        """Of all the rows and then of each cluster: the median of the partitions' quantiles."""
        weights = np.array([part.plain.counts for part in self.parts if part.plain]).T
        weights[0] = weights.sum(axis=0)
        values = np.hstack([part.quantiles for part in self.parts if part.quantiles is not None])
        weights = weights.repeat(_QUANTILES, axis=1)
        weights[~weights.any(axis=1)] = 1
        return np.asarray(np.quantile(values, 0.5, axis=1, method="inverted_cdf", weights=weights))


@dataclass(frozen=True)
class Census:
    sizes: Ints
    """Of the clusters."""
    columns: Mapping[str, ColumnCensus]


def _quantiles(values: Floats) -> Floats:
    known = np.sort(values)[: np.count_nonzero(values == values)]
    places = (2 * np.arange(_QUANTILES) + 1) * len(known) // (2 * _QUANTILES)
    return known[places] if len(known) else np.zeros(_QUANTILES)
