"""Puts the trials into words."""

from collections.abc import Mapping, Sequence
from typing import Any

from schemas.candidates import Candidate, CountScore
from service.clustering.auto.evidence import mean_silhouette
from service.clustering.auto.scoring import Scored
from service.clustering.auto.trials import View
from service.core.context import Context


def candidates_of(
    ranked: Sequence[Scored],
    beaten: Sequence[Scored],
    preparations: Mapping[View, dict[str, Any]],
    rows: int,
) -> list[Candidate]:
    """Each algorithm's best trial under each view. `beaten` is the best of a metric that lost."""
    best: dict[tuple[View, str], Scored] = {}
    for own in ranked:
        best.setdefault((own.trial.view, own.trial.options.algorithm), own)
    winner, *losers = best.values()
    elsewhere = (
        "The best under this metric, whose scores compare only with its own. Gower is chosen when "
        "its clusters rest on several categories, are clearly better on its own neighbours, and "
        "are no worse on Euclidean ones."
    )
    reasons = [
        (winner, _won(winner, rows)),
        *((own, _lost(own, winner)) for own in losers),
        *((own, elsewhere) for own in beaten),
    ]
    return [
        Candidate(
            algorithm=own.trial.options.algorithm,
            metric=own.trial.view.points.metric.options.metric,
            shared_unit=preparations[own.trial.view].get("shared_unit"),
            k=own.trial.k,
            chosen=own is winner,
            score=round(own.score, 3),
            cut=round(own.evidence.cut, 6),
            balance=round(own.evidence.balance, 6),
            gap=own.gap and round(own.gap, 3),
            silhouette=round(own.terms["silhouette"], 3) if "silhouette" in own.terms else None,
            reason=reason,
        )
        for own, reason in reasons
    ]


def by_k_of(ranked: Sequence[Scored], context: Context) -> list[CountScore]:
    """The best trial at each k. Silhouettes are all measured as the winner's is."""
    view, best = ranked[0].trial.view, {own.trial.k: own for own in reversed(ranked)}

    def described(k: int) -> CountScore:
        labels = best[k].trial.labels[view.counterparts]
        return CountScore(
            k=k,
            score=round(best[k].score, 3),
            silhouette=round(mean_silhouette(view.points, labels, context.single()), 3),
            algorithm=best[k].trial.options.algorithm,
            too_small=best[k].too_small,
        )

    return context.each(described, sorted(best))


def _won(own: Scored, rows: int) -> str:
    sampled = len(own.trial.labels)
    where = f" on a sample of {sampled:,} rows" if sampled < rows else ""
    if own.trial.k == 1:
        return "There is only one way to form one cluster."
    if "silhouette" in own.terms:
        return "Best silhouette, which decides when there are too few rows to go by neighbours."
    return (
        f"Best score{where}: {own.evidence.cut:.2%} of the edges between neighbours cross a "
        f"border, and the smallest cluster has {own.evidence.balance:.0%} of the mean size."
    )


def _lost(own: Scored, winner: Scored) -> str:
    if own.too_small and not winner.too_small:
        return "Its smallest cluster has too few rows."
    if own.score == winner.score:
        return "As good as the winner, which was tried first."
    name, k = winner.trial.options.algorithm, winner.trial.k
    parts_better = f"The neighbour graph parts more clearly into {k} than into {own.trial.k}."
    return {
        "silhouette": "Its silhouette is lower.",
        "cut": "Cuts more edges between neighbours.",
        "modularity": "Its clusters hold fewer of the edges between neighbours beyond chance.",
        "balance": f"Its smallest cluster has only {own.evidence.balance:.0%} of the mean size.",
        "likelihood": "A Gaussian for each of its clusters accounts less well for the rows.",
        "gap": parts_better,
        "fine_gap": parts_better,
        "tree": "Genie is trusted in few columns, and not in many.",
        "few_clusters": f"Not enough better than {k} clusters, which have more border to cut.",
        "model": f"Not enough better than {name}, whose borders are simpler.",
        "separate": "Its clusters touch, and the winner's don't.",
    }[max(own.parts, key=lambda term: winner.parts[term] - own.parts[term])]
