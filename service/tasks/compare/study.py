"""One dataset, ready to be compared on. Every metric sees the same rows in the same folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from schemas.operations.compare import CompareOptions
from service.core.arrays import Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.knn.folds import split_folds
from service.tables.table import Table
from service.tasks.fit import clustering_space
from service.tasks.sample import sample_rows
from service.tasks.space import FeatureSpace

_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Study:
    name: str
    rows: Ints
    """The rows used, as places in the table that was sent."""
    classes: Ints | None
    """Of those rows, as codes from 0 with none unused."""
    folds: list[tuple[Ints, Ints]]
    """The training and the held-out rows, as places in `rows`."""
    spaces: dict[str, FeatureSpace]
    """By metric."""
    refusals: dict[str, str]
    """Why each of the other metrics can't measure this table."""
    k: int | None

    @classmethod
    def of(cls, name: str, table: Table, options: CompareOptions, context: Context) -> Self:
        known = np.zeros(len(table), np.int64) if table.target is None else table.target.codes
        _check(known, table.target is not None)
        rows, positions = sample_rows(table, known, options.sample, options.matrix, context.rng(1))
        if len(rows) < (known >= 0).sum():
            context.warn(
                "sampled",
                f"`{name}` is compared on {len(rows):,} of its rows; `sample` sets how many.",
            )
        classes = np.unique(known[rows], return_inverse=True)[1]
        count = _fold_count(name, classes, options, context)
        folds = split_folds(positions, classes, count, context.rng())
        spaces, refusals = {}, {}
        for metric in options.metrics or ():
            try:
                spaces[metric] = _space(table, rows, metric, options, context)
            except UnusableError as error:
                refusals[metric] = str(error)
        if table.target is None:
            return cls(name, rows, None, folds, spaces, refusals, options.k)
        k = options.k or int(classes.max()) + 1
        return cls(name, rows, classes, folds, spaces, refusals, k)

    def objection(self, metric: str, algorithm: str, options: CompareOptions) -> str | None:
        """Why this pair can't run at all, if it can't."""
        if metric in self.refusals or algorithm == "knn":
            return self.refusals.get(metric)
        need = options.algorithm(algorithm, None).objection(options.metric(metric).laws)
        return need and f"{algorithm} needs {need}, which {metric} lacks."


def _check(classes: Ints, targeted: bool) -> None:
    sizes = np.bincount(classes[classes >= 0])
    if sizes.sum() < _FEWEST_ROWS:
        raise UnusableError(
            f"A comparison needs at least {_FEWEST_ROWS} rows{' with a class' * targeted}."
        )
    if targeted and not 1 < np.count_nonzero(sizes) < sizes.sum():
        raise UnusableError(
            "`target` must hold two or more classes, and repeat them. Name another column, or "
            "`ignore` this one to compare without classes."
        )


def _fold_count(name: str, classes: Ints, options: CompareOptions, context: Context) -> int:
    """Scores of a partition mean nothing on a handful of rows, so small tables get fewer folds."""
    wanted, most = options.folds or 5, len(classes)
    if options.target is not None:
        wanted = options.folds or 10
        if options.algorithms != ["knn"]:
            most = max(len(classes) // max(int(classes.max()) + 1, _FEWEST_ROWS), 2)
    if wanted > most:
        context.warn("option_adjusted", f"`{name}` has rows enough for only {most} folds.")
    return min(wanted, most)


def _space(
    table: Table, rows: Ints, metric: str, options: CompareOptions, context: Context
) -> FeatureSpace:
    algorithms = [options.algorithm(name, None) for name in options.algorithms if name != "knn"]
    # Fitted whole, so that it refuses what /v1/cluster would, and names rows by their own numbers.
    whole = clustering_space(table, options, options.metric(metric), algorithms, context)
    return replace(whole, table=table.take(rows), rows=whole.rows.take(rows))
