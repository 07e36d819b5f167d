"""Puts the trials into words."""

from schemas.candidates import Candidate
from service.clustering.auto.trials import Trial


def candidates_of(trials: list[Trial], sampled: int | None) -> list[Candidate]:
    """From trials that come best first, made on a sample of `sampled` rows if that is given."""
    return [
        Candidate(
            algorithm=trial.options.algorithm,
            metric=trial.metric,
            k=trial.k,
            chosen=trial is trials[0],
            score=round(trial.score, 3),
            cut=round(trial.evidence.cut, 6),
            balance=round(trial.evidence.balance, 6),
            gap=trial.gap and round(trial.gap, 3),
            reason=_won(trial, sampled) if trial is trials[0] else _lost(trial, trials[0]),
        )
        for trial in trials
    ]


def _won(trial: Trial, sampled: int | None) -> str:
    where = f" on a sample of {sampled:,} rows" if sampled else ""
    if trial.k == 1:
        return "There is only one way to form one cluster."
    return (
        f"Best score{where}: {trial.evidence.cut:.1%} of the ties between neighbours cross a "
        f"border, and the smallest cluster has {trial.evidence.balance:.0%} of the mean size."
    )


def _lost(trial: Trial, winner: Trial) -> str:
    if trial.score == winner.score:
        return "As good as the winner, which was tried first."
    ours, theirs = trial.terms, winner.terms
    return {
        "cut": f"Cuts more ties between neighbours: {trial.evidence.cut:.2%} against "
        f"{winner.evidence.cut:.2%}.",
        "balance": f"Its smallest cluster has only {trial.evidence.balance:.0%} of the mean size.",
        "model": f"Not enough better than {winner.options.algorithm}, whose borders are simpler.",
        "count": f"The neighbour graph parts more clearly into {winner.k} than into {trial.k}.",
    }[max(ours, key=lambda term: theirs[term] - ours[term])]
