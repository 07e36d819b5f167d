"""Clusters a table, scores the result and explains it."""

from dataclasses import replace

import numpy as np

from schemas.operations.cluster import ClusterOptions, ClusterResult
from schemas.profiles import ClusterProfile
from service.clustering.labellers import LABELLERS, NOISE
from service.clustering.membership import Prototypes
from service.core.context import Context
from service.core.cost import Cost
from service.explain.explanation import Explanation, explain, explanation_cost
from service.scores.external import clustering_scores
from service.tables.write import table_with_answer
from service.tasks.fit import Fitted, plan_fit
from service.tasks.model import Model
from service.tasks.plan import Inputs, Outcome, Plan, common_fields
from service.tasks.space import read_table

_LABELLER_NAMES = {kind: name for name, kind in LABELLERS.items()}


def plan(inputs: Inputs, options: ClusterOptions, context: Context) -> Plan:
    table = read_table(inputs.data, options, context)
    cost, fit = plan_fit(table, options, context)

    def run() -> Outcome:
        fitted = fit(context.stage(0, 0.9))
        space, clustering, labels = fitted.space, fitted.clustering, fitted.labels
        if not clustering.converged:
            context.warn("not_converged", "The labels were still changing at the last step.")
        described = _describe(fitted, options, context.stage(0.9, 1))
        used = space.resolved(options, algorithm=clustering.options, sample=fitted.sample)
        result = ClusterResult(
            labels=labels,
            summary=described.summary,
            clusters=described.clusters,
            scores=described.scores,
            converged=clustering.converged,
            objective=clustering.objective,
            recall=clustering.recall,
            candidates=fitted.candidates,
            by_k=fitted.by_k,
            **common_fields(table, used, context),
        )
        labeller, model = clustering.labeller, None
        if options.save:
            prototypes = Prototypes.of(space.points, clustering, context.unmetered())
            rule = _LABELLER_NAMES[type(labeller)]
            model = Model.of(space, used, rule, vars(labeller), prototypes=prototypes)
        return Outcome(
            result, labels, lambda: table_with_answer(table.raw, "cluster", labels), fitted, model
        )

    return Plan(cost + (explanation_cost(table) if options.explain else Cost()), run)


def _describe(fitted: Fitted, options: ClusterOptions, context: Context) -> Explanation:
    space, labels = fitted.space, fitted.labels
    target = space.table.target
    scores = {} if target is None else clustering_scores(target.codes, labels, context)
    if not options.explain:
        sizes = np.bincount(labels[labels != NOISE]).tolist()
        bare = [ClusterProfile(label=label, size=size) for label, size in enumerate(sizes)]
        return Explanation(None, bare, scores)
    found = explain(
        space.table, space.encoder, space.points, space.positions, fitted.clustering, context
    )
    return replace(found, scores=scores | found.scores)
