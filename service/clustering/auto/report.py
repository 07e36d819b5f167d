"""Puts the trials into words."""

from schemas.candidates import Candidate
from service.clustering.auto.trials import Trial


def candidates_of(trials: list[Trial], rows: int, beaten: list[Trial]) -> list[Candidate]:
    """From trials that come best first, and the best of each metric that lost."""
    winner, *losers = trials
    elsewhere = (
        "The best under this metric, scored here on the chosen metric's neighbours. Gower is "
        "chosen when it is clearly better on its own neighbours and no worse on Euclidean ones."
    )
    return [
        _candidate(winner, _won(winner, rows), chosen=True),
        *(_candidate(trial, _lost(trial, winner)) for trial in losers),
        *(_candidate(trial, elsewhere) for trial in beaten),
    ]


def _candidate(trial: Trial, reason: str, *, chosen: bool = False) -> Candidate:
    return Candidate(
        algorithm=trial.options.algorithm,
        metric=trial.points.metric.options.metric,
        k=trial.k,
        chosen=chosen,
        score=round(trial.score, 3),
        cut=round(trial.evidence.cut, 6),
        balance=round(trial.evidence.balance, 6),
        gap=trial.gap and round(trial.gap, 3),
        silhouette=trial.silhouette and round(trial.silhouette, 3),
        reason=reason,
    )


def _won(trial: Trial, rows: int) -> str:
    where = f" on a sample of {len(trial.points):,} rows" if len(trial.points) < rows else ""
    if trial.k == 1:
        return "There is only one way to form one cluster."
    if trial.silhouette is not None:
        return "Best silhouette, which decides when there are too few rows to go by neighbours."
    return (
        f"Best score{where}: {trial.evidence.cut:.2%} of the edges between neighbours cross a "
        f"border, and the smallest cluster has {trial.evidence.balance:.0%} of the mean size."
    )


def _lost(trial: Trial, winner: Trial) -> str:
    if trial.score == winner.score:
        return "As good as the winner, which was tried first."
    ours, theirs = trial.terms, winner.terms
    return {
        "silhouette": "Its silhouette is lower.",
        "cut": f"Cuts more edges between neighbours: {trial.evidence.cut:.2%} against "
        f"{winner.evidence.cut:.2%}.",
        "balance": f"Its smallest cluster has only {trial.evidence.balance:.0%} of the mean size.",
        "model": f"Not enough better than {winner.options.algorithm}, whose borders are simpler.",
        "count": f"The neighbour graph parts more clearly into {winner.k} than into {trial.k}.",
    }[max(ours, key=lambda term: theirs[term] - ours[term])]
