"""Every search agrees with the same thing worked out from the whole matrix."""

import numpy as np
import pytest

from schemas.metrics import METRICS
from service.core import strategy
from service.core.context import Context, Host
from service.geometry import matrix
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from tests.geometry.cases import CONTEXT, KINDS, clumps, table
from tests.support import fitted, placed, suited


@pytest.mark.parametrize(
    ("count", "columns", "k"), [(3, 2, 2), (32, 3, 5), (1100, 3, 7), (300, 30, 40)]
)
@pytest.mark.parametrize("name", METRICS)
def test_neighbors_are_exact_and_ties_go_to_the_lower_row(name, count, columns, k):
    values, options = clumps(name, count, columns)
    metric, rows = fitted(name, values, **options)
    square, index = matrix.square_matrix(metric, rows, CONTEXT), Index(metric, rows)
    for own in (False, True):
        np.fill_diagonal(square, np.inf if own else 0)
        found = nearest(index, rows, k, CONTEXT, own=own)
        np.testing.assert_array_equal(found.indices, np.argsort(square, kind="stable")[:, :k])
        np.testing.assert_allclose(found.distances, np.sort(square)[:, :k], rtol=1e-11)


@pytest.mark.parametrize("gaps_in_data", [False, True])
@pytest.mark.parametrize("name", ["gower", "laflin"])
def test_neighbors_of_rows_with_gaps(name, gaps_in_data):
    values, options = suited(name, 1500, 3)
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.2, np.nan, values)
    metric, rows = fitted(name, holed if gaps_in_data else values, **options)
    queries = placed(metric, holed[:200] * [2, 2, 2, 1, 1])
    found = nearest(Index(metric, rows), queries, 4, CONTEXT)
    expected = np.sort(matrix.cross_matrix(metric, queries, rows, CONTEXT))[:, :4]
    np.testing.assert_array_equal(found.distances, expected)


@pytest.mark.parametrize("columns", [9, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_view_shortlists_lose_no_neighbor(kind, columns):
    metric, rows = fitted("view", table(kind, 500, columns))
    square = matrix.square_matrix(metric, rows, Context())
    np.fill_diagonal(square, np.inf)
    lengths = np.sort(square)[:, :6]
    assert metric.tightly_bounded
    for radius in (np.inf, np.median(lengths) * 1.001):
        found = nearest(Index(metric, rows), rows, 6, Context(), radius=radius, own=True)
        expected = np.where(lengths <= radius, lengths, np.inf)
        np.testing.assert_allclose(found.distances, expected, rtol=1e-11)
        claimed = np.where(found.indices < 0, np.inf, np.take_along_axis(square, found.indices, 1))
        np.testing.assert_allclose(claimed, expected, rtol=1e-11)


@pytest.mark.parametrize("name", ["view", "euclidean"])
def test_shortlists_give_the_same_last_digits_on_several_workers(monkeypatch, name):
    class Workers(Host):
        def workers(self):
            return 3

    monkeypatch.setattr(strategy, "spreads", lambda _, workers: workers > 1)
    index = Index(*fitted(name, table("normal", 2100, 24)))
    radius = np.median(nearest(index, index.rows, 10, Context(), own=True).distances[:, -1])
    one, three = (
        nearest(index, index.rows, 10, Context(host=host), radius=radius, own=True)
        for host in (Host(), Workers())
    )
    np.testing.assert_array_equal(one.distances, three.distances)
    np.testing.assert_array_equal(one.indices, three.indices)
