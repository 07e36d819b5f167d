"""A distance matrix of which only one triangle is filled in."""

from dataclasses import replace

import numpy as np

from service.tables.table import Table


def mirrored(table: Table) -> Table:
    """The table with its empty triangle copied from the full one, if it is such a matrix."""
    positions = [table.positions[column.name] for column in table.features]
    if len(positions) != len(table) or len(table) < 2:
        return table
    if not np.isnan(table.values[[0, -1], [positions[-1], positions[0]]]).any():
        return table
    matrix = table.values[:, positions]
    gaps, below = np.isnan(matrix), np.tri(len(table), k=-1, dtype=bool)
    if not (gaps[below].all() or gaps[below.T].all()):
        return table
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    values = table.values.copy()
    values[:, positions] = np.fmax(matrix, matrix.T)
    columns = [replace(c, values=own) for c, own in zip(table.columns, values.T, strict=True)]
    return replace(table, columns=columns, values=values)
