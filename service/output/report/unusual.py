"""The rows that fit their clusters worst, each with the cells that stand out."""

from dataclasses import dataclass

import numpy as np

from schemas.base import Cell
from schemas.details import Details
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.explain.keywords import text_column
from service.output.numbers import as_typed, figures
from service.tables.table import Table
from service.tasks.fit import Fitted

_MOST_ROWS, _MOST_CELLS = 10, 3
# Rows are listed from this rank of `outlier` on, so a small table lists only a few.
_UNUSUAL = 0.9
# A cell stands out from this many of its column's standard deviations off its cluster's median.
_FAR = 1.0
_COMPARED_ROWS, _COMPARED_COLUMNS = 2000, 200


@dataclass(frozen=True)
class UnusualRow:
    index: int
    id: Cell
    cluster: int
    cells: list[tuple[str, str, str]]
    """A column, the row's value and its cluster's median, the farthest first."""
    text: Cell
    """With vectors, the row's free text."""


def unusual_rows(fitted: Fitted, details: Details | None) -> list[UnusualRow]:
    if details is None:
        return []
    table, labels = fitted.space.table, fitted.labels
    ranked = np.lexsort((-details.distance, -details.outlier))[:_MOST_ROWS]
    ids, text, found = table.ids(), text_column(table) if table.is_vectors else None, []
    for row in ranked[details.outlier[ranked] >= _UNUSUAL].tolist():
        peers = np.flatnonzero((labels == labels[row]) | (labels[row] == NOISE))
        # A row that is alone in its cluster is compared with the whole table, as noise is.
        cells = _far_cells(table, row, peers if len(peers) > 1 else np.arange(len(table)))
        words = text.display(text.values[row]) if text else None
        found.append(UnusualRow(row, ids[row] if ids else None, int(labels[row]), cells, words))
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
        if offset >= _FAR:
            own, usual = column.display(value), column.display(median)
            far.append((-offset, (column.name, as_typed(own), figures([own, usual])[1])))
    return [cell for _, cell in sorted(far)[:_MOST_CELLS]]
