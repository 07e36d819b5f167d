"""One column, cluster by cluster: its centres, and how far each cluster stands from the rest."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from schemas.base import Cell
from schemas.profiles import Trait
from service.core.arrays import Floats, Ints
from service.scores.contingency import Contingency
from service.scores.groups import Groups
from service.tables.features.discrete import CODE_VALUES, is_discrete
from service.tables.table import CATEGORIES, Column

# Medians must show this much of the difference between the means, or the means are given.
_VISIBLE = 0.25
_FEWEST_FOR_CODES = 20


class Summary(ABC):
    """The arrays cover the first `count` clusters. Gaps are left out of every statistic."""

    known: Floats
    """How many of each cluster's rows have a value."""
    effects: Floats
    """See `Trait.effect`."""
    explained: float
    """The share of the column's variance that lies between clusters."""

    def __init__(self, column: Column, groups: Groups, count: int) -> None:
        self.column, self.groups = column, groups
        self.known, self.effects, self.explained = np.zeros(count), np.zeros(count), 0.0

    @staticmethod
    def of(column: Column, shaped: Floats, labels: Ints, groups: Groups, count: int) -> "Summary":
        """Effects are measured on the `shaped` values, so that no tail or wild cell hides them."""
        values = np.ascontiguousarray(column.values, np.float64)
        if (gaps := np.isnan(values)).any():
            values, labels = values[~gaps], labels[~gaps]
        kind = _Categories if column.type in CATEGORIES else _Quantities
        summary = kind(column, groups, count)
        if len(values):
            summary._measure(values, labels, count)
            if shaped is not column.values:
                reshaped = kind(column, groups, count)
                reshaped._measure(shaped[~gaps], labels, count)
                summary.effects, summary.explained = reshaped.effects, reshaped.explained
        return summary

    @abstractmethod
    def _measure(self, values: Floats, labels: Ints, count: int) -> None: ...

    @abstractmethod
    def center(self, cluster: int, by_median: bool) -> Cell: ...

    @abstractmethod
    def trait(self, cluster: int) -> Trait: ...

    def _trait(self, cluster: int, **fields: Cell) -> Trait:
        feature, effect = self.column.role == "feature", self.effects[cluster]
        return Trait.model_validate(
            {"column": self.column.name, "feature": feature, "effect": effect, **fields}
        )


class _Quantities(Summary):
    def _measure(self, values: Floats, labels: Ints, count: int) -> None:
        # Measured from the lowest value in units of the range, so that nothing overflows.
        low, total = values.min(), len(values)
        half_range = values.max() / 2 - low / 2
        unit = np.ldexp(1.0, np.frexp(half_range)[1] - 1)
        scaled, bins = values / unit - low / unit, labels + 1
        sizes = np.bincount(bins, minlength=count + 1).astype(np.float64)
        means = np.bincount(bins, scaled, minlength=count + 1) / np.maximum(sizes, 1)
        mean, variance, shown = scaled.mean(), scaled.var(), slice(1, count + 1)
        self.known = sizes[shown]
        self.whole_days = self.column.type == "date" and not (values % 1).any()
        self.means, self.mean = (means[shown] + low / unit) * unit, (mean + low / unit) * unit
        if variance:
            self.explained = float(sizes @ (means - mean) ** 2 / (total * variance))
            others = np.maximum(total - self.known, 1) / total
            self.effects = (self.known > 0) * (means[shown] - mean) / others / np.sqrt(variance)

    def center(self, cluster: int, by_median: bool) -> Cell:
        if not self.known[cluster]:
            return None
        return self._show(self._median(cluster) if by_median else self.means[cluster])

    def trait(self, cluster: int) -> Trait:
        if self._is_code:
            return self._share_of(self._most_telling(cluster), cluster)
        statistic, value, overall = "median", self._median(cluster), self._overall_median
        shown, actual = value / 2 - overall / 2, self.means[cluster] / 2 - self.mean / 2
        # Under a heavy tail the means can point the other way, and then only medians will do.
        agree = np.sign(actual) == np.sign(self.effects[cluster])
        hidden = shown * np.sign(actual) <= _VISIBLE * abs(actual) if agree else not shown
        if hidden and self.column.levels:
            return self._share_of(round(value), cluster)
        if hidden:
            statistic, value, overall = "mean", self.means[cluster], self.mean
        show = self._show
        return self._trait(cluster, statistic=statistic, value=show(value), overall=show(overall))

    def _show(self, value: float) -> Cell:
        """A mean of whole days has no meaningful time of day."""
        return self.column.display(round(value) if self.whole_days else value)

    def _share_of(self, value: float, cluster: int) -> Trait:
        """For codes and ordinal ranks, which have no mean to show."""
        own, values = self._values(cluster), self.column.values
        return self._trait(
            cluster,
            statistic="share",
            category=self.column.display(value),
            value=float((own == value).sum() / self.known[cluster]),
            overall=float((values == value).sum() / (~np.isnan(values)).sum()),
        )

    @cached_property
    def _is_code(self) -> bool:
        """A number with so few values, each in many rows, is a flag or a code and no amount."""
        repeats = len(self.column.values) >= _FEWEST_FOR_CODES
        return repeats and self.column.type == "numeric" and is_discrete(self.column, CODE_VALUES)

    def _most_telling(self, cluster: int) -> float:
        own, values = self._values(cluster), self.column.values
        surplus = {
            value: (own == value).mean() - (values == value).mean()
            for value in np.unique(own[~np.isnan(own)]).tolist()
        }
        return float(max(surplus, key=lambda value: surplus[value]))

    def _values(self, cluster: int) -> Floats:
        return self.column.values[self.groups.members[self.groups.span(cluster)]]

    def _median(self, cluster: int) -> float:
        return _median(self._values(cluster))

    @cached_property
    def _overall_median(self) -> float:
        return _median(self.column.values)


class _Categories(Summary):
    def _measure(self, values: Floats, labels: Ints, count: int) -> None:
        table = Contingency.of(labels, values.astype(np.int64))
        sizes, total = table.class_sizes[table.rows], table.total
        shares, overall = table.counts / sizes, table.label_sizes[table.columns] / total
        if (impurity := 1 - ((table.label_sizes / total) ** 2).sum()) > 0:
            self.explained = float(table.counts @ (shares - overall) / total / impurity)
        shown = (table.classes >= 0) & (table.classes < count)
        clusters = table.classes[shown]
        telling = table.best_cells(shares - overall)[shown]
        others = np.maximum(total - sizes[telling], 1) / total
        self.known[clusters] = sizes[telling]
        # One row's category, such as its name, is no trait of a larger cluster.
        shared = (table.counts[telling] > 1) | (sizes[telling] == 1)
        self.effects[clusters] = shared * 2 * (shares - overall)[telling] / others
        codes = table.labels[table.columns]
        self.facts = np.zeros((count, 4))
        self.facts[clusters] = np.column_stack(
            [
                codes[table.best_cells(shares)[shown]],
                *(a[telling] for a in (codes, shares, overall)),
            ]
        )

    def center(self, cluster: int, by_median: bool) -> Cell:
        return self.column.display(self.facts[cluster, 0]) if self.known[cluster] else None

    def trait(self, cluster: int) -> Trait:
        _, code, share, overall = self.facts[cluster].tolist()
        category = self.column.display(code)
        return self._trait(
            cluster, statistic="share", category=category, value=share, overall=overall
        )


def _median(values: Floats) -> float:
    """Without the overhead of `np.nanmedian`, or its overflow near the largest float."""
    present = values[~np.isnan(values)]
    middle = [(len(present) - 1) // 2, len(present) // 2]
    present.partition(middle)
    return float(present[middle[0]] / 2 + present[middle[1]] / 2)
