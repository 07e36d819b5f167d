"""Settles what a clustering request leaves open: the algorithm, k, the metric, the preparation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from service.clustering.auto.trials import View
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.geometry.points import Points
from service.tasks.space import FeatureSpace
from service.tasks.views import Change, alternatives, may_hide_categories, numbers_alone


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
        positions = np.zeros(len(self.points), np.int64)
        np.maximum.at(positions, self.places, other.positions)
        return View(other.points, positions, algorithms)


@dataclass(frozen=True)
class Contest:
    """What is to be tried on a table."""

    space: FeatureSpace
    """Under the usual preparation."""
    wanted: Wanted
    algorithms: list[AlgorithmOptions]
    sample: _Sample
    changes: list[Change]
    tries_gower: bool
    may_slice: bool
    """Whether k-means takes over when the winner shows no natural groups."""
    fitted: int
    """On how many distinct rows the winner will be fitted."""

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
        share = (options.min_size or 0) / float(space.points.weights.sum())
        most = min(options.k_max or fitted, fitted)
        wanted = Wanted(given.k, least, most, share)
        sample = _Sample.of(space, context)
        if not isinstance(given, AutoAlgorithm):
            return Contest(space, wanted, [given], sample, [], False, False, fitted)
        algorithms = contenders(space.metric, len(space.points), fitted, given.k, context.limits)
        changes = alternatives(sample.space, options)
        gower = isinstance(options.metric, AutoMetric) and may_hide_categories(space.table)
        mixed = space.table.is_mixed and bool(numbers_alone(sample.space))
        return Contest(space, wanted, algorithms, sample, changes, gower, mixed, fitted)

    @property
    def cost(self) -> Cost:
        one = ranking_cost(self.space.metric, self.fitted, self.algorithms, self.wanted.k)
        return sum([one] * (len(self.changes) + self.tries_gower + self.may_slice), one)

    def choose(self, context: Context) -> Choice:
        sample, rows, wanted = self.sample, len(self.space.points), self.wanted
        first = View.first(sample.points, self.algorithms)
        changes: dict[View, Change] = {first: {}}
        changes |= {sample.view(own, self.algorithms, context): own for own in self.changes}
        judges = [sample.view(own, [], context) for own in numbers_alone(sample.space)]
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
        if (
            self.may_slice
            and best.view is first
            and not is_clear(first.points, best.labels, context)
        ):
            # With no groups to find, a mixture sorts the rows by their categories and spreads.
            slicer = View.first(sample.points, [KMeans(k=wanted.k)])
            changes[slicer] = {}
            ranked, beaten = rank([slicer, *judges], wanted, context.unmetered()), []
        best = ranked[0].trial
        return Choice(
            changes[best.view],
            best.options.model_copy(update={"k": best.k}),
            best.k,
            candidates_of(ranked, beaten[:1], changes, rows),
            None if wanted.k else by_k_of(ranked, context.unmetered()),
        )
