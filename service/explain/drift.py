"""Whether new rows still look like the fitted ones, column by column and in their clusters.

Everything is a comparison of two shares: of the rows up to a quantile, in a category, with a gap,
or in a cluster. A share has drifted when the change is both sizeable and beyond chance.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from schemas.drift import ClusterDrift, ColumnDrift, Drift
from service.clustering.membership import Prototypes
from service.core.arrays import Flags, Floats, Ints
from service.core.context import Context
from service.core.phrases import quoted
from service.explain.wording import digits_apart, percent, printed
from service.tables.features.encoder import Encoder
from service.tables.table import CATEGORIES, Column, Table
from service.tables.typing.categories import match_levels, recode

CUTS = 19
"""Per column: its quantiles at every 5%, or its commonest codes and the unseen one."""

_MOST_COLUMNS, _FEWEST_ROWS, _MOST_ROWS = 200, 20, 5000
_WATCHED_TYPES = ("numeric", "date", "ordinal", *CATEGORIES)
# The chance of a false alarm in a whole request is below this.
_ALPHA = 0.05
# Cohen's h of a change from 50% to 60%, from 5% to 10%, or from 1% to none.
_SIZEABLE = 0.2
_TOLD = 3


@dataclass(frozen=True)
class Baseline:
    """The fitted columns' distributions. Only arrays, so it can be stored."""

    features: Ints
    """Which of the encoder's features are watched."""
    cuts: Floats
    hits: Ints
    """Per column, the rows at each cut, and last those with a gap."""
    counted: Ints
    """One number: how many rows were counted."""

    @classmethod
    def of(cls, table: Table, encoder: Encoder, context: Context) -> Self:
        # The columns of a distance matrix are rows, and describe nothing.
        types = [] if encoder.encoding == "distances" else encoder.template.types
        watched = [at for at, kind in enumerate(types) if kind in _WATCHED_TYPES]
        features = np.array(watched[:_MOST_COLUMNS], np.int64)
        values, coded = _sample(table, encoder, features, context)
        cuts = np.array([*map(_cuts, values, coded)]).reshape(len(features), CUTS)
        return cls(features, cuts, _count(values, coded, cuts), np.array([values.shape[1]]))

    def compare(self, table: Table, encoder: Encoder, context: Context) -> list[ColumnDrift]:
        """The columns that have moved, the most moved first."""
        values, coded = _sample(table, encoder, self.features, context)
        hits = _count(values, coded, self.cuts)
        before, now = _totals(self.hits, self.counted[0]), _totals(hits, values.shape[1])
        effects = _effects(self.hits, before, hits, now)
        strongest, found = effects.max(axis=1), []
        for at in np.argsort(-strongest, kind="stable")[: (strongest >= _SIZEABLE).sum()]:
            cut, name = int(effects[at].argmax()), encoder.template.features[self.features[at]]
            shares = hits[at, cut] / now[at, cut], self.hits[at, cut] / before[at, cut]
            column = replace(table.column(name), levels=(*encoder.template.levels.get(name, ()),))
            change = _change(column, values[at], self.cuts[at], cut, shares)
            summary, shift = f"{quoted(name)} {change} at the fit", abs(shares[0] - shares[1])
            found.append(ColumnDrift(column=name, shift=shift, summary=summary))
        return found


def _change(
    column: Column, values: Floats, cuts: Floats, cut: int, shares: tuple[float, float]
) -> str:
    """In words, what happened at this cut. `shares` are those of the rows now and at the fit."""
    told = f"in {percent(shares[0])} of the rows, against {percent(shares[1])}"
    if cut == CUTS:
        return f"is missing {told}"
    if column.levels and cuts[cut] < 0:
        return f"has a new category {told}"
    if column.type in CATEGORIES:
        return f"is {quoted(column.display(cuts[cut]))} {told}"
    now, before = (column.display(own[CUTS // 2]) for own in (_cuts(values, False), cuts))
    if now != before:
        digits = digits_apart(now, before)
        return f"has the median {printed(now, digits)}, against {printed(before, digits)}"
    return f"is at most {printed(column.display(cuts[cut]))} {told}"


def measure_drift(
    baseline: Baseline | None,
    prototypes: Prototypes | None,
    table: Table,
    encoder: Encoder,
    labels: Ints | None,
    context: Context,
) -> Drift:
    """What has moved since the fit. Adds the `drift` warning if anything has."""
    if baseline is None:
        return Drift(
            note="Not measured: this model is from release 0.1, which kept no record of the "
            "fitted columns. Fit and save it again."
        )
    if len(table) < _FEWEST_ROWS:
        return Drift(note=f"Not measured: it takes at least {_FEWEST_ROWS} rows.")
    columns = baseline.compare(table, encoder, context)
    clusters = [] if prototypes is None or labels is None else _moved_clusters(prototypes, labels)
    told = [column.summary for column in columns[:_TOLD]] + [
        f"cluster {own.label} holds {percent(own.share)} of the clustered rows, against "
        f"{percent(own.fitted_share)}"
        for own in clusters[:_TOLD]
    ]
    if told:
        context.warn(
            "drift",
            f"These rows differ from the fitted ones: {'; '.join(told)}. See `drift`. Check the "
            "columns' units and codes, or fit again.",
        )
    return Drift(columns=columns, clusters=clusters)


def _moved_clusters(prototypes: Prototypes, labels: Ints) -> list[ClusterDrift]:
    """Noise is left out: fitted rows count as their own neighbours, so new rows have more of it."""
    before = prototypes.sizes
    now = np.bincount(prototypes.places(labels) + 1, minlength=len(before) + 1)[1:]
    effects = _effects(before, before.sum(), now, now.sum())
    moved = np.flatnonzero((effects >= _SIZEABLE) | ((effects > 0) & (now == 0)))
    return [
        ClusterDrift(
            label=prototypes.labels[at],
            fitted_share=before[at] / before.sum(),
            share=now[at] / now.sum(),
        )
        for at in moved[np.argsort(-effects[moved], kind="stable")]
    ]


def _effects(
    hits: ArrayLike, total: ArrayLike, new_hits: ArrayLike, new_total: ArrayLike
) -> Floats:
    """Cohen's h between each pair of shares, or 0 where the G-test allows for chance."""
    samples = (hits, total), (new_hits, new_total)
    cells = np.array([[some, np.subtract(every, some)] for some, every in samples], float)
    totals = cells.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        expected = totals * cells.sum(axis=0) / totals.sum(axis=0)
        half_g = np.nansum(cells * np.log(cells / expected), axis=(0, 1))
        before, now = 2 * np.arcsin(np.sqrt(cells / totals))[:, 0]
    # Chernoff's bound, with Bonferroni's correction over the columns' and the clusters' tests.
    return np.where(half_g > np.log(2 * max(half_g.size, 1) / _ALPHA), np.abs(now - before), 0)


def _sample(
    table: Table, encoder: Encoder, features: Ints, context: Context
) -> tuple[Floats, Flags]:
    """A line of values per feature, in the fitted table's codes; and which hold categories."""
    template, count = encoder.template, min(len(table), _MOST_ROWS)
    rows = (
        np.arange(count) if count == len(table) else context.rng(6).choice(len(table), count, False)
    )
    values = np.empty((len(features), count))
    for line, at in zip(values, features.tolist(), strict=True):
        column = table.column(template.features[at])
        line[:] = column.values[rows]
        if (levels := template.levels.get(column.name, [])) != list(column.levels):
            line[:] = recode(line, match_levels(column.levels, levels))
    if encoder.encoding == "degrees":
        values = (values + 180) % 360 - 180
    return values, np.array([template.types[at] in CATEGORIES for at in features], np.bool_)


def _cuts(values: Floats, coded: bool) -> Floats:
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.zeros(CUTS)
    if not coded:
        return known[np.arange(1, CUTS + 1) * len(known) // (CUTS + 1)]
    codes, counts = np.unique(known, return_counts=True)
    return np.resize(np.append(-1, codes[np.argsort(-counts, kind="stable")]), CUTS)


def _count(values: Floats, coded: Flags, cuts: Floats) -> Ints:
    hits = np.empty((len(values), CUTS + 1), np.int64)
    for at, line in enumerate(np.sort(values, axis=1)):
        below = np.searchsorted(line, cuts[at]) if coded[at] else 0
        hits[at, :CUTS] = np.searchsorted(line, cuts[at], "right") - below
    hits[:, CUTS] = np.isnan(values).sum(axis=1)
    return hits


def _totals(hits: Ints, rows: int) -> Ints:
    """Out of how many rows each was counted: those with a value, and for the gaps all of them."""
    return rows - hits[:, CUTS:] * (np.arange(CUTS + 1) < CUTS)
