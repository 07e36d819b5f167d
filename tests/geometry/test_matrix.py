import numpy as np
import pytest
from scipy.spatial.distance import squareform

from schemas.metrics import METRICS
from service.core.context import Context
from service.geometry import matrix
from service.geometry.products import returned_matrix
from service.geometry.rows import Rows
from tests.geometry.cases import CONTEXT
from tests.support import fitted, suited


@pytest.mark.parametrize("name", METRICS)
def test_matrix_forms_agree(name):
    values, options = suited(name, 101)
    metric, rows = fitted(name, values, **options)
    square, weights = matrix.square_matrix(metric, rows, CONTEXT), np.arange(101.0)
    np.testing.assert_array_equal(
        matrix.cross_matrix(metric, rows.take(slice(7)), rows, CONTEXT), square[:7]
    )
    np.testing.assert_array_equal(
        matrix.condensed_matrix(metric, rows, CONTEXT), squareform(square)
    )
    queries, members = np.arange(len(rows))[::-1].copy(), np.arange(0, len(rows), 2)
    sums = matrix.distance_sums(metric, rows, queries, members, weights[members], CONTEXT)
    np.testing.assert_allclose(sums, square[np.ix_(queries, members)] @ weights[members])
    assert matrix.largest_distance(metric, rows, CONTEXT) == square.max()


@pytest.mark.parametrize("factor", [1, 1e-180, 1e180])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_a_matrix_by_products_keeps_near_pairs_exact(name, factor):
    values = suited(name, 210, 200)[0] + 1e6
    values[1], values[2] = values[0], values[0] + 1e-6
    metric, rows = fitted(name, values * factor)
    expected = matrix.square_matrix(metric, rows, CONTEXT)
    for queries in (Rows(rows.whole().copy()), rows):
        actual = returned_matrix(metric, queries, rows, CONTEXT)
        np.testing.assert_allclose(actual, expected, rtol=1e-11)
    np.testing.assert_array_equal(actual, actual.T)


def test_similarities_match_numpy():
    distances = np.append(np.linspace(0, 111, 10_001), [200, 1e300])
    found = matrix.to_similarities(distances, 3.0, np.empty_like(distances), Context())
    np.testing.assert_allclose(found[:-2], np.exp(-0.5 * (distances[:-2] / 3) ** 2), rtol=1e-12)
    assert found[[0, -2, -1]].tolist() == [1, 0, 0]
