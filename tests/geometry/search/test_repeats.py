import numpy as np
import pytest

from service.core.context import Context
from service.geometry.matrix import cross_matrix
from service.geometry.search import repeats
from service.geometry.search.repeats import nearest_rows
from tests.support import fitted, placed


@pytest.mark.parametrize("k", [1, 4, 70, 299])
@pytest.mark.parametrize("columns", [1, 3, 9])
@pytest.mark.parametrize("name", ["euclidean", "manhattan", "jaccard", "cosine", "gower"])
def test_equally_distant_rows_come_in_the_order_of_the_table(name, columns, k):
    values = np.random.default_rng(columns).integers(0, 2, (340, columns)).astype(float)
    if name == "gower":
        values[::7, 0] = np.nan  # Different rows can now be at distance 0.
    metric, rows = fitted(name, values[:300])
    for queries in (None, placed(metric, values[300:])):
        square = cross_matrix(metric, rows if queries is None else queries, rows, Context())
        if queries is None:
            np.fill_diagonal(square, np.inf)
        found = nearest_rows(metric, rows, queries, k, Context())
        np.testing.assert_array_equal(found.indices, np.argsort(square, kind="stable")[:, :k])
        np.testing.assert_array_equal(found.distances, np.sort(square)[:, :k])


def test_identical_rows_are_each_others_neighbors():
    found = nearest_rows(*fitted("euclidean", [7, 7, 7, 7]), None, 2, Context())
    assert found.indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_only_the_distinct_rows_are_searched(monkeypatch):
    searched, search = [], repeats.nearest

    def counted(index, queries, *more, **keywords):
        searched.append((len(index.rows), len(queries)))
        return search(index, queries, *more, **keywords)

    monkeypatch.setattr(repeats, "nearest", counted)
    values = np.random.default_rng(0).integers(0, 2, (100_000, 2))
    assert not nearest_rows(*fitted("euclidean", values), None, 5, Context()).distances.any()
    assert searched == [(4, 4)]
