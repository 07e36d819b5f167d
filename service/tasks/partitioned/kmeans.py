"""Lloyd's steps over all the partitions, from the centres that a sample gave.

A cluster's new centre is the centre of its centres in each partition, weighted by their rows. For
means that is exact. For medians, modes and medoids it is close, and is kept only if it is better.
A medoid stays a row of the sample, from which the result shows it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from schemas.algorithms import KMeans
from schemas.metrics import CenterRule
from schemas.tables import ReadOptions
from service.clustering.centers import centers, unit_length
from service.clustering.kmeans.assignment import move_means
from service.clustering.kmeans.lloyd import center_rule
from service.clustering.labellers import NOISE, Anchors
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.metrics.base import Metric
from service.metrics.haversine import EARTH_RADIUS, Haversine
from service.tables.features.empty_rows import skip_empty_rows
from service.tables.features.encoder import Encoder
from service.tables.raw_table import RawTable
from service.tasks.fit import Fitted
from service.tasks.partitioned.passes import Source
from service.tasks.partitioned.sizes import row_weights
from service.tasks.space import place

# The passes end when one lowers the objective by less than this share.
_TOLERANCE = 2e-3
_MOST_PASSES = 20
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Centers:
    metric: Metric
    rows: Floats
    rule: CenterRule

    @staticmethod
    def of(fitted: Fitted) -> "Centers | None":
        """None unless it was fitted by k-means."""
        options, anchors = fitted.clustering.options, fitted.clustering.labeller
        if not isinstance(options, KMeans) or not isinstance(anchors, Anchors):
            return None
        metric = fitted.space.metric
        return Centers(metric, anchors.rows.whole(), center_rule(options, metric))

    @property
    def are_means(self) -> bool:
        return self.rule in ("mean", "direction")

    @property
    def are_directions(self) -> bool:
        return self.metric.laws.center == "direction"

    def assign(self, rows: Rows, context: Context) -> tuple[Ints, Floats]:
        """Each row's nearest centre, and what the row adds to the objective."""
        found = nearest(Index(self.metric, Rows(self.rows)), rows, 1, context)
        distances = found.distances[:, 0]
        if self.are_means and isinstance(self.metric, Haversine):
            distances = 2 * np.sin(distances / (2 * EARTH_RADIUS)) ** 2  # 1 − cos, as under cosine.
        # An angular distance is a square already: half of that between the unit rows.
        is_squared = self.are_means and not self.are_directions
        return found.indices[:, 0], distances * distances if is_squared else distances

    def among(
        self, rows: Rows, weights: Floats, labels: Ints, context: Context
    ) -> tuple[Ints, Floats, Floats]:
        """The clusters that have any of these rows, their weights and their centres."""
        sizes = np.bincount(labels, weights, len(self.rows)).astype(np.float64)
        present, places = np.flatnonzero(sizes), np.cumsum(sizes > 0) - 1
        if not self.are_means:
            points = Points(self.metric, rows, weights)
            found = centers(points, places[labels], len(present), self.rule, context)
            return present, sizes[present], found
        # In blocks, which need no copy of the rows. Means of directions keep their lengths.
        shifts, step = np.zeros_like(self.rows), max(_BLOCK_ROWS, 8 * len(self.rows))
        for at in (slice(start, start + step) for start in range(0, len(rows), step)):
            sums, counts = np.zeros_like(shifts), np.zeros_like(sizes)
            unlabelled = np.full_like(labels[at], -1)
            means = move_means(rows.read(at), weights[at], unlabelled, labels[at], sums, counts)
            shifts += (means - self.rows) * counts[:, None]
        return present, sizes[present], self.rows[present] + shifts[present] / sizes[present, None]


class _Share(NamedTuple):
    objective: float
    clusters: Ints
    sizes: Floats
    centers: Floats


def finish_kmeans(fitted: Fitted, start: Centers, source: Source, context: Context) -> Fitted:
    """The clusters are then numbered by their sizes over all the rows."""
    clustering, current, points = fitted.clustering, start, fitted.space.points
    searching = context.quiet().unmetered()

    def in_sample(rows: Floats) -> Ints:
        return nearest(Index(start.metric, points.rows), Rows(rows), 1, searching).indices[:, 0]

    assert isinstance(clustering.options, KMeans)
    best, lowest, converged = start, np.inf, False
    for step in range(min(clustering.options.max_iter, _MOST_PASSES)):
        stage = context.quiet().stage(1 - 0.5**step, 1 - 0.5 ** (step + 1))
        job = fitted.space.encoder, source.options, current
        shares = source.scan(f"kmeans-{step}", _share, job, stage)
        objective, moved = sum(share.objective for share in shares), current.rows.copy()
        labels, weights, rows = map(np.concatenate, [*zip(*shares, strict=True)][1:])
        present, sizes, found = current.among(Rows(rows), weights, labels, context.unmetered())
        moved[present] = unit_length(found) if start.are_directions else found
        if start.rule == "medoid":
            moved = points.rows.read(in_sample(moved))
        converged = objective >= (1 - _TOLERANCE) * lowest
        if objective < lowest:
            best, lowest, counts = current, objective, np.bincount(present, sizes, len(moved))
        if start.rule == "mean" and start.metric.laws.euclidean_space:
            # Here a step's gain is known without another pass.
            gain = sizes @ np.square(moved - current.rows)[present].sum(axis=1)
            best, converged = replace(start, rows=moved), gain <= _TOLERANCE * objective
        if converged:
            break
        current = replace(start, rows=moved)
    anchors = replace(clustering.labeller, rows=Rows(best.rows))  # type: ignore[call-arg]
    owned = anchors.labels != NOISE
    totals = np.bincount(anchors.labels[owned], counts[owned], clustering.labels.max() + 1)
    labels = _relabelled(clustering.labels, anchors.labels[best.assign(points.rows, searching)[0]])
    medoids = clustering.medoids
    if medoids is not None:
        medoids = medoids.copy()
        medoids[anchors.labels[owned]] = in_sample(best.rows[owned])
    clustering = replace(
        clustering, labels=labels, labeller=anchors, converged=converged, medoids=medoids
    )
    return replace(fitted, clustering=clustering.by_falling_size(row_weights(labels, totals)))


def _relabelled(old: Ints, new: Ints) -> Ints:
    """The new labels, but a cluster that would have no row left to show it keeps its old ones."""
    new = np.where(new == NOISE, old, new)
    while len(lost := np.setdiff1d(old, new)):
        new = np.where(np.isin(old, lost), old, new)
    return new


def _share(
    job: tuple[Encoder, ReadOptions, Centers], raw: RawTable, _: int, context: Context
) -> _Share:
    encoder, options, current = job
    table, empty = skip_empty_rows(encoder.read(raw, options, context, features_only=True), context)
    rows = place(encoder, current.metric, table, context)
    if empty is not None and not len(rows := rows.take(~empty)):
        return _Share(0, np.empty(0, np.int64), np.empty(0), current.rows[:0])
    labels, costs = current.assign(rows, context)
    return _Share(float(costs.sum()), *current.among(rows, np.ones(len(rows)), labels, context))
