"""One sample of a table's rows for several metrics, the same whatever the order of the rows."""

import numpy as np

from service.core.arrays import Floats, Ints
from service.core.errors import UnusableError
from service.geometry.rows import Rows
from service.knn.vote import rank_classes
from service.numerics.ordering import distinct_rows
from service.numerics.sampling import stratified_sample
from service.tables.table import Column, Table


def sample_rows(
    table: Table, classes: Ints, size: int, matrix: bool, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """At most `size` rows that have a class, in proportion to the classes and in canonical order.

    Also returns each one's place among the distinct ones. `matrix` says the table holds distances.
    """
    if not table.features:
        raise UnusableError("No column is left to measure. Name some with `columns`.")
    rows = np.flatnonzero(classes >= 0)
    values = np.column_stack([_sort_keys(column)[rows] for column in table.features])
    _, positions, _ = distinct_rows(np.sort(values, axis=1) if matrix else values)
    ranks = rank_classes(positions, classes[rows])
    order = np.lexsort((ranks, positions))
    order = order[stratified_sample(ranks[order], size, rng)]
    return rows[order], np.unique(positions[order], return_inverse=True)[1]


def _sort_keys(column: Column) -> Floats:
    keys = column.values if column.vectors is None else Rows(column.vectors).distinct()[1]
    return keys.astype(np.float64, copy=False)
