"""The rows that lie between groups, where metrics differ most, and how each metric does there."""

import numpy as np

from schemas.operations.compare import Boundary, CellResult, MetricOnBoundary
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.search.repeats import nearest_rows
from service.tasks.compare.cells import Cell, best_of
from service.tasks.compare.study import Study
from service.tasks.space import FeatureSpace

NEIGHBORS = 5


def examine(study: Study, cells: list[Cell], context: Context) -> tuple[Boundary, list[CellResult]]:
    """The boundary, and the cells' results with their accuracy on it."""
    agreements = {}
    for metric, space in study.spaces.items():
        best = best_of(cell for cell in cells if cell.result.metric == metric)
        groups = best.answers if study.classes is None and best else study.classes
        if groups is not None:
            agreements[metric] = _agreement(space, groups, context)
    # Every metric is judged on the same rows, or one could look good by having few.
    between = np.min([np.ones(len(study.rows)), *agreements.values()], axis=0) < 1
    results = [
        cell.result.model_copy(
            update={"boundary_accuracy": cell.accuracy_on(between, study.classes)}
        )
        for cell in cells
    ]
    metrics = []
    for metric, agreement in agreements.items():
        accuracies = [own.boundary_accuracy for own in results if own.metric == metric]
        on_boundary = MetricOnBoundary(
            metric=metric,
            count=int((agreement < 1).sum()),
            agreement=float(agreement[between].mean()) if between.any() else None,
            accuracy=max((value for value in accuracies if value is not None), default=None),
        )
        metrics.append(on_boundary)
    rows, share = np.sort(study.rows[between]), float(between.mean())
    return Boundary(dataset=study.name, rows=rows, share=share, metrics=metrics), results


def _agreement(space: FeatureSpace, groups: Ints, context: Context) -> Floats:
    """For each row, the share of its neighbours that are of its own group."""
    # Fewer in a tiny table, where a whole group may have fewer rows than this.
    k = min(NEIGHBORS, max(len(groups) // len(np.unique(groups)) - 1, 1))
    found = nearest_rows(space.metric, space.rows, None, k, context)
    shares: Floats = (groups[found.indices] == groups[:, None]).mean(axis=1)
    return shares
