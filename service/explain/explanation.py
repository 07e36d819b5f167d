"""Profiles, label-free scores and warnings for a finished clustering."""

from dataclasses import dataclass

from schemas.profiles import ClusterProfile, Profile
from schemas.scores import Scores
from service.clustering.auto.sample import SAMPLE_ROWS
from service.clustering.auto.structure import do_touch, is_clear
from service.core.context import Context
from service.core.cost import Cost
from service.explain.cautions import (
    dominant_column,
    warn_of_dominant_columns,
    warn_of_tiny_clusters,
)
from service.explain.copies import copied_columns
from service.explain.profiles import Grouping, describe, description_cost
from service.explain.verdict import Structure, verdict
from service.scores.internal import BRIEF_SECONDS, internal_scores
from service.tables.features.encoder import Encoder
from service.tables.table import Table


@dataclass(frozen=True)
class Explanation:
    summary: str | None
    clusters: list[ClusterProfile]
    profile: Profile | None
    scores: Scores


def explain(table: Table, encoder: Encoder, grouping: Grouping, context: Context) -> Explanation:
    points, labels = grouping.points, grouping.by_row
    scores = internal_scores(points, grouping.labels, context.stage(0, 0.4))
    sizes, rows = grouping.sizes, table.rows_represented
    if not len(sizes):
        context.warn("weak_structure", "No cluster was found: every row is noise.")
        return Explanation(verdict(sizes, rows, "slices", [], []), [], None, scores)

    found, profile, summaries = describe(table, encoder, grouping, context.stage(0.4, 0.9))
    deciding = []
    if len(sizes) > 1:
        deciding = dominant_column(points, grouping.labels, summaries) or copied_columns(
            summaries, labels
        )
        unscaled = encoder.scale == "none" and points.metric.laws.scale_dependent
        warn_of_dominant_columns(deciding, unscaled, context)
        warn_of_tiny_clusters(sizes, grouping.names, context)
    structure: Structure = "slices"
    if is_clear(points, grouping.labels, context.stage(0.9, 1)):
        structure = "touching" if do_touch(points, grouping.labels, context) else "groups"
    elif len(sizes) == 1:
        context.warn("weak_structure", "There is only one cluster, so it shows no structure.")
    else:
        context.warn(
            "weak_structure",
            "There is no clear structure: one group of rows with the same spread can be cut up "
            "about as well. Read these clusters as slices of a continuum.",
        )
    summary = verdict(sizes, rows, structure, summaries, deciding)
    return Explanation(summary, found, profile, scores)


def explanation_cost(table: Table) -> Cost:
    rows, width = len(table), len(table.columns)
    sampled = min(3 * BRIEF_SECONDS, rows**2 * (3e-9 + 3e-10 * width))
    return Cost(1e-2 + 5e-5 * min(rows, SAMPLE_ROWS) + sampled) + description_cost(table)
