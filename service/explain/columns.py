"""One column, cluster by cluster: its centres, and how far each cluster stands from the table.

A column is told by one statistic throughout a result, and always against the whole table.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from schemas.base import Cell
from schemas.profiles import ProfileLine, Trait
from service.core.arrays import Flags, Floats, Ints
from service.explain.census import ColumnCensus
from service.scores.contingency import Contingency
from service.scores.groups import Groups
from service.tables.cells.spellings import truths
from service.tables.features.discrete import CODE_VALUES, is_discrete
from service.tables.features.shaping import Shape
from service.tables.table import CATEGORIES, Column

SMALLEST_EFFECT = 0.3
# The printed figures must differ by this many standard deviations, and this share of the effect.
_VISIBLE, _VISIBLE_SHARE = 0.2, 0.25
# Means replace the medians when they show the effects of this many times as many clusters.
_MEANS_GAIN = 1.1
_FEWEST_FOR_CODES = 20
_MOST_CATEGORIES = 3


class Labelled(NamedTuple):
    labels: Ints
    groups: Groups
    shown: int
    """How many clusters are summarised."""


class Summary(ABC):
    """The arrays cover the first `shown` clusters. Gaps are left out of every statistic."""

    known: Floats
    """How many of each cluster's rows have a value."""
    effects: Floats
    """See `Trait.effect`."""
    explained: float
    """The share of the column's variance that lies between clusters."""

    def __init__(self, column: Column, rows: Labelled, census: ColumnCensus | None) -> None:
        """With a `census`, the column is a sample, and the figures come from the census."""
        self.column, self.rows, self.census = column, rows, census
        self.known, self.effects, self.explained = np.zeros(rows.shown), np.zeros(rows.shown), 0.0
        values, labels = np.ascontiguousarray(column.values, np.float64), rows.labels
        if (gaps := np.isnan(values)).any():
            values, labels = values[~gaps], labels[~gaps]
        if len(values):
            self._measure(values, labels, rows.shown)

    @staticmethod
    def of(
        column: Column, shape: Shape | None, rows: Labelled, census: ColumnCensus | None
    ) -> "Summary":
        if column.type in CATEGORIES:
            return _Categories(column, rows, census)
        return _Quantities(column, shape or Shape(), rows, census)

    @property
    def told(self) -> "Summary":
        """The summary to take traits and lines from."""
        return self

    @abstractmethod
    def _measure(self, values: Floats, labels: Ints, count: int) -> None: ...

    @abstractmethod
    def center(self, cluster: int, by_median: bool) -> Cell: ...

    @abstractmethod
    def trait(self, cluster: int) -> Trait | None:
        """None if the figures would not show the cluster's effect."""

    @abstractmethod
    def lines(self, clusters: Ints) -> list[ProfileLine]: ...

    @property
    def _named(self) -> dict[str, Any]:
        return {"column": self.column.name, "feature": self.column.role == "feature"}


class _Quantities(Summary):
    """Effects are measured on the shaped values, so that no tail or wild cell hides them."""

    def __init__(
        self, column: Column, shape: Shape, rows: Labelled, census: ColumnCensus | None
    ) -> None:
        self.shape, self.deviation, self.is_wild = shape, 0.0, False
        super().__init__(column, rows, census)

    def _measure(self, values: Floats, labels: Ints, count: int) -> None:
        if self.census is None:
            sizes = np.bincount(labels + 1, minlength=count + 1).astype(np.float64)
            means, self.mean, effects, self.deviation = _moments(values, labels + 1, sizes)
            transformed = self.shape.transformed(values)
            if (shaped := self.shape.limited(transformed)) is not values:
                self.is_wild = bool((shaped != transformed).any())
                _, _, effects, self.deviation = _moments(shaped, labels + 1, sizes)
        else:
            plain, whole = self.census.moments(), self.census.moments(shaped=True)
            sizes, means, self.is_wild = plain.counts, plain.means, bool(self.shape.limits)
            self.mean, (_, middle, self.deviation) = plain.overall()[1], whole.overall()
            effects = (sizes > 0) * (whole.means - middle) / (self.deviation or np.inf)
        shown = slice(1, count + 1)
        self.known, self.means, self.effects = sizes[shown], means[shown], effects[shown]
        self.explained = float(sizes @ effects**2 / max(sizes.sum(), 1))
        self.whole_days = self.column.type == "date" and not (values % 1).any()

    @cached_property
    def told(self) -> Summary:
        """Shares for flags and codes, and for ranks whose medians hide the differences."""
        column = self.column
        if not self.deviation:
            return self
        if column.levels:
            as_shares = self._figures[0] == "mean"
        else:
            few = column.type == "numeric" and is_discrete(column, CODE_VALUES)
            as_shares = few and (len(column.values) >= _FEWEST_FOR_CODES or _is_flag(column))
        if not as_shares:
            return self
        present = np.unique(column.values[~np.isnan(column.values)])
        codes = np.where(np.isnan(column.values), np.nan, np.searchsorted(present, column.values))
        coded = replace(column, values=codes, levels=tuple(map(column.display, present.tolist())))
        return _Categories(coded, self.rows, self.census, present)

    def center(self, cluster: int, by_median: bool) -> Cell:
        if not self.known[cluster]:
            return None
        return self._show((self._medians[0] if by_median else self.means)[cluster])

    def trait(self, cluster: int) -> Trait | None:
        statistic, values, overall, visible = self._figures
        if not visible[cluster]:
            return None
        return Trait(
            **self._named,
            statistic=statistic,
            value=self._show(values[cluster]),
            overall=self._show(overall),
            effect=self.effects[cluster],
        )

    def lines(self, clusters: Ints) -> list[ProfileLine]:
        if not self.known.any():
            return []
        statistic, values, overall, _ = self._figures
        line = ProfileLine(
            **self._named,
            statistic=statistic,
            values=[self._show(values[at]) if self.known[at] else None for at in clusters],
            overall=self._show(overall),
            effects=self.effects[clusters].tolist(),
        )
        return [line]

    @cached_property
    def _figures(self) -> tuple[Literal["median", "mean"], Floats, float, Flags]:
        """The statistic, its value in each cluster and overall, and which effects those show."""
        if self.census and not self.census.question.wants_medians:
            return "mean", self.means, self.mean, self._visible(self.means, self.mean)
        medians, median = self._medians
        if self.column.levels:
            medians, median = medians.round(), round(median)
        by_median, by_mean = self._visible(medians, median), self._visible(self.means, self.mean)
        if by_mean.sum() > _MEANS_GAIN * by_median.sum() and not self.is_wild:
            return "mean", self.means, self.mean, by_mean
        return "median", medians, median, by_median

    def _visible(self, values: Floats, overall: float) -> Flags:
        shaped = self.shape.applied(np.append(values, overall))
        apart = (shaped[:-1] / 2 - shaped[-1] / 2) * np.sign(self.effects)
        needed = np.maximum(_VISIBLE, _VISIBLE_SHARE * np.abs(self.effects)) * self.deviation / 2
        return np.asarray((np.abs(self.effects) >= SMALLEST_EFFECT) & (apart >= needed))

    @cached_property
    def _medians(self) -> tuple[Floats, float]:
        """Of each cluster, and of all the rows."""
        if self.census:
            medians = self.census.medians()
            return medians[1 : len(self.known) + 1], float(medians[0])
        groups, every = self.rows.groups, self.column.values[~np.isnan(self.column.values)]
        every.partition(middle := [(len(every) - 1) // 2, len(every) // 2])
        starts, known = groups.bounds[: len(self.known)], self.known.astype(np.int64)
        values = self.column.values[groups.members].astype(np.float64, copy=False)
        for cluster in range(len(known)):
            values[groups.span(cluster)].sort()  # Gaps go last.
        lower, upper = values[starts + np.maximum(known - 1, 0) // 2], values[starts + known // 2]
        return lower / 2 + upper / 2, float(every[middle[0]]) / 2 + float(every[middle[1]]) / 2

    def _show(self, value: float) -> Cell:
        """A mean of whole days has no meaningful time of day."""
        return self.column.display(round(value) if self.whole_days else value)


class _Categories(Summary):
    """A flag is told by its share of yes. Otherwise each cluster has its most telling category."""

    def __init__(
        self,
        column: Column,
        rows: Labelled,
        census: ColumnCensus | None,
        numbers: Floats | None = None,
    ) -> None:
        """`numbers` are what the codes stand for, if the column was one of numbers."""
        self.numbers = numbers
        super().__init__(column, rows, census)

    def _measure(self, values: Floats, labels: Ints, count: int) -> None:
        weights = None
        if self.census:
            labels, values, weights = self.census.counts()
            codes = values if self.numbers is None else np.searchsorted(self.numbers, values)
            # Values that the sample lacks count in the totals, but are nobody's trait.
            values = np.where(np.isnan(values), -1, codes)
        self.table = table = Contingency.of(labels, values.astype(np.int64), weights)
        sizes, total = table.class_sizes[table.rows], table.total
        shares, overall = table.counts / sizes, table.label_sizes[table.columns] / total
        if (impurity := 1 - ((table.label_sizes / total) ** 2).sum()) > 0:
            self.explained = float(table.counts @ (shares - overall) / total / impurity)
        shown = (table.classes >= 0) & (table.classes < count)
        clusters, codes = table.classes[shown], table.labels[table.columns]
        self.known[clusters] = table.class_sizes[shown]
        self.modes, self.telling = np.zeros(count, np.int64), np.ones(count, np.int64)
        unnamed = 2.0 * (codes < 0)
        self.modes[clusters] = codes[table.best_cells(shares - unnamed)[shown]]
        if self.column.type == "asymmetric" or truths(self.column.levels) == [False, True]:
            self.effects = self._shares(1)[2]
            return
        best = table.best_cells(shares - overall - unnamed)[shown]
        self.telling[clusters] = codes[best].clip(0)
        # One row's category, such as its name, is no trait of a larger cluster.
        shared = ((table.counts[best] > 1) | (sizes[best] == 1)) & (codes[best] >= 0)
        self.effects[clusters] = shared * 2 * (shares - overall)[best]

    def center(self, cluster: int, by_median: bool) -> Cell:
        return self.column.display(self.modes[cluster]) if self.known[cluster] else None

    def trait(self, cluster: int) -> Trait:
        shares, overall, effects = self._shares(code := self.telling[cluster])
        return Trait(
            **self._named,
            statistic="share",
            category=self.column.display(code),
            value=float(shares[cluster]),
            overall=overall,
            effect=effects[cluster],
        )

    def lines(self, clusters: Ints) -> list[ProfileLine]:
        """For the categories that tell most about the most rows. Of two, one says it all."""
        if not self.known.any():
            return []
        merits = np.bincount(self.telling, self.known * (np.abs(self.effects) + 1e-9))
        most = min(_MOST_CATEGORIES if len(self.column.levels) > 2 else 1, np.count_nonzero(merits))
        lines = []
        for code in np.sort(np.argsort(-merits, kind="stable")[:most]).tolist():
            shares, overall, effects = self._shares(code)
            line = ProfileLine(
                **self._named,
                statistic="share",
                category=self.column.display(code),
                values=[float(shares[at]) if self.known[at] else None for at in clusters],
                overall=overall,
                effects=effects[clusters].tolist(),
            )
            lines.append(line)
        return lines

    def _shares(self, code: int) -> tuple[Floats, float, Floats]:
        """A category's share in each cluster and overall, and each cluster's effect."""
        table, count = self.table, len(self.known)
        cells = np.flatnonzero(table.labels[table.columns] == code)
        rows = np.bincount(table.classes[table.rows[cells]] + 1, table.counts[cells], count + 1)
        shares, overall = rows[1 : count + 1] / np.maximum(self.known, 1), rows.sum() / table.total
        return shares, float(overall), (self.known > 0) * 2 * (shares - overall)


def _is_flag(column: Column) -> bool:
    return bool(np.isin(column.values[~np.isnan(column.values)], (0, 1)).all())


def _moments(values: Floats, bins: Ints, sizes: Floats) -> tuple[Floats, float, Floats, float]:
    """Each bin's mean, the overall mean, each bin's effect, and the standard deviation."""
    # Measured from the lowest value in units of the range, so that nothing overflows.
    low = values.min()
    unit = np.ldexp(1.0, np.frexp(values.max() / 2 - low / 2)[1] - 1)
    scaled = values / unit - low / unit
    means = np.bincount(bins, scaled, minlength=len(sizes)) / np.maximum(sizes, 1)
    mean, deviation = scaled.mean(), scaled.std()
    effects = (sizes > 0) * (means - mean) / (deviation or np.inf)
    return (means + low / unit) * unit, (mean + low / unit) * unit, effects, deviation * unit
