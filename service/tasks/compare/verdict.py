"""Ranks the methods, says how sure that is, and recommends one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from schemas.algorithms import AutoAlgorithm
from schemas.operations.compare import CompareOptions, Standing
from schemas.options import TableOptions
from service.core.context import Context
from service.core.errors import UnusableError
from service.scores.significance import Analysis, analyse, ranks, within_noise_of
from service.tasks.compare.cells import Cell
from service.tasks.compare.study import Study

# Equal scores summed in another order differ past this many decimals.
_DECIMALS = 12
_NAMED_RIVALS = 3


@dataclass(frozen=True)
class Verdict:
    ranking: list[Standing]
    analysis: Analysis | None
    """Across datasets, when there are several, and several methods."""


def judge(datasets: list[list[Cell]], alpha: float) -> Verdict:
    """Each dataset has the same cells in the same order, which also settles ties."""
    scores = np.array([[cell.result.score for cell in own] for own in datasets], dtype=np.float64)
    ran = ~np.isnan(scores)
    if not ran.any():
        first = datasets[0][0].result
        raise UnusableError(f"No cell could run. {first.metric}/{first.algorithm}: {first.reason}")
    kept, methods = np.flatnonzero(ran.any(axis=1)), np.flatnonzero(ran.any(axis=0))
    cells = [datasets[kept[0]][method] for method in methods]
    scores = scores[np.ix_(kept, methods)].round(_DECIMALS)
    names = ["/".join(cell.method) for cell in cells]
    means, mean_ranks = np.nanmean(scores, axis=0), ranks(scores).mean(axis=0)
    order, analysis = np.lexsort((-means, mean_ranks)), None
    if len(scores) == 1:
        spreads = [cell.result.spread for cell in cells]
        close = within_noise_of(order[0], np.column_stack([cell.by_fold for cell in cells]), alpha)
    else:
        spreads = np.ma.masked_invalid(scores).std(axis=0, ddof=1).filled(0).tolist()
        analysis = analyse(scores, names, alpha) if len(names) > 1 else None
        pairs = analysis.pairs if analysis else []
        beaten = [
            pair.worse for pair in pairs if pair.significant and pair.better == names[order[0]]
        ]
        close = ~np.isin(names, beaten)
    ranking = [
        Standing(
            name=names[at],
            metric=cells[at].result.metric,
            algorithm=cells[at].result.algorithm,
            score=means[at],
            spread=spreads[at],
            mean_rank=mean_ranks[at],
            within_noise=bool(close[at]),
        )
        for at in order
    ]
    return Verdict(ranking, analysis)


def summarize(verdict: Verdict, score: str, context: Context) -> str:
    best, *others = verdict.ranking
    verb = "ranks first, with" if others else "has"
    opening = f"{best.name} {verb} a mean {score} of {best.score:.3f}."
    if any(warning.code == "weak_structure" for warning in context.warnings):
        opening += " Where there is no clear structure (see `warnings`), the order says little."
    rivals = [standing.name for standing in others if standing.within_noise]
    if not rivals:
        return opening + (" Its lead over every other method is beyond noise." if others else "")
    named = ", ".join(rivals[:_NAMED_RIVALS])
    if len(rivals) > _NAMED_RIVALS:
        named += f" and {len(rivals) - _NAMED_RIVALS} more"
    everyone = len(rivals) == len(others) > 1
    doubt = f"Its lead over {'every other method' if everyone else named} is within noise."
    context.warn("within_noise", f"{best.name} ranks first. {doubt}")
    return f"{opening} {doubt}"


def recommend(verdict: Verdict, studies: list[Study], options: CompareOptions) -> dict[str, Any]:
    """With the caller's own table options, so that /v1/cluster reads the table as this did."""
    ranking = verdict.ranking
    best = next((own for own in ranking if own.algorithm != "knn"), ranking[0])
    given = options.model_dump(include=set(TableOptions.model_fields), exclude_defaults=True)
    given.pop("format", None)
    space = next(study.spaces[best.metric] for study in studies if best.metric in study.spaces)
    counts = {study.k for study in studies}
    k = counts.pop() if len(counts) == 1 else None
    algorithm = (
        AutoAlgorithm(k=k) if best.algorithm == "knn" else options.algorithm(best.algorithm, k)
    )
    return {
        **options.metric(best.metric).model_dump(exclude_none=True),
        "algorithm": algorithm.algorithm,
        **algorithm.model_dump(exclude_defaults=True),
        **given,
        "scale": space.options.scale,
    }
