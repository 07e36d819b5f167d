"""The neighbour graph on a plane, for rows whose clusters no two axes can show apart.

Neighbours attract each other and random pairs repel, as in UMAP. The labels play no part, so
clusters that show apart are apart in the data.
"""

import numpy as np
from numpy.typing import NDArray

from service.core.arrays import Floats
from service.core.context import Context
from service.geometry.neighbor_graph import neighbors_per_row, undirected
from service.geometry.points import distinct
from service.geometry.rows import Rows
from service.metrics.base import Metric

_STEPS = 250
_REPELLING_ROWS = 12
_FIRST_SPAN = 10.0
_REPULSION, _CLOSEST = 4.0, 0.05
_UNSHARED = 0.3

_Plane = NDArray[np.complex64]
"""Points as complex numbers, which halves the indexing."""


def lay_out(metric: Metric, rows: Rows, start: Floats, context: Context) -> Floats:
    """Two coordinates per row. `start`, a projection, sets the rough arrangement."""
    points, positions = distinct(metric, rows)
    count, rng = len(points), context.rng()
    neighbors = points.neighbors(neighbors_per_row(count), context).indices
    sources = np.repeat(np.arange(count), neighbors.shape[1])
    graph = undirected(np.ones(len(sources)), sources, neighbors.ravel(), count)
    # An edge whose ends share few neighbours often joins two clusters, so it pulls less.
    graph = (_UNSHARED * graph + (graph @ graph) * graph).sorted_indices()
    degrees, starts = np.diff(graph.indptr), graph.indptr[:-1]
    weights = (graph.data / np.repeat(graph.sum(axis=1), degrees)).astype(np.float32)

    places: _Plane = np.empty(count, np.complex64)
    places[positions] = start @ [1, 1j] * (_FIRST_SPAN / (np.ptp(start) or 1))
    places += 1e-3 * rng.standard_normal((count, 2)) @ [1, 1j]
    for rate in np.linspace(1, 0, _STEPS, endpoint=False).tolist():
        context.checkpoint()
        towards = places.take(graph.indices) - places.repeat(degrees)
        pull = np.add.reduceat(towards * (weights / np.sqrt(1 + _squares(towards))), starts)
        away = places - places.take(rng.integers(count, size=(_REPELLING_ROWS, count)))
        squares = _squares(away)
        push = (away * (1 / ((_CLOSEST + squares) * (1 + squares)))).mean(axis=0)
        places += rate * (pull + _REPULSION * push)
    return np.column_stack([places.real, places.imag]).astype(np.float64)[positions]


def _squares(differences: _Plane) -> NDArray[np.float32]:
    return np.square(differences.real) + np.square(differences.imag)
