"""Every reduction agrees with the same thing worked out from the whole matrix."""

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import squareform

from schemas.metrics import METRICS
from service.core.context import Context
from service.geometry import matrix
from service.geometry.products import returned_matrix
from service.geometry.rows import Rows
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.geometry.search.screen import worth_screening
from service.geometry.spanning_tree import spanning_tree
from tests.support import Threads, fitted, placed, points_of, suited

CONTEXT = Context()


def clumps(name, rows, columns, seed=0):
    values, options = suited(name, rows, columns, seed)
    if METRICS[name].laws.encoding in ("numeric", "mixed"):
        values[:, :columns] += (
            30 * np.random.default_rng(1).normal(size=(7, columns))[np.arange(rows) % 7]
        )
    return values, options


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


@pytest.mark.parametrize("kind", ["plain", "ties", "outlier", "offset"])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_screening_by_rounded_rows_loses_no_neighbor(name, kind):
    values = suited(name, 1500, 41)[0]
    values = {"ties": values.round() > 0, "offset": values + 1.8e9}.get(kind, values)
    values[0] = values[0] * 1e4 if kind == "outlier" else values[0]
    metric, rows = fitted(name, values)
    queries = placed(metric, np.vstack([values[:150], values[:150] * 3.0]))
    index, square = Index(metric, rows), matrix.cross_matrix(metric, queries, rows, CONTEXT)
    assert worth_screening(index, len(queries), 6)
    ranked, lengths = np.argsort(square, kind="stable")[:, :6], np.sort(square)[:, :6]
    for radius in (np.inf, np.median(lengths[:150])):
        found = nearest(index, queries, 6, CONTEXT, radius=radius)
        np.testing.assert_array_equal(found.indices, np.where(lengths <= radius, ranked, -1))
        np.testing.assert_array_equal(found.distances, np.where(lengths <= radius, lengths, np.inf))
    np.fill_diagonal(square := matrix.square_matrix(metric, rows, CONTEXT), np.inf)
    own = nearest(index, rows, 6, CONTEXT, own=True)
    np.testing.assert_array_equal(own.indices, np.argsort(square, kind="stable")[:, :6])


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


def test_a_radius_leaves_places_empty():
    metric, rows = fitted("euclidean", [0, 1, 5])
    found = nearest(Index(metric, rows), rows, 2, CONTEXT, radius=1, own=True)
    assert found.indices.tolist() == [[1, -1], [0, -1], [-1, -1]]


@pytest.mark.parametrize("count", [1, 2, 9, 150, 1200])
@pytest.mark.parametrize("name", [name for name in METRICS if name != "mahalanobis"])
def test_spanning_trees_match_scipy(name, count):
    values, options = clumps(name, count, 3)
    points, _ = points_of(name, values, **options)
    square = points.matrix(CONTEXT)
    floors = np.sort(square)[:, min(4, len(points) - 1)]
    reach = np.maximum(square, np.maximum.outer(floors, floors))
    for lengths, given in ((square, None), (reach, floors)):
        expected = np.sort(minimum_spanning_tree(np.triu(lengths + 1, 1)).data - 1)
        tree = points.spanning_tree(CONTEXT, given)
        np.testing.assert_allclose(tree.lengths, expected, atol=1e-12)
        np.testing.assert_array_equal(tree.lengths, lengths[tree.left, tree.right])
        radius, lists = np.quantile([0, *tree.lengths], 0.9), points.neighbors(3, CONTEXT)
        forest = spanning_tree(points.index, lists, CONTEXT, given, radius)
        np.testing.assert_array_equal(forest.right, tree.right[tree.lengths <= radius])


def test_a_tree_full_of_ties_is_the_same_on_any_number_of_threads():
    values = np.random.default_rng(0).integers(0, 12, (6000, 4)) ** 2
    one, two = (
        points_of("manhattan", values)[0].spanning_tree(Context(host=Threads(count)))
        for count in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


def test_distinct_rows_match_numpy():
    values = np.random.default_rng(0).integers(0, 3, (500, 4)).astype(float)
    points, positions = points_of("euclidean", values)
    rows, inverse, counts = np.unique(values, axis=0, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal(points.rows.whole(), rows)
    np.testing.assert_array_equal(positions, inverse)
    np.testing.assert_array_equal(points.weights, counts)
    values[values == 0] = np.nan
    assert len(points_of("gower", values)[0]) == len(rows)
