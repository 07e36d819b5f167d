"""Float32 and sparse rows have exactly the neighbours and distances that SciPy finds."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, squareform

from schemas.metrics import METRICS
from service.core import strategy
from service.core.context import Context
from service.core.layout import Layout
from service.geometry.matrix import condensed_matrix
from service.geometry.products import returned_matrix
from service.geometry.rows import Rows
from service.geometry.search.repeats import nearest_rows
from service.metrics.registry import fit_metric, prepare_rows
from tests.support import Threads

both_metrics = pytest.mark.parametrize("name", ["cosine", "euclidean"])


def table(rows, seed):
    """Mostly zeros, with a repeated row, near copies and, among the queries, a far row."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 50)) * (rng.random((rows, 50)) < 0.3)
    values[1] = values[0]
    values[2:40] = values[2] * (1 + 1e-5 * rng.normal(size=(38, 50)))
    values[-1] *= 1000 if seed else 1
    return values.astype(np.float32)


def distances(name, queries, rows):
    queries, rows = queries.astype(float), rows.astype(float)
    if name == "euclidean":
        return cdist(queries, rows)
    units = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (queries, rows))
    return cdist(*units, "sqeuclidean") / 2


def fitted(name, values):
    metric, rows = fit_metric(METRICS[name](), values, Layout.numeric(50), Context())
    return metric, Rows(rows)


@both_metrics
@pytest.mark.parametrize("storage", [np.asarray, csr_array])
@pytest.mark.parametrize("k", [1, 7, 70])
def test_neighbours(name, storage, k, monkeypatch):
    monkeypatch.setattr(strategy, "scans_in_place", lambda *_: True)
    values, others, context = table(301, 0), table(45, 1), Context(host=Threads(2))
    metric, rows = fitted(name, storage(values))
    own = distances(name, values, values)
    np.fill_diagonal(own, np.inf)
    for sent in (storage(others), others.astype(float)):
        queries = Rows(prepare_rows(metric, sent, context))
        for asking, matrix in ((None, own), (queries, distances(name, others, values))):
            found = nearest_rows(metric, rows, asking, k, context)
            np.testing.assert_allclose(found.distances, np.sort(matrix)[:, :k], rtol=1e-8)
            listed = np.take_along_axis(matrix, found.indices, 1)
            np.testing.assert_allclose(found.distances, listed, rtol=1e-8)


@both_metrics
def test_sparse_matrices(name):
    values = table(60, 0)
    metric, rows = fitted(name, csr_array(values))
    expected = distances(name, values, values)
    np.testing.assert_allclose(returned_matrix(metric, rows, rows, Context()), expected, rtol=1e-8)
    condensed = condensed_matrix(metric, rows, Context())
    np.testing.assert_allclose(condensed, squareform(expected), rtol=1e-8)


def test_sparse_rows_that_share_no_column_tie_exactly():
    values = np.kron(np.eye(10), np.random.default_rng(0).random(5))
    found = nearest_rows(*fitted("cosine", csr_array(values)), None, 2, Context())
    assert found.indices.tolist() == [[1, 2], [0, 2], *[[0, 1]] * 8]
    assert (found.distances == 1).all()
