"""Each cluster's profile, put together from the summaries of the columns."""

from typing import Literal

import numpy as np

from schemas.algorithms import KMeans
from schemas.base import Cell
from schemas.profiles import ClusterProfile, Trait, TypicalRow
from service.clustering.labellers import NOISE
from service.clustering.result import Clustering
from service.core.arrays import Ints
from service.core.context import Context
from service.explain.columns import Summary
from service.explain.keywords import keywords, text_column
from service.explain.typical import central_points
from service.explain.wording import sentence, shortened
from service.geometry.points import Points
from service.tables.table import Column, Table

_FEATURE_TRAITS, _OTHER_TRAITS = 5, 3
_SMALLEST_EFFECT = 0.3
# A column that took no part must also differ by more standard errors than chance would give.
_BEYOND_CHANCE = 3.0
# A trait needs values in half of the cluster's rows, or in this many.
_FEWEST_KNOWN = 30
_EXCERPT = 300


def profiles(
    table: Table,
    points: Points,
    positions: Ints,
    clustering: Clustering,
    summaries: list[Summary],
    sizes: list[int],
    context: Context,
) -> list[ClusterProfile]:
    """Of the clusters that the summaries cover, whose sizes these are."""
    features = [summary for summary in summaries if summary.column.role == "feature"]
    kind = _center_kind(points, clustering)
    text = text_column(table)
    shows_several = table.is_vectors or text is not None
    central = _typical_rows(table, points, positions, clustering, len(sizes), context)
    rows, shown = [int(own[0]) for own in central], np.concatenate(central)
    ids = dict(zip(shown.tolist(), table.take(shown).ids() or [None] * len(shown), strict=True))
    labels = np.append(clustering.labels, NOISE)[positions]
    words = None if text is None else keywords(text, labels, len(sizes))
    names = [summary.column.name for summary in features]
    found = []
    all_traits = _traits(summaries, sizes, len(table)) if summaries else [[] for _ in sizes]
    for label, (size, traits) in enumerate(zip(sizes, all_traits, strict=True)):
        context.checkpoint()
        cells = [own.column.display(own.column.values[rows[label]]) for own in features]
        center: list[Cell] = (
            cells if kind == "medoid" else [own.center(label, kind == "median") for own in features]
        )
        values = dict(zip(names, cells, strict=True))
        several = [
            TypicalRow(index=row, id=ids[row], values=_excerpt(text, row))
            for row in (central[label].tolist() if shows_several else ())
        ]
        # Beside ordinary features the text took no part, and the traits say more.
        topic = (words[label] if words else []) if table.is_vectors else None
        profile = ClusterProfile(
            label=label,
            size=size,
            share=size / len(table),
            summary=sentence(size, size / len(table), traits, topic),
            center=dict(zip(names, center, strict=True)),
            center_kind=kind,
            typical_row=TypicalRow(index=rows[label], id=ids[rows[label]], values=values),
            typical_rows=several or None,
            keywords=words[label] if words else None,
            traits=traits,
        )
        found.append(profile)
    return found


def _excerpt(text: Column | None, row: int) -> dict[str, Cell]:
    if text is None:
        return {}
    cell = text.display(text.values[row])
    return {text.name: shortened(cell, _EXCERPT) if isinstance(cell, str) else cell}


def _center_kind(points: Points, clustering: Clustering) -> Literal["mean", "median", "medoid"]:
    options, laws = clustering.options, points.metric.laws
    if clustering.medoids is not None or not laws.coordinates:
        return "medoid"
    given = options.center if isinstance(options, KMeans) else "auto"
    rule = laws.center if given == "auto" else given
    return "median" if rule in ("median", "median_mode") else "mean"


def _typical_rows(
    table: Table,
    points: Points,
    positions: Ints,
    clustering: Clustering,
    count: int,
    context: Context,
) -> list[Ints]:
    """For each cluster, the most typical first."""
    # The spare last place takes the rows that were left out.
    first = np.empty(len(points) + 1, np.int64)
    first[positions[::-1]] = np.arange(len(positions))[::-1]
    first = first[:-1]
    used = [column.role == "feature" for column in table.columns]
    complete = ~np.any(np.isnan(table.values) & used, axis=1)
    central = central_points(points, clustering.labels, complete[first], count, context)
    if clustering.medoids is not None:
        central = [
            np.append(medoid, own[own != medoid])[: len(own)]
            for medoid, own in zip(clustering.medoids, central, strict=False)
        ]
    return [first[own] for own in central]


def _traits(summaries: list[Summary], sizes: list[int], rows: int) -> list[list[Trait]]:
    strengths = np.abs([summary.effects for summary in summaries]).T
    known = np.array([summary.known for summary in summaries]).T
    feature = np.array([summary.column.role == "feature" for summary in summaries])
    beyond_chance = strengths * np.sqrt(known * (1 - known / rows)) >= _BEYOND_CHANCE
    attested = known >= np.minimum(np.array(sizes)[:, None] / 2, _FEWEST_KNOWN)
    telling = (strengths >= _SMALLEST_EFFECT) & (feature | beyond_chance) & attested
    traits = []
    for cluster, order in enumerate(np.argsort(-strengths, axis=1, kind="stable")):
        order = order[telling[cluster, order]]
        chosen = *order[feature[order]][:_FEATURE_TRAITS], *order[~feature[order]][:_OTHER_TRAITS]
        traits.append([summaries[place].trait(cluster) for place in chosen])
    return traits
