"""The rows that fit their clusters worst, each with the cells that stand out."""

from dataclasses import dataclass

import numpy as np

from schemas.base import Cell
from schemas.operations.cluster import ClusterResult
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.explain.keywords import text_column
from service.output.numbers import as_typed, figures
from service.tables.table import Table
from service.tasks.fit import Fitted

_MOST_ROWS, _MOST_CELLS = 10, 3
# Rows are listed from this rank of `outlier` on, so a small table lists only a few.
_UNUSUAL = 0.9
# A cell stands out from so many standard deviations off its cluster's median: those of the whole
# column, or of the cluster alone.
_FAR_IN_TABLE, _FAR_IN_CLUSTER = 1.0, 2.5
_COMPARED_ROWS, _COMPARED_COLUMNS = 2000, 200


@dataclass(frozen=True)
class UnusualRow:
    index: int | None
    """Its place in the table. Unknown for a row that has an id, in a large dataset's sample."""
    id: Cell
    cluster: int
    cells: list[tuple[str, str, str]]
    """A column, the row's value and its cluster's median, the farthest first."""
    text: Cell
    """With vectors, the row's free text."""


def unusual_rows(fitted: Fitted, result: ClusterResult) -> list[UnusualRow]:
    if (details := result.details) is None:
        return []
    table, labels = fitted.space.table, fitted.labels
    ranked = np.lexsort((-details.distance, -details.outlier))[:_MOST_ROWS]
    ids, text, found = table.ids(), text_column(table) if table.is_vectors else None, []
    for row in ranked[details.outlier[ranked] >= _UNUSUAL].tolist():
        peers = np.flatnonzero((labels == labels[row]) | (labels[row] == NOISE))
        # A row that is alone in its cluster is compared with the whole table, as noise is.
        cells = _far_cells(table, row, peers if len(peers) > 1 else np.arange(len(table)))
        words = text.display(text.values[row]) if text else None
        index: int | None = row
        if table.population and result.ids:
            # Without an id column, the result's ids are the sample's row numbers in the dataset.
            index = None if ids else int(str(result.ids[row])) - 1
        found.append(UnusualRow(index, ids[row] if ids else None, int(labels[row]), cells, words))
    return found


def _far_cells(table: Table, row: int, peers: Ints) -> list[tuple[str, str, str]]:
    peers, step = peers[:: 1 + len(peers) // _COMPARED_ROWS], 1 + len(table) // _COMPARED_ROWS
    far = []
    for column in table.features[:_COMPARED_COLUMNS]:
        value, known = column.values[row], column.values[peers]
        known = known[~np.isnan(known)]
        if column.type not in ("numeric", "date") or np.isnan(value) or not len(known):
            continue
        with np.errstate(all="ignore"):
            median = np.median(known)
            offset = abs(value - median) / np.nanstd(np.append(column.values[::step], value))
            is_far = offset >= _FAR_IN_TABLE or abs(value - median) > _FAR_IN_CLUSTER * known.std()
        if is_far:
            own, usual = column.display(value), column.display(median)
            far.append((-offset, (column.name, as_typed(own), figures([own, usual])[1])))
    return [cell for _, cell in sorted(far)[:_MOST_CELLS]]
