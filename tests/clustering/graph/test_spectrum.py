import numpy as np
import pytest
from scipy.sparse import issparse
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons

from schemas.algorithms import NJW
from service.clustering.graph import spectrum
from service.clustering.graph.affinity import build_graph
from service.clustering.graph.spectrum import lowest_eigenpairs
from service.core import strategy
from service.core.context import Context
from tests.support import points_of

RNG = np.random.default_rng(0)
CLUMP = RNG.normal(size=(60, 8))
TABLES = {
    "moons": make_moons(700, noise=0.05, random_state=0)[0],
    "square grid": np.indices((26, 26)).reshape(2, -1).T,
    "far blobs": make_blobs(700, 2, centers=14, cluster_std=0.05, random_state=0)[0],
    "wide noise": RNG.random((700, 10)),
    "wide blobs": make_blobs(900, 16, centers=5, random_state=0)[0],
    "copies of a clump": np.vstack([CLUMP + 40 * corner for corner in np.eye(8)]),
    "small": RNG.random((90, 3)),
}


@pytest.mark.parametrize("solver", ["as chosen", "iterative", "gaussian"])
@pytest.mark.parametrize("count", [2, 9])
@pytest.mark.parametrize("name", TABLES)
def test_eigenpairs_match_a_full_decomposition(name, count, solver, monkeypatch):
    points, _ = points_of("euclidean", TABLES[name])
    if solver == "iterative":
        monkeypatch.setattr(strategy, "is_thin", lambda *_: False)
    options = (
        NJW(affinity="gaussian", sigma=points.rows.whole().std()) if solver == "gaussian" else NJW()
    )
    graph = build_graph(points, options, Context())
    values, vectors, converged = lowest_eigenpairs(graph, count, Context())
    matrix = laplacian(graph.toarray() if issparse(graph) else graph, normed=True)
    assert converged
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[:count], rtol=1e-3, atol=1e-7)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-6)
    assert np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() < 2e-3


def test_only_thin_graphs_are_factorised():
    def thin(values):
        return spectrum._is_thin(points_of("euclidean", values)[0].graph(Context()).affinity)

    assert thin(TABLES["moons"])
    assert not thin(TABLES["wide noise"])


def test_duplicates_weigh_as_they_would_uncollapsed():
    values = RNG.integers(0, 4, (80, 2)).astype(float)
    full = np.exp(-cdist(values, values, "sqeuclidean") / 8) - np.eye(80)
    points, _ = points_of("euclidean", values)
    graph = build_graph(points, NJW(affinity="gaussian", sigma=2), Context())
    expected = np.linalg.eigvalsh(laplacian(full, normed=True))[:4]
    np.testing.assert_allclose(lowest_eigenpairs(graph, 4, Context()).values, expected, atol=1e-9)
