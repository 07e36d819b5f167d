"""Clusters a table, scores the result and explains it."""

from dataclasses import dataclass, replace
from functools import partial
from math import isnan

import numpy as np

from schemas.algorithms import KMeans
from schemas.base import Cell
from schemas.operations.cluster import ClusterOptions, ClusterResult
from schemas.profiles import ClusterProfile
from service.clustering.kmeans.lloyd import center_rule
from service.clustering.labellers import LABELLERS, Labeller
from service.clustering.membership import Membership, Prototypes
from service.clustering.min_size import with_min_size
from service.clustering.sampling import fit_sample
from service.clustering.stability import refitted_tables, stability
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.explain.census import Census
from service.explain.explanation import Explanation, explain, explanation_cost
from service.explain.profiles import Grouping
from service.geometry.points import Points
from service.scores.external import clustering_scores
from service.tasks.align import Align, Alignment, plan_alignment
from service.tasks.fit import Fitted, plan_fit
from service.tasks.labelling import blanked, labelled, labelled_extent
from service.tasks.model import Model
from service.tasks.pictures import plots_of
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.space import read_table

_LABELLER_NAMES = {kind: name for name, kind in LABELLERS.items()}


def plan(inputs: Inputs, options: ClusterOptions, context: Context) -> Plan:
    table = read_table(inputs.data, options, context)
    cost, fit = plan_fit(table, options, context)
    if options.details:
        check_result_size(5 * len(table), context.limits, "Send fewer rows, or drop `details`")
        refits = refitted_tables(len(table), getattr(options.algorithm, "k", None))
        cost += Cost(refits * cost.seconds)
    if options.details or options.save:
        cost += Cost(2e-3 + 2e-6 * len(table), 200 * len(table))
    align = None
    if inputs.model is not None:
        aligning, align = plan_alignment(inputs.model, inputs.data, options, context)
        cost += aligning

    def run() -> Outcome:
        fitting = 0.3 if options.details else 0.8
        settled = Settled.of(fit(context.stage(0, fitting)), options, align, context)
        return settled.outcome(context.stage(fitting, 1))

    cost += explanation_cost(table) if explains(options) else Cost()
    return Plan(cost, run, labelled_extent(table, options.details))


def explains(options: ClusterOptions) -> bool:
    return options.explain or options.plot == "profile"


@dataclass(frozen=True)
class Settled:
    """A fitted clustering with its final numbers, and all that is needed to label other rows."""

    fitted: Fitted
    used: ClusterOptions
    labeller: Labeller
    prototypes: Prototypes | None
    alignment: Alignment | None

    @staticmethod
    def of(
        fitted: Fitted, options: ClusterOptions, align: Align | None, context: Context
    ) -> "Settled":
        space, clustering, prototypes = fitted.space, fitted.clustering, None
        if not clustering.converged:
            context.warn("not_converged", "The labels were still changing at the last step.")
        alignment = align(fitted.labels, context.unmetered()) if align else None
        fitted = replace(fitted, aligned=alignment.numbers) if alignment else fitted
        if options.details or options.save:
            prototypes = Prototypes.of(space.represented, clustering, context.unmetered())
            prototypes = prototypes.renumbered(fitted.numbers)
        used = space.resolved(options, algorithm=clustering.options, sample=fitted.sample)
        labeller = clustering.labeller.renumbered(fitted.numbers)
        return Settled(fitted, used, labeller, prototypes, alignment)

    def model(self) -> Model:
        rule, state = _LABELLER_NAMES[type(self.labeller)], vars(self.labeller)
        unused = self.alignment.first_unused if self.alignment else 0
        return Model.of(self.fitted.space, self.used, rule, state, None, self.prototypes, unused)

    def grouping(self, census: Census | None = None) -> Grouping:
        fitted, space, clustering = self.fitted, self.fitted.space, self.fitted.clustering
        rule = space.metric.laws.center
        if isinstance(clustering.options, KMeans):
            rule = center_rule(clustering.options, space.metric)
        return Grouping(
            space.points,
            space.positions,
            clustering.labels,
            fitted.names,
            np.argsort(fitted.numbers[:-1]),
            rule,
            clustering.medoids,
            census,
        )

    def outcome(self, context: Context, census: Census | None = None) -> Outcome:
        """With a `census`, the table is a sample, and the clusters are told by all the rows."""
        fitted, options, clustering = self.fitted, self.used, self.fitted.clustering
        described = self._describe(census, context.stage(0, 0.15 if options.details else 1))
        clusters, found, table = described.clusters, None, fitted.space.table
        if self.prototypes and options.details:
            found = _details(fitted, self.prototypes, self.labeller, context.unmetered())
            clusters = _with_stability(clusters, fitted, options, context.stage(0.15, 1))
        result = partial(
            ClusterResult,
            summary=described.summary,
            clusters=clusters,
            profile=described.profile,
            scores=described.scores,
            converged=clustering.converged,
            objective=clustering.objective,
            recall=clustering.recall,
            candidates=fitted.candidates,
            by_k=fitted.by_k,
            plots=plots_of(fitted, described.profile),
            migration=self.alignment.migration if self.alignment else None,
        )
        fields = common_fields(table, options, context)
        outcome = labelled(result, fields, fitted.labels, found, table)
        return replace(outcome, subject=fitted, model=self.model() if options.save else None)

    def _describe(self, census: Census | None, context: Context) -> Explanation:
        space, grouping, scores = self.fitted.space, self.grouping(census), {}
        if (target := space.table.target) is not None:
            rows = space.table.uniform_rows
            scores = clustering_scores(target.codes[rows], self.fitted.labels[rows], context)
        if not explains(self.used):
            names, sizes = grouping.names, grouping.sizes.tolist()
            bare = [ClusterProfile(label=names[at], size=sizes[at]) for at in grouping.listed]
            return Explanation(None, bare, None, scores)
        found = explain(space.table, space.encoder, grouping, context)
        return replace(found, scores=scores | found.scores)


def _details(
    fitted: Fitted, prototypes: Prototypes, labeller: Labeller, context: Context
) -> Membership:
    space, labels = fitted.space, fitted.numbers[fitted.clustering.labels]
    found = prototypes.measure(space.metric, labeller, space.points.rows, labels, context)
    return blanked(Membership._make(own[space.positions] for own in found), space.positions < 0)


def _with_stability(
    clusters: list[ClusterProfile], fitted: Fitted, options: ClusterOptions, context: Context
) -> list[ClusterProfile]:
    points, algorithm = fitted.space.points, fitted.clustering.options

    def refit(some: Points, context: Context) -> Ints:
        least = int((options.min_size or 0) * some.weights.sum() / fitted.space.row_count)
        clustering = fit_sample(some, algorithm, fitted.sample, context)
        return with_min_size(some, clustering, least, context.unmetered()).labels

    k = getattr(algorithm, "k", None)
    found = stability(points, fitted.clustering.labels, k, refit, context).tolist()
    by_label: dict[Cell, float] = dict(zip(fitted.names, found, strict=True))
    return [
        own if isnan(value := by_label[own.label]) else own.model_copy(update={"stability": value})
        for own in clusters
    ]
