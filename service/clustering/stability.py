"""How well each cluster comes back when the rows are resampled (Hennig 2007)."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from service.clustering.labellers import NOISE
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.errors import UnusableError
from service.geometry.points import Points
from service.scores.contingency import Contingency

Refit = Callable[[Points, Context], Ints]

_LARGE_TABLE, _ROWS_PER_CLUSTER = 5000, 50


def stability(
    points: Points, labels: Ints, k: int | None, refit: Refit, context: Context
) -> Floats:
    """Per cluster, the mean Jaccard index with its best match; NaN if no resample had it."""
    count = int(labels.max()) + 1
    resamples, share = _resampling(len(points), k)
    totals, seen = np.zeros(count), np.zeros(count)
    for done in range(resamples if count else 0):
        stage = context.stage(done / resamples, (done + 1) / resamples).quiet()
        weights = context.rng(5, done).binomial(points.weights.astype(np.int64), share)
        if not len(kept := np.flatnonzero(weights)):
            continue
        sample = Points(points.metric, points.rows.take(kept), weights[kept].astype(np.float64))
        # A resample can have fewer rows than the options need, and then says nothing.
        with suppress(UnusableError):
            rows = np.repeat(np.arange(len(kept)), weights[kept])
            table = Contingency.of(labels[kept][rows], refit(sample, stage)[rows])
            jaccard = table.jaccard()
            best = jaccard[table.best_cells(jaccard)]
            present = table.classes != NOISE
            totals[table.classes[present]] += best[present]
            seen[table.classes[present]] += 1
    return totals / np.where(seen > 0, seen, np.nan)


def refitted_tables(rows: int, k: int | None) -> float:
    """How many times the table's rows are refitted in all."""
    resamples, share = _resampling(rows, k)
    return resamples * share


def _resampling(rows: int, k: int | None) -> tuple[int, float]:
    """The number of resamples, and each row's chance of being in one.

    Half of the rows vary as much as a bootstrap sample does. Without k, the options describe a
    density, which holds only if most rows stay.
    """
    if k is None:
        return 10 if rows <= _LARGE_TABLE else 3, 0.8
    return 10, min(0.5, max(_LARGE_TABLE, _ROWS_PER_CLUSTER * k) / rows)
