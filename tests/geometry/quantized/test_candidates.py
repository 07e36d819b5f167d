"""Quantised rows spare work, and must never change an answer."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from service.core import strategy
from service.core.context import Context
from service.geometry import matrix
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from tests.geometry.cases import CONTEXT, KINDS, table
from tests.support import Threads, fitted, placed, suited


@pytest.mark.parametrize("kind", ["plain", "ties", "outlier", "offset"])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_quantized_rows_lose_no_neighbor(name, kind):
    values = suited(name, 1500, 41)[0]
    values = {"ties": values.round() > 0, "offset": values + 1.8e9}.get(kind, values)
    values[0] = values[0] * 1e4 if kind == "outlier" else values[0]
    metric, rows = fitted(name, values)
    queries = placed(metric, np.vstack([values[:150], values[:150] * 3.0]))
    index, square = Index(metric, rows), matrix.cross_matrix(metric, queries, rows, CONTEXT)
    assert (
        strategy.search(metric.laws, False, len(rows), rows.width, len(queries), 6) == "quantized"
    )
    ranked, lengths = np.argsort(square, kind="stable")[:, :6], np.sort(square)[:, :6]
    for radius in (np.inf, np.median(lengths[:150])):
        found = nearest(index, queries, 6, CONTEXT, radius=radius)
        np.testing.assert_array_equal(found.indices, np.where(lengths <= radius, ranked, -1))
        np.testing.assert_array_equal(found.distances, np.where(lengths <= radius, lengths, np.inf))
    np.fill_diagonal(square := matrix.square_matrix(metric, rows, CONTEXT), np.inf)
    own = nearest(index, rows, 6, CONTEXT, own=True)
    np.testing.assert_array_equal(own.indices, np.argsort(square, kind="stable")[:, :6])


@pytest.mark.parametrize(("rows", "columns", "k"), [(2601, 9, 1), (2049, 70, 12)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_scan_of_several_blocks_matches_scipy(kind, rows, columns, k):
    values = table(kind, rows, columns)
    index, square = Index(*fitted("euclidean", values)), cdist(values, values)
    np.fill_diagonal(square, np.inf)
    assert strategy.search(index.metric.laws, False, rows, columns, rows, k) == "quantized"
    one, two = (nearest(index, index.rows, k, Context(host=Threads(n)), own=True) for n in (1, 2))
    np.testing.assert_array_equal(one.indices, two.indices)
    np.testing.assert_array_equal(one.indices, np.argsort(square, kind="stable")[:, :k])
    np.testing.assert_allclose(one.distances, np.sort(square)[:, :k], rtol=1e-12)
