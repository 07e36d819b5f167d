import numpy as np
import pytest
from scipy.spatial.distance import cdist

from schemas.metrics import METRICS
from service.core.context import Context
from service.geometry.matrix import cross_matrix
from service.geometry.points import distinct
from service.geometry.search import cells
from service.geometry.search.index import Index
from service.geometry.search.nearest import nearest
from service.geometry.search.repeats import TableIndex
from tests.support import Threads, fitted, matrix_of, placed

ROWS, K = 1500, 5


@pytest.fixture(autouse=True)
def small_tables_use_cells(monkeypatch):
    monkeypatch.setattr(cells, "FEWEST_ROWS", 100)
    monkeypatch.setattr(cells, "_FEW_DIMENSIONS", 0)


def clumps(name, rows=ROWS):
    """Overlapping groups of the kind of values that the metric takes, and its options."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 10))[np.arange(rows) % 30] + 0.4 * rng.normal(size=(rows, 10))
    match METRICS[name].laws.encoding:
        case "categories" | "flags":
            return (values @ rng.normal(size=(10, 60)) > 0) * 1.0, {}
        case "mixed":
            return np.column_stack([values, values[:, 0] > 0]), {
                "kinds": ["numeric"] * 10 + ["nominal"]
            }
        case "distances":
            return matrix_of("manhattan", values), {}
        case "degrees":
            return 10 * values[:, :2], {}
    return values, {}


def true_recall(found, matrix):
    last = np.sort(matrix)[:, K - 1 : K]
    return (np.take_along_axis(matrix, found.indices, 1) <= last * (1 + 1e-9)).mean()


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_finds_nearly_all_neighbours_and_reports_how_many(name):
    values, options = clumps(name)
    points = distinct(*fitted(name, values, **options))[0].approximated()
    answer = cells.search(points.index, points.rows, K, True, Context())
    found, recall = answer
    matrix = cross_matrix(points.metric, points.rows, points.rows, Context())
    np.fill_diagonal(matrix, np.inf)
    assert true_recall(found, matrix) >= 0.95
    assert recall == pytest.approx(true_recall(found, matrix), abs=0.025)
    np.testing.assert_allclose(found.distances, np.take_along_axis(matrix, found.indices, 1))


@pytest.mark.parametrize("name", ["cosine", "view"])
def test_the_answer_depends_on_neither_row_order_nor_threads(name):
    values, order = clumps(name)[0], np.random.default_rng(1).permutation(ROWS)
    plain, shuffled = (
        TableIndex(*fitted(name, table), approximate=True) for table in (values, values[order])
    )
    one = plain.nearest(None, K, Context(host=Threads(1)))
    other = shuffled.nearest(None, K, Context(host=Threads(3)))
    np.testing.assert_array_equal(order[other.indices], one.indices[order])
    assert shuffled.index.recall == plain.index.recall < 1


def test_other_queries_are_searched_too():
    values = clumps("euclidean", 2 * ROWS)[0]
    metric, rows = fitted("euclidean", values[:ROWS])
    table, queries = TableIndex(metric, rows, approximate=True), placed(metric, values[ROWS:])
    found = table.nearest(queries, K, Context())
    assert 0.95 <= true_recall(found, cross_matrix(metric, queries, rows, Context())) < 1


def test_rows_without_structure_are_searched_exactly():
    metric, rows = fitted("euclidean", np.random.default_rng(0).normal(size=(ROWS, 60)))
    index = Index(metric, rows, approximate=True)
    found, exact = (
        nearest(one, rows, K, Context(), own=True) for one in (index, Index(metric, rows))
    )
    np.testing.assert_array_equal(found.indices, exact.indices)
    assert index.recall == 1


@pytest.mark.parametrize("far", [30, 1e9])
def test_an_outlier_does_not_blur_the_other_rows(far):
    values = clumps("euclidean")[0]
    values[7] = far
    metric, rows = fitted("euclidean", values)
    found = TableIndex(metric, rows, approximate=True).nearest(None, K, Context())
    matrix = cross_matrix(metric, rows, rows, Context())
    np.fill_diagonal(matrix, np.inf)
    assert true_recall(found, matrix) >= 0.95


def test_near_copies_that_the_codes_cannot_tell_apart_are_still_ranked():
    values = clumps("euclidean")[0]
    values[:100] = values[0] + 1e-7 * np.random.default_rng(1).normal(size=(100, 10))
    metric, rows = fitted("euclidean", values)
    table = TableIndex(metric, rows, approximate=True)
    found, matrix = table.nearest(None, K, Context()), cdist(values, values)
    np.fill_diagonal(matrix, np.inf)
    np.testing.assert_array_equal(found.indices[:100], matrix[:100].argsort()[:, :K])
    assert table.index.recall < 1


def test_the_approximate_tree_spans_the_rows_and_is_nearly_the_shortest():
    values = clumps("euclidean")[0]
    values[::3] += 100
    points = distinct(*fitted("euclidean", values))[0]
    tree, shortest = (one.spanning_tree(Context()) for one in (points.approximated(), points))
    assert len(tree.left) == ROWS - 1
    assert 1 <= tree.lengths.sum() / shortest.lengths.sum() * (1 + 1e-12) < 1.01


def test_a_classifier_reports_the_recall_of_its_search(post):
    values, classes = clumps("euclidean")[0].tolist(), (np.arange(ROWS) % 30).tolist()
    exact, rough = (
        post("classify", data=values, target=classes, folds="loo", search=search)
        for search in ("exact", "approximate")
    )
    assert exact["recall"] is None
    assert 0.95 <= rough["recall"] < 1
    assert np.mean(np.equal(exact["predictions"], rough["predictions"])) > 0.99
