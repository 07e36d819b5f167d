"""Profiles, label-free scores and warnings for a finished clustering."""

from dataclasses import dataclass

import numpy as np

from schemas.profiles import ClusterProfile
from schemas.scores import Scores
from service.clustering.auto.sample import SAMPLE_ROWS
from service.clustering.auto.structure import is_clear
from service.clustering.labellers import NOISE
from service.clustering.result import Clustering
from service.core import strategy
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.explain.cautions import (
    dominant_column,
    warn_of_dominant_columns,
    warn_of_tiny_clusters,
)
from service.explain.columns import Summary
from service.explain.copies import copied_columns
from service.explain.profiles import profiles
from service.explain.verdict import verdict
from service.geometry.points import Points
from service.scores.groups import Groups
from service.scores.internal import BRIEF_SECONDS, internal_scores
from service.tables.features.encoder import Encoder
from service.tables.table import Table

# Profiles hold about this many cells per row shown, within these numbers of clusters.
_PROFILE_CELLS, _FEWEST_PROFILES, _MOST_PROFILES = 100_000, 20, 1000


@dataclass(frozen=True)
class Explanation:
    summary: str | None
    clusters: list[ClusterProfile]
    scores: Scores


def explain(
    table: Table,
    encoder: Encoder,
    points: Points,
    positions: Ints,
    clustering: Clustering,
    context: Context,
) -> Explanation:
    scores = internal_scores(points, clustering.labels, context.stage(0, 0.4))
    labels = np.append(clustering.labels, NOISE)[positions]
    sizes = np.bincount(labels[labels >= 0])
    if not len(sizes):
        context.warn("weak_structure", "No cluster was found: every row is noise.")
        return Explanation(verdict(sizes, len(table), False, [], []), [], scores)

    count = min(len(sizes), _most_profiles(table))
    groups, stage = Groups.of(labels, np.ones(len(labels))), context.stage(0.4, 0.8)
    # The columns of a distance matrix are rows, and describe nothing.
    coordinates = points.metric.laws.coordinates
    columns = [c for c in table.columns if c.describes and (coordinates or c.role != "feature")]
    summaries = (stage if strategy.threads_columns(len(table)) else stage.single()).each(
        lambda column: Summary.of(column, encoder.shaped(column), labels, groups, count), columns
    )
    found = profiles(
        table, points, positions, clustering, summaries, sizes[:count].tolist(), context
    )
    if count < len(sizes):
        context.warn("truncated", f"Only the {count:,} largest clusters have a full profile.")
        rest = enumerate(sizes[count:].tolist(), count)
        found += [ClusterProfile(label=label, size=size) for label, size in rest]
    deciding = []
    if len(sizes) > 1:
        deciding = dominant_column(points, clustering.labels, summaries) or copied_columns(
            summaries, labels
        )
        unscaled = encoder.scale == "none" and points.metric.laws.scale_dependent
        warn_of_dominant_columns(deciding, unscaled, context)
        warn_of_tiny_clusters(sizes, context)
    if not (clear := is_clear(points, clustering.labels, context.stage(0.9, 1))):
        context.warn(
            "weak_structure",
            "There is no clear structure: one group of rows with the same spread can be cut up "
            "about as well. Read these clusters as slices of a continuum.",
        )
    return Explanation(verdict(sizes, len(table), clear, summaries, deciding), found, scores)


def explanation_cost(table: Table) -> Cost:
    rows, width = len(table), len(table.columns)
    sampled = min(3 * BRIEF_SECONDS, rows**2 * (3e-9 + 3e-10 * width))
    return Cost(
        1e-2 + 5e-5 * min(rows, SAMPLE_ROWS) + sampled + width * (2e-4 + 4e-8 * rows),
        rows * (200 + 10 * width),
    )


def _most_profiles(table: Table) -> int:
    return min(max(_PROFILE_CELLS // len(table.columns), _FEWEST_PROFILES), _MOST_PROFILES)
