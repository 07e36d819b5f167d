"""Clusters a table, scores the result and explains it."""

from dataclasses import replace
from functools import partial
from math import isnan

import numpy as np

from schemas.algorithms import KMeans
from schemas.base import Cell
from schemas.operations.cluster import ClusterOptions, ClusterResult
from schemas.profiles import ClusterProfile
from service.clustering.labellers import LABELLERS, NOISE, Labeller
from service.clustering.membership import Membership, Prototypes
from service.clustering.min_size import with_min_size
from service.clustering.sampling import fit_sample
from service.clustering.stability import refitted_tables, stability
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost, check_result_size
from service.explain.explanation import Explanation, explain, explanation_cost
from service.explain.profiles import Grouping
from service.geometry.points import Points
from service.scores.external import clustering_scores
from service.tasks.align import plan_alignment
from service.tasks.fit import Fitted, plan_fit
from service.tasks.labelling import blanked, labelled, labelled_extent
from service.tasks.model import Model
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
    explains = options.explain or options.plot == "profile"

    def run() -> Outcome:
        fitting = 0.3 if options.details else 0.8
        fitted = fit(context.stage(0, fitting))
        space, clustering = fitted.space, fitted.clustering
        if not clustering.converged:
            context.warn("not_converged", "The labels were still changing at the last step.")
        alignment = align(fitted.labels, context.unmetered()) if align else None
        fitted = replace(fitted, aligned=alignment.numbers) if alignment else fitted
        described = _describe(fitted, explains, context.stage(fitting, fitting + 0.1))
        clusters, prototypes, found, model = described.clusters, None, None, None
        labeller = clustering.labeller.renumbered(fitted.numbers)
        if options.details or options.save:
            prototypes = Prototypes.of(space.points, clustering, context.unmetered())
            prototypes = prototypes.renumbered(fitted.numbers)
        if prototypes and options.details:
            found = _details(fitted, prototypes, labeller, context.unmetered())
            clusters = _with_stability(clusters, fitted, options, context.stage(fitting + 0.1, 1))
        used = space.resolved(options, algorithm=clustering.options, sample=fitted.sample)
        if options.save:
            unused = alignment.first_unused if alignment else 0
            rule = _LABELLER_NAMES[type(labeller)]
            model = Model.of(space, used, rule, vars(labeller), None, prototypes, unused)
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
            migration=alignment.migration if alignment else None,
        )
        outcome = labelled(result, common_fields(table, used, context), fitted.labels, found, table)
        return replace(outcome, subject=fitted, model=model)

    cost += explanation_cost(table) if explains else Cost()
    return Plan(cost, run, labelled_extent(table, options.details))


def _describe(fitted: Fitted, explains: bool, context: Context) -> Explanation:
    space, labels = fitted.space, fitted.labels
    target = space.table.target
    scores = {} if target is None else clustering_scores(target.codes, labels, context)
    if not explains:
        sizes = enumerate(np.bincount(labels[labels != NOISE]).tolist())
        bare = [ClusterProfile(label=label, size=size) for label, size in sizes if size]
        return Explanation(None, bare, None, scores)
    clustering, rule = fitted.clustering, space.metric.laws.center
    if isinstance(clustering.options, KMeans) and clustering.options.center != "auto":
        rule = clustering.options.center
    listed = np.argsort(fitted.numbers[:-1])
    grouping = Grouping(
        space.points,
        space.positions,
        clustering.labels,
        fitted.names,
        listed,
        rule,
        clustering.medoids,
    )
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
        least = int((options.min_size or 0) * some.weights.sum() / points.weights.sum())
        clustering = fit_sample(some, algorithm, fitted.sample, context)
        return with_min_size(some, clustering, least, context.unmetered()).labels

    k = getattr(algorithm, "k", None)
    found = stability(points, fitted.clustering.labels, k, refit, context).tolist()
    by_label: dict[Cell, float] = dict(zip(fitted.names, found, strict=True))
    return [
        own if isnan(value := by_label[own.label]) else own.model_copy(update={"stability": value})
        for own in clusters
    ]
