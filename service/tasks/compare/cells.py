"""One algorithm under one metric on one dataset, over all the folds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from schemas.operations.compare import CellResult, CompareOptions
from service.core.arrays import Flags, Floats, Ints
from service.tasks.compare.study import Study
from service.tasks.compare.trials import FoldResult, FoldResults, Unit


@dataclass(frozen=True)
class Cell:
    result: CellResult
    by_fold: Floats
    """The ranking score on each fold; NaN unless the cell ran."""
    answers: Ints | None = None
    """The class given to each row while held out; without classes, its cluster in one fit."""

    @property
    def method(self) -> tuple[str, str]:
        return self.result.metric, self.result.algorithm

    def accuracy_on(self, rows: Flags, classes: Ints | None) -> float | None:
        if self.answers is None or classes is None or not rows.any():
            return None
        return float((self.answers == classes)[rows].mean())


def cells_of(study: Study, trials: dict[Unit, FoldResults], options: CompareOptions) -> list[Cell]:
    return [
        _cell(study, metric, algorithm, trials, options)
        for metric in options.metrics or ()
        for algorithm in options.algorithms
    ]


def best_of(cells: Iterable[Cell]) -> Cell | None:
    ran = [cell for cell in cells if cell.result.status == "ok"]
    return max(ran, key=lambda cell: cell.by_fold.mean(), default=None)


def imbalance(sizes: Ints) -> float:
    """The Gini index of the groups that are not empty; 1 if there is only one."""
    sizes = np.sort(sizes[sizes > 0])
    count = len(sizes)
    if count < 2:
        return 1.0
    return float((2 * np.arange(count) - count + 1) @ sizes / ((count - 1) * sizes.sum()))


def _cell(
    study: Study,
    metric: str,
    algorithm: str,
    units: dict[Unit, FoldResults],
    options: CompareOptions,
) -> Cell:
    names = {"dataset": study.name, "metric": metric, "algorithm": algorithm}
    absent, score = np.full(len(study.folds), np.nan), options.ranked_by
    if objection := study.objection(metric, algorithm, options):
        return Cell(CellResult(**names, status="impossible", reason=objection), absent)
    trials: list[FoldResult] = []
    for fold in range(len(study.folds)):
        trial = units[Unit(study.name, metric, fold)][algorithm]
        if isinstance(trial, str) or trial.scores[score] is None:
            reason = f"On fold {fold + 1}: {trial if isinstance(trial, str) else 'no score.'}"
            return Cell(CellResult(**names, status="failed", reason=reason), absent)
        trials.append(trial)

    # Weighted by the folds' sizes, so that accuracy is the share of all rows.
    weights = [len(held_out) for _, held_out in study.folds]
    table = {
        name: np.array([trial.scores[name] for trial in trials], dtype=np.float64)
        for name in trials[0].scores
    }
    scores = {
        name: None if np.isnan(values).any() else float(np.average(values, weights=weights))
        for name, values in table.items()
    }
    answers, sizes = trials[0].answers, [trial.sizes for trial in trials]
    if study.classes is not None:
        answers = np.empty(len(study.rows), np.int64)
        for trial, (_, held_out) in zip(trials, study.folds, strict=True):
            answers[held_out] = trial.answers
    if algorithm == "knn":
        sizes = [np.bincount(answers)]
    result = CellResult(
        **names,
        status="ok",
        score=scores[score],
        spread=float(table[score].std(ddof=1)),
        scores=scores,
        clusters=float(np.mean([np.count_nonzero(own) for own in sizes])),
        imbalance=float(np.mean([imbalance(own) for own in sizes])),
        seconds=round(sum(trial.seconds for trial in trials), 4),
    )
    return Cell(result, table[score], answers)
