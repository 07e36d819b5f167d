"""Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky 2006).

A whole block of vectors is refined at once, so a repeated eigenvalue is found as often as it
occurs; Lanczos from one vector would see it once. It needs only products with the graph.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from service.clustering.graph.affinity import Graph
from service.core.arrays import Floats, aligned_zeros
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.neighbor_graph import WEAKEST_EDGE
from service.simd.jit import compiled
from service.simd.lanes import OCTET, load_octet, pointer, store

_MOST_PRODUCTS = 4000
# The filter stretches the block by at most e to this power, which leaves it well conditioned.
_STRETCH = 8.0
_TOLERANCE = 1e-3
# A lower cutoff takes longer rounds. Only a large graph has real eigenvalues far below this.
_LOWEST_CUTOFF, _LARGE_ROWS = 1e-3, 30_000
_MOST_PIECES = 1000

Step = Callable[[Floats, Floats, float, float, float], None]
"""(x, y, a, b, c) sets y to a·Lx + b·x + c·y, for the Laplacian L."""


class Spectrum(NamedTuple):
    values: Floats
    """Rising."""
    vectors: Floats
    """A column each, of unit length."""
    converged: bool = True


def iterate(
    graph: Graph, roots: Floats, diagonal: Floats, count: int, context: Context
) -> Spectrum:
    """The `count` lowest eigenpairs after the trivial one. `roots` are those of the degrees."""
    step, trivial = _stepper(graph, roots, diagonal, context), roots / np.linalg.norm(roots)
    width = OCTET * -(-(count + 4 + count // 10) // OCTET)
    block, spare, other = (aligned_zeros((len(roots), width)) for _ in range(3))
    block[:] = (np.random.default_rng(0).random(block.shape) - 0.5) * roots[:, None]
    if not isinstance(graph, np.ndarray):
        guesses = _piecewise_constant(graph, roots, count)
        block[:, : guesses.shape[1]] = guesses
    products, cutoff = 0, 0.7
    lowest = _LOWEST_CUTOFF * min(1, _LARGE_ROWS / len(roots))
    step(block, spare, 1.0, 0.0, 0.0)
    while True:
        # The polynomial stays within ±1 from `cutoff` to the spectrum's top, 2, and is large below.
        middle, radius = 1 + cutoff / 2, 1 - cutoff / 2
        degree = int(np.ceil(_STRETCH / np.arccosh(middle / radius)))
        # Here `spare` holds L times the block.
        spare -= np.multiply(middle, block, out=other)
        spare /= radius
        block, spare = spare, block
        for _ in range(degree - 1):
            step(block, spare, 2 / radius, -2 * middle / radius, -1.0)
            block, spare = spare, block
        block -= np.outer(trivial, trivial @ block)
        step(block, spare, 1.0, 0.0, 0.0)
        values, rotation = linalg.eigh(block.T @ spare, block.T @ block)
        block, other = np.matmul(block, rotation, out=other), block
        spare, other = np.matmul(spare, rotation, out=other), spare
        residuals = spare[:, :count] - block[:, :count] * values[:count]
        cutoff, products = float(np.clip(values[-1], lowest, 1.5)), products + degree
        allowed = _TOLERANCE * max(values[-1], _LOWEST_CUTOFF)
        converged = bool(np.einsum("ij,ij->j", residuals, residuals).max() <= allowed**2)
        if converged or products >= _MOST_PRODUCTS:
            return Spectrum(values[:count], block[:, :count], converged)


def _piecewise_constant(graph: csr_array, roots: Floats, count: int) -> Floats:
    """The best vectors that are constant on each of the graph's barely joined pieces.

    Their eigenvalues are too close to zero for any polynomial to tell apart.
    """
    pieces, piece = connected_components(graph > 10 * WEAKEST_EDGE, connection="strong")
    # A single row is not a piece of its own: it joins that of its strongest edge.
    strays = np.flatnonzero(np.bincount(piece)[piece] == 1)
    if len(strays):
        piece[strays] = piece[graph[strays].argmax(axis=1)]
    kept, owners = np.unique(piece, return_inverse=True)
    pieces, rows = len(kept), len(roots)
    if not 1 < pieces <= _MOST_PIECES:
        return np.empty((rows, 0))
    members = csr_array((np.ones(rows), owners, np.arange(rows + 1)))
    weights = (members.T @ (graph @ members)).toarray()
    volumes = np.diag(weights.sum(axis=1))
    _, vectors = linalg.eigh(
        volumes - weights, volumes, subset_by_index=(1, min(count, pieces - 1))
    )
    return np.asarray(vectors[owners] * roots[:, None], dtype=np.float64)


def _stepper(graph: Graph, roots: Floats, diagonal: Floats, context: Context) -> Step:
    repeated = context.unmetered()
    if isinstance(graph, np.ndarray):

        def dense_step(x: Floats, y: Floats, a: float, b: float, c: float) -> None:
            scaled, parts = x / roots[:, None], blocks(len(x), 5e-11 * x.size)
            product = np.vstack(repeated.each(lambda part: graph[slice(*part)] @ scaled, parts))
            y[:] = (a * diagonal + b)[:, None] * x - (a / roots)[:, None] * product + c * y

        return dense_step
    weights = graph.data / (roots.repeat(np.diff(graph.indptr)) * roots[graph.indices])
    normalised = csr_array((weights, graph.indices, graph.indptr), graph.shape)
    laplacian = diags_array(diagonal, format="csr") - normalised
    arrays = laplacian.indptr.astype(np.uint32), laplacian.indices.astype(np.uint32), laplacian.data

    def sparse_step(x: Floats, y: Floats, a: float, b: float, c: float) -> None:
        parts = blocks(len(x), 2e-9 * x.shape[1])
        repeated.each(lambda part: _multiply(*arrays, x, y, a, b, c, *part), parts)

    return sparse_step


@compiled
def _multiply(
    starts: NDArray[np.uint32],
    columns: NDArray[np.uint32],
    entries: Floats,
    x: Floats,
    y: Floats,
    a: float,
    b: float,
    c: float,
    start: int,
    stop: int,
) -> None:
    """A `Step` on some rows, up to 24 vectors at a time so that the sums stay in registers."""
    width = x.shape[1]
    for row in range(start, stop):
        for left in range(0, width, 3 * OCTET):
            own, out = pointer(x, row * width + left), pointer(y, row * width + left)
            two, three = left + OCTET < width, left + 2 * OCTET < width
            sum0 = sum1 = sum2 = 0 * load_octet(own, 0)
            for place in range(starts[row], starts[row + 1]):
                entry, other = entries[place], pointer(x, np.int64(columns[place]) * width + left)
                sum0 += entry * load_octet(other, 0)
                if two:
                    sum1 += entry * load_octet(other, 1)
                if three:
                    sum2 += entry * load_octet(other, 2)
            store(out, 0, a * sum0 + b * load_octet(own, 0) + c * load_octet(out, 0))
            if two:
                store(out, 1, a * sum1 + b * load_octet(own, 1) + c * load_octet(out, 1))
            if three:
                store(out, 2, a * sum2 + b * load_octet(own, 2) + c * load_octet(out, 2))
