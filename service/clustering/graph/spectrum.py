"""The lowest eigenpairs of the normalised Laplacian I − D^−½ W D^−½, by the solver that suits.

Small graphs are solved directly. Thin ones, as from two-column shapes, have tiny gaps between
eigenvalues but factorise with little fill, so they get shift-invert Lanczos. The rest would fill
in, but have wide gaps, so they get subspace iteration.
"""

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, splu

from service.clustering.graph.affinity import Graph
from service.clustering.graph.subspace import Spectrum, iterate
from service.core import strategy
from service.core.arrays import Floats
from service.core.context import Context
from service.core.native import one_native_thread

_PROBES = 64
_SHIFT = 1e-9
_JITTER = 1e-11


def lowest_eigenpairs(graph: Graph, count: int, context: Context) -> Spectrum:
    """Of a connected graph, from the trivial pair up. The seed plays no part."""
    with one_native_thread():
        return _solve(graph, count, context)


def _solve(graph: Graph, count: int, context: Context) -> Spectrum:
    rows, rng = graph.shape[0], np.random.default_rng(0)
    if count == 1 and rows == 1:
        return Spectrum(np.zeros(1), np.ones((1, 1)))
    roots = np.sqrt(graph.sum(axis=1))
    trivial = roots / np.linalg.norm(roots)
    # Symmetric data repeats eigenvalues exactly. A fixed jitter separates them. Without it,
    # their vectors would be picked by rounding, which varies with the number of threads.
    diagonal = np.add(1, _JITTER * rng.random(rows))
    dense = isinstance(graph, np.ndarray)
    solver = strategy.eigensolver(rows, count, dense, lambda: _is_thin(csr_array(graph)))
    found: Spectrum | None = None
    if count == 1:
        found = Spectrum(np.empty(0), np.empty((rows, 0)))
    elif solver == "direct":
        found = _direct(graph, roots, diagonal, count - 1)
    elif solver == "shift_invert":
        found = _shift_invert(csr_array(graph), roots, diagonal, count - 1, context)
    values, vectors, converged = found or iterate(graph, roots, diagonal, count - 1, context)
    vectors = vectors * np.where(rng.random(rows) @ vectors < 0, -1, 1)
    return Spectrum(np.append(0, values.clip(0)), np.column_stack([trivial, vectors]), converged)


def _direct(graph: Graph, roots: Floats, diagonal: Floats, count: int) -> Spectrum:
    # Raising the trivial eigenvalue above all others keeps its vector from mixing with theirs.
    laplacian = np.outer(roots, roots * (3 / (roots @ roots)))
    laplacian -= (graph if isinstance(graph, np.ndarray) else graph.toarray()) / np.outer(
        roots, roots
    )
    laplacian[np.diag_indices(len(roots))] += diagonal
    return Spectrum(*linalg.eigh(laplacian, subset_by_index=(0, count - 1), driver="evx"))


def _is_thin(graph: csr_array) -> bool:
    """Whether few rows lie within a few hops of a row, and on any front spreading from one."""
    rows = graph.shape[0]
    probes = graph[np.linspace(0, rows - 1, _PROBES).astype(np.int64)]

    def widest_front() -> int:
        hops = dijkstra(graph, indices=[0], unweighted=True)[0].astype(np.int64)
        return int(np.bincount(hops).max())

    return strategy.is_thin(rows, (probes @ graph @ graph).nnz / _PROBES, widest_front)


def _shift_invert(
    graph: csr_array, roots: Floats, diagonal: Floats, count: int, context: Context
) -> Spectrum | None:
    """Inverting spreads out the near-zero eigenvalues of weakly joined parts, so none is missed."""
    # The matrix is positive definite, so it needs no pivoting, and a symmetric ordering halves the
    # fill-in. Padding small supernodes (`relax`) can double the time on graphs this sparse.
    invert = splu(
        (diags_array((diagonal + _SHIFT) * roots**2, format="csr") - graph).T,
        "MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=4,
        options={"SymmetricMode": True},
    ).solve
    trivial = roots / np.linalg.norm(roots)

    def solve(vector: Floats) -> Floats:
        context.checkpoint()
        solved: Floats = roots * invert(roots * (vector - trivial * (trivial * vector).sum()))
        return solved - trivial * float((trivial * solved).sum())

    inverse = LinearOperator(graph.shape, solve, dtype=np.float64)
    # Convergence is checked once the basis is full, so a long one wastes solves.
    basis = max(count + 1 + min(count, 6 + count // 4), 8)
    try:
        values, vectors = eigsh(inverse, count, ncv=basis, tol=1e-6, maxiter=100, rng=0)
    except ArpackError:
        return None
    order = np.argsort(-values)
    return Spectrum(1 / values[order] - _SHIFT, vectors[:, order])
