"""Shi and Malik: split in two along the second eigenvector, always where the cut is lowest."""

from typing import NamedTuple, assert_never

import numpy as np

from schemas.algorithms import NCut
from service.clustering.graph.affinity import Graph, build_graph, subgraph, with_sigma
from service.clustering.graph.spectrum import lowest_eigenpairs
from service.clustering.labellers import Anchors
from service.clustering.result import Clustering
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.geometry.points import Points


class _Split(NamedTuple):
    cut: float
    sides: tuple[Ints, Ints]
    converged: bool


def fit(points: Points, options: NCut, k: int, context: Context) -> Clustering:
    options = with_sigma(points, options, context.stage(0, 0.1))
    graph = build_graph(points, options, context.stage(0.1, 0.4))
    labels, converged = np.zeros(len(points), np.int64), True
    fresh: tuple[Ints, ...] = (np.arange(len(points)),)
    splits: list[_Split] = []
    for label in range(1, k):
        step = context.stage(0.4 + 0.6 * label / k, 1).unmetered()
        splits += [_split(graph, points, rows, options, step) for rows in fresh if len(rows) > 1]
        # Cuts that differ only by rounding are a tie, which the older segment wins.
        lowest = splits.pop(int(np.argmin([np.float32(split.cut) for split in splits])))
        fresh, converged = lowest.sides, converged and lowest.converged
        labels[fresh[1]] = label
    return Clustering(labels, options, Anchors(labels, points.rows), converged)


def _split(whole: Graph, points: Points, members: Ints, options: NCut, context: Context) -> _Split:
    graph = subgraph(whole, points, members, context)
    spectrum = lowest_eigenpairs(graph, 2, context)
    vector = spectrum.vectors[:, 1] / spectrum.vectors[:, 0]
    # Rounded, so that rows which symmetry makes equal are ordered by position and not by noise.
    vector = np.round(vector / np.abs(vector).max(), 9)
    order = np.argsort(vector, kind="stable")
    cuts = _normalised_cuts(graph, order)
    size = _lower_side(vector[order], points.weights[members][order], cuts, options)
    size = min(max(size, 1), len(members) - 1)
    sides = members[np.sort(order[:size])], members[np.sort(order[size:])]
    return _Split(cuts[size - 1], sides, spectrum.converged)


def _lower_side(values: Floats, weights: Floats, cuts: Floats, options: NCut) -> int:
    """How many of the rising `values` go to the first side."""
    mass, mean = np.cumsum(weights), np.average(values, weights=weights)
    match options.split:
        case "best":
            return int(cuts.astype(np.float32).argmin()) + 1
        case "zero":
            return int(np.searchsorted(values, 0, side="right"))
        case "mean":
            return int(np.searchsorted(values, mean, side="right"))
        case "median":
            return int(np.abs(mass - mass[-1] / 2).argmin()) + 1
        case "kmeans":
            # On a line, 2-means is exact: the split with the most variance between its sides.
            moments = np.cumsum(weights * (values - mean))[:-1]
            between = moments**2 / (mass * (mass[-1] - mass))[:-1]
            return int(between.astype(np.float32).argmax()) + 1
        case _:
            assert_never(options.split)


def _normalised_cuts(graph: Graph, order: Ints) -> Floats:
    """cut/vol(A) + cut/vol(B), for A the first 1, 2, … n − 1 rows in `order`."""
    ranks = np.argsort(order)
    # Moving a row into A cuts its edges to later rows, and mends those to earlier ones.
    if isinstance(graph, np.ndarray):
        changes = np.array(
            [(graph[row] * np.sign(ranks - ranks[row])).sum() for row in range(len(ranks))]
        )
    else:
        rows = np.repeat(np.arange(len(ranks)), np.diff(graph.indptr))
        changes = np.bincount(rows, graph.data * np.sign(ranks[graph.indices] - ranks[rows]))
    steps = np.stack([changes[order], graph.sum(axis=1)[order]])
    forward, first = np.cumsum(steps, axis=1)[:, :-1]
    backward, second = np.cumsum(steps[:, ::-1], axis=1)[:, -2::-1]
    # Summed from the lighter end, where rounding is small beside the volume.
    cuts: Floats = np.where(first < second, forward, -backward).clip(0) * (1 / first + 1 / second)
    return cuts
