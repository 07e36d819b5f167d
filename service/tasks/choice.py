"""Settles what a clustering request leaves open: the algorithm, k, the metric, the preparation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from schemas.algorithms import AlgorithmOptions, AutoAlgorithm, Counted, KMeans
from schemas.candidates import Candidate, CountScore
from schemas.metrics import AutoMetric, Gower
from schemas.operations.cluster import ClusterOptions
from service.clustering.auto.algorithms import contenders
from service.clustering.auto.metric_choice import second_wins
from service.clustering.auto.report import by_k_of, candidates_of
from service.clustering.auto.sample import sample_of
from service.clustering.auto.scoring import Scored
from service.clustering.auto.search import Wanted, rank, ranking_cost
from service.clustering.auto.structure import is_clear
from service.clustering.auto.trials import Trial, View, last_of_each
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.tasks.piles import follows_pile
from service.tasks.space import FeatureSpace
from service.tasks.views import (
    Change,
    alternatives,
    may_hide_categories,
    numbers_alone,
    without_columns,
)


@dataclass(frozen=True)
class Choice:
    change: Change
    algorithm: AlgorithmOptions
    """With its k."""
    k: int
    candidates: list[Candidate]
    by_k: list[CountScore] | None


@dataclass(frozen=True)
class _Sample:
    """The rows that are judged. Other preparations start from these, not from a large table."""

    points: Points
    space: FeatureSpace
    """With the table cut down to those rows and their copies."""
    places: Ints
    """For each row of that table, its place among `points`."""

    @staticmethod
    def of(space: FeatureSpace, context: Context) -> "_Sample":
        points, chosen = sample_of(space.points, context)
        places = np.full(len(space.points), -1)
        places[chosen] = np.arange(len(chosen))
        places = space.by_row(places)
        if len(rows := np.flatnonzero(places >= 0)) < len(places):
            table = space.table.take(rows)
            space = replace(space, table=table, rows=space.rows.take(rows), left_out=None)
        return _Sample(points, space, places[rows])

    def view(
        self, change: Change, algorithms: Sequence[AlgorithmOptions], context: Context
    ) -> View:
        other = self.space.changed(change, context.quiet())
        # Where several of its rows are one row of the sample, the last stands in.
        positions = last_of_each(self.places, other.positions, len(self.points))
        return View(other.points, positions, algorithms)

    def rests_on_piles(self, labels: Ints, context: Context) -> bool:
        """Whether the clusters follow the piles of some columns, and are no groups without them."""
        followed = partial(follows_pile, labels=labels[self.places])
        views = [self.view(own, [], context) for own in without_columns(self.space, followed, 1)]
        return any(not is_clear(own.points, labels[own.counterparts], context) for own in views)


@dataclass(frozen=True)
class Contest:
    """What is to be tried on a table."""

    space: FeatureSpace
    """Under the usual preparation."""
    wanted: Wanted
    algorithms: list[AlgorithmOptions]
    sample: _Sample
    judges: list[Change]
    """Preparations whose graphs judge the trials, but under which nothing is fitted."""
    fitted: int
    """On how many distinct rows the winner will be fitted."""
    changes: Sequence[Change] = ()
    tries_gower: bool = False
    may_slice: bool = False
    """Whether k-means may take over from the winner; see `_slices`."""

    @staticmethod
    def of(
        space: FeatureSpace,
        options: ClusterOptions,
        given: AlgorithmOptions | AutoAlgorithm,
        fitted: int,
        context: Context,
    ) -> "Contest":
        assert isinstance(given, Counted), "the other algorithms leave nothing to choose"
        least = max(options.k_min or 1, min(2, options.k_max or 2))
        share = (options.min_size or 0) / space.row_count
        most = min(options.k_max or fitted, fitted)
        wanted = Wanted(given.k, least, most, share)
        sample = _Sample.of(space, context)
        judges = numbers_alone(sample.space)
        if not isinstance(given, AutoAlgorithm):
            return Contest(space, wanted, [given], sample, judges, fitted)
        algorithms = contenders(space.metric, len(space.points), fitted, given.k, context.limits)
        changes = alternatives(sample.space, options)
        gower = isinstance(options.metric, AutoMetric) and may_hide_categories(space.table)
        return Contest(space, wanted, algorithms, sample, judges, fitted, changes, gower, True)

    @property
    def cost(self) -> Cost:
        one = ranking_cost(self.space.metric, self.fitted, self.algorithms, self.wanted.k)
        others = len(self.changes) + self.tries_gower + (self.may_slice and bool(self.judges))
        return sum([one] * others, one)

    def choose(self, context: Context) -> Choice:
        sample, rows, wanted = self.sample, len(self.space.points), self.wanted
        first = View.first(sample.points, self.algorithms)
        changes: dict[View, Change] = {first: {}}
        changes |= {sample.view(own, self.algorithms, context): own for own in self.changes}
        judges = [sample.view(own, [], context) for own in self.judges]
        ranking = context.stage(0, 0.6 if self.tries_gower else 0.95)
        ranked, beaten = rank([*changes, *judges], wanted, ranking), list[Scored]()
        if self.tries_gower:
            gower = sample.view({"metric": Gower()}, [], context)
            tried = contenders(gower.points.metric, rows, self.fitted, wanted.k, context.limits)
            alone = View.first(gower.points, tried)
            changes[alone] = {"metric": Gower()}
            beaten = rank([alone], wanted, context.stage(0.6, 0.95))
            if beaten and not beaten[0].too_small:
                labels = ranked[0].trial.labels, beaten[0].trial.labels[gower.positions]
                if second_wins((first, gower), labels, context.unmetered()):
                    ranked, beaten = beaten, ranked
        best = ranked[0].trial
        if self.may_slice and best.view is first and (slices := self._slices(best, context)):
            slicer = View.first(sample.points, [KMeans(k=wanted.k)])
            changes[slicer] = {}
            ranked, beaten = rank([slicer, *judges], slices, context.unmetered()), []
        best = ranked[0].trial
        return Choice(
            changes[best.view],
            best.options.model_copy(update={"k": best.k}),
            best.k,
            candidates_of(ranked, beaten[:1], changes, rows),
            None if wanted.k else by_k_of(ranked, context.unmetered()),
        )

    def _slices(self, winner: Trial, context: Context) -> Wanted | None:
        """What to ask of k-means instead, if the winner only sorts the rows by a few values."""
        wanted, sample = self.wanted, self.sample
        if sample.rests_on_piles(winner.labels, context):
            # Two slices would be the pile and the rest again.
            return replace(wanted, k_min=min(max(wanted.k_min, 3), wanted.k_max or 3))
        # With no groups to find, a mixture sorts the rows by their categories and spreads.
        mixed = self.space.table.is_mixed and self.judges
        return wanted if mixed and not is_clear(sample.points, winner.labels, context) else None
