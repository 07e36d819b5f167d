"""Each cluster's profile and the table that compares them, from the summaries of the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np

from schemas.base import Cell
from schemas.profiles import ClusterProfile, Profile, Trait, TypicalRow
from service.clustering.labellers import NOISE
from service.core import strategy
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.explain.census import Census, Question
from service.explain.columns import SMALLEST_EFFECT, Labelled, Summary
from service.explain.keywords import keywords, text_column
from service.explain.typical import central_points
from service.explain.wording import line_digits, sentence, shortened
from service.geometry.points import Points
from service.metrics.haversine import Haversine, without_jump, wrapped
from service.scores.groups import Groups
from service.tables.features.encoder import Encoder
from service.tables.table import Column, Table

# Profiles hold about this many cells per row shown, within these numbers of clusters.
_PROFILE_CELLS, _FEWEST_PROFILES, _MOST_PROFILES = 100_000, 20, 1000
# How many features, and how many other columns, are among a cluster's traits and in the table.
_TRAITS, _COMPARED = (5, 3), (12, 4)
# A column that took no part must also differ by more standard errors than chance would give.
_BEYOND_CHANCE = 3.0
# A trait needs values in half of the cluster's rows, or in this many.
_FEWEST_KNOWN = 30
_EXCERPT = 300


@dataclass(frozen=True)
class Grouping:
    """Clusters of a table's rows, whether an algorithm found them or the caller did."""

    points: Points
    positions: Ints
    """Each row's place among `points`, or -1."""
    labels: Ints
    """Per point, counted from 0 by falling size, or NOISE."""
    names: Sequence[Cell]
    """What the result calls each cluster."""
    listed: Ints
    """The clusters in the order in which the result lists them."""
    center_rule: str
    medoids: Ints | None = None
    census: Census | None = None
    """Of all the rows, if these are a sample."""

    @cached_property
    def sizes(self) -> Ints:
        if self.census:
            return self.census.sizes
        labels = self.by_row
        return np.bincount(labels[labels != NOISE])

    @property
    def by_row(self) -> Ints:
        return np.append(self.labels, NOISE)[self.positions]

    @property
    def center_kind(self) -> Literal["mean", "median", "medoid"]:
        if self.medoids is not None or not self.points.metric.laws.coordinates:
            return "medoid"
        return "median" if self.center_rule in ("median", "median_mode") else "mean"


@dataclass(frozen=True, eq=False)
class _Longitudes(Column):
    """Numbered without a jump, or the mean of 179° and -179° would be 0°, but shown as typed."""

    highest_typed: float = 0.0

    @staticmethod
    def of(column: Column) -> Column:
        if (values := without_jump(column.values)) is column.values:
            return column
        highest = float(np.nanmax(column.values))
        return _Longitudes(column.name, column.type, values, highest_typed=highest)

    def display(self, value: float) -> Cell:
        return super().display(wrapped(value, self.highest_typed))


def describe(
    table: Table, encoder: Encoder, grouping: Grouping, context: Context, skipped: str | None = None
) -> tuple[list[ClusterProfile], Profile | None, list[Summary]]:
    """The summaries cover the largest clusters, and every column but the `skipped` one."""
    labels, names = grouping.by_row, grouping.names
    sizes, census = grouping.sizes.tolist(), grouping.census
    if not sizes:
        return [], None, []
    most = np.clip(_PROFILE_CELLS // len(table.columns), _FEWEST_PROFILES, _MOST_PROFILES)
    if (count := min(len(sizes), int(most))) < len(sizes):
        context.warn("truncated", f"Only the {count:,} largest clusters have a full profile.")
    rows = Labelled(labels, Groups.of(labels, np.ones(len(labels))), count)
    counted, stage = census.columns if census else {}, context.stage(0, 0.8)
    summaries = (stage if strategy.threads_columns(len(table)) else stage.single()).each(
        lambda own: Summary.of(own, encoder.shapes.get(own.name), rows, counted.get(own.name)),
        [column for column in _described(table, grouping) if column.name != skipped],
    )
    traits = _traits(summaries, sizes[:count], table.rows_represented)
    clusters = _profiles(table, grouping, summaries, sizes, traits, context)
    clusters += [ClusterProfile(label=names[at], size=sizes[at]) for at in range(count, len(sizes))]
    shown = grouping.listed[grouping.listed < count]
    profile = Profile(
        labels=[names[at] for at in shown],
        sizes=[sizes[at] for at in shown],
        columns=[line for own in _leading(summaries, traits) for line in own.told.lines(shown)],
    )
    return [clusters[at] for at in grouping.listed], profile, summaries


def questions_for(table: Table, encoder: Encoder, grouping: Grouping) -> list[Question]:
    """What a census must tally, for this sample to be described by all the rows."""
    by_medians = grouping.center_kind == "median"
    return [
        Question.of(own, encoder.shapes.get(own.name), by_medians, isinstance(own, _Longitudes))
        for own in _described(table, grouping)
    ]


def description_cost(table: Table) -> Cost:
    rows, width = len(table), len(table.columns)
    return Cost(width * (2e-4 + 6e-8 * rows), rows * (200 + 10 * width))


def _described(table: Table, grouping: Grouping) -> list[Column]:
    metric, columns = grouping.points.metric, [own for own in table.columns if own.describes]
    if not metric.laws.coordinates:  # The columns of a distance matrix are rows.
        return [column for column in columns if column.role != "feature"]
    if isinstance(metric, Haversine):
        east = table.features[metric.axes[1]]
        return [_Longitudes.of(column) if column is east else column for column in columns]
    return columns


def _profiles(
    table: Table,
    grouping: Grouping,
    summaries: list[Summary],
    sizes: list[int],
    all_traits: list[list[Trait]],
    context: Context,
) -> list[ClusterProfile]:
    features = {own.column.name: own for own in summaries if own.column.role == "feature"}
    kind, text = grouping.center_kind, text_column(table)
    central = _typical_rows(table, grouping, len(all_traits), context)
    shown = np.concatenate(central)
    ids = dict(zip(shown.tolist(), table.take(shown).ids() or [None] * len(shown), strict=True))
    words = None if text is None else keywords(text, grouping.by_row, len(all_traits))
    digits = _digits(summaries, all_traits)
    columns, found = [table.column(name) for name in features], []
    for label, traits in enumerate(all_traits):
        context.checkpoint()
        rows, size = central[label].tolist(), sizes[label]
        center = values = {own.name: own.display(own.values[rows[0]]) for own in columns}
        if kind != "medoid":
            center = {name: own.center(label, kind == "median") for name, own in features.items()}
        several = [
            TypicalRow(index=row, id=ids[row], values=_excerpt(text, row))
            for row in (rows if table.is_vectors or text is not None else ())
        ]
        # Beside ordinary features the text took no part, and the traits say more.
        topic = (words[label] if words else []) if table.is_vectors else None
        profile = ClusterProfile(
            label=grouping.names[label],
            size=size,
            share=size / table.rows_represented,
            summary=sentence(size, size / table.rows_represented, traits, digits, topic),
            center=center,
            center_kind=kind,
            typical_row=TypicalRow(index=rows[0], id=ids[rows[0]], values=values),
            typical_rows=several or None,
            keywords=words[label] if words else None,
            traits=traits,
        )
        found.append(profile)
    return found


def _digits(summaries: list[Summary], traits: list[list[Trait]]) -> dict[str, int]:
    """For each column that is a trait, the digits with which every sentence prints it."""
    named, clusters = {trait.column for own in traits for trait in own}, np.arange(len(traits))
    return {
        own.column.name: line_digits(own.told.lines(clusters)[0])
        for own in summaries
        if own.column.name in named
    }


def _excerpt(text: Column | None, row: int) -> dict[str, Cell]:
    if text is None:
        return {}
    cell = text.display(text.values[row])
    return {text.name: shortened(cell, _EXCERPT) if isinstance(cell, str) else cell}


def _typical_rows(table: Table, grouping: Grouping, count: int, context: Context) -> list[Ints]:
    """For each cluster, the most typical first."""
    points, positions = grouping.points, grouping.positions
    # The spare last place takes the rows that were left out.
    first = np.empty(len(points) + 1, np.int64)
    first[positions[::-1]] = np.arange(len(positions))[::-1]
    first = first[:-1]
    used = [column.role == "feature" for column in table.columns]
    complete = ~np.any(np.isnan(table.values) & used, axis=1)
    central = central_points(points, grouping.labels, complete[first], count, context)
    if grouping.medoids is not None:
        central = [
            np.append(medoid, own[own != medoid])[: len(own)]
            for medoid, own in zip(grouping.medoids, central, strict=False)
        ]
    return [first[own] for own in central]


def _traits(summaries: list[Summary], sizes: list[int], rows: int) -> list[list[Trait]]:
    if not summaries:
        return [[] for _ in sizes]
    told = [summary.told for summary in summaries]
    strengths = np.abs([own.effects for own in told]).T
    known = np.array([own.known for own in told]).T
    feature = np.array([own.column.role == "feature" for own in told])
    beyond_chance = strengths * np.sqrt(known) >= _BEYOND_CHANCE * np.sqrt(1 - known / rows)
    attested = known >= np.minimum(np.array(sizes)[:, None] / 2, _FEWEST_KNOWN)
    telling = (strengths >= SMALLEST_EFFECT) & (feature | beyond_chance) & attested
    traits: list[list[Trait]] = [[] for _ in sizes]
    for cluster, order in enumerate(np.argsort(-strengths, axis=1, kind="stable")):
        for kind, most in zip((feature, ~feature), _TRAITS, strict=True):
            found = (told[at].trait(cluster) for at in order[(telling[cluster] & kind)[order]])
            traits[cluster] += islice(filter(None, found), most)
    return traits


def _leading(summaries: list[Summary], traits: list[list[Trait]]) -> list[Summary]:
    """The features that differ most between the clusters, then other columns that are traits."""
    named = {trait.column for own in traits for trait in own if not trait.feature}
    ranked = sorted(summaries, key=lambda own: -round(own.explained, 9))
    features = [own for own in ranked if own.column.role == "feature"]
    others = [own for own in ranked if own.column.name in named]
    return features[: _COMPARED[0]] + others[: _COMPARED[1]]
