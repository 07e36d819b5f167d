import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

from service.core.context import Context
from service.core.errors import UnusableError
from service.geometry.matrix import cross_matrix
from tests.support import fitted, matrix_of, placed

SCIPY_NAMES = {"manhattan": "cityblock"}
CLASSIC = ["euclidean", "manhattan", "chebyshev", "canberra", "cosine", "correlation"]
NAN = np.nan


@pytest.mark.parametrize("shape", [(2, 3), (33, 3), (150, 17), (70, 300)])
@pytest.mark.parametrize("name", CLASSIC)
def test_classic_metrics_match_scipy(name, shape):
    values = np.random.default_rng(1).normal(size=shape)
    values[::3, 0] = 0
    expected = squareform(pdist(values, SCIPY_NAMES.get(name, name)))
    np.testing.assert_allclose(matrix_of(name, values), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("p", [1, 1.5, 2, 2.3, 3, 4, 7, 40])
def test_minkowski_matches_scipy(p):
    values = np.random.default_rng(2).normal(size=(50, 6))
    expected = squareform(pdist(values, "minkowski", p=p))
    np.testing.assert_allclose(matrix_of("minkowski", values, p=p), expected, rtol=1e-12)


def test_mahalanobis_matches_scipy_whatever_the_units():
    values = np.random.default_rng(3).normal(size=(80, 4)) @ np.triu(np.ones((4, 4)))
    expected = squareform(pdist(values, "mahalanobis"))
    actual = matrix_of("mahalanobis", values * [1e-200, 1, 1e9, 1e200])
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(("m", "weighted"), [(5, True), (5, False), (64, False), (200, False)])
@pytest.mark.parametrize("name", ["hamming", "jaccard"])
def test_flag_metrics_match_scipy(name, m, weighted):
    rng = np.random.default_rng(4)
    values, weights = rng.random((60, m)) < 0.3, rng.random(m) if weighted else None
    expected = squareform(pdist(values, name, w=weights))
    np.testing.assert_allclose(matrix_of(name, values, weights=weights), expected, atol=1e-12)


def view_in_long_double(x, y, planes=None):
    squares = (x.astype(np.longdouble) - y) ** 2
    first, second = np.triu_indices(len(x), 1) if planes is None else np.transpose(planes)
    return np.sqrt(squares[first] + squares[second]).sum()


@pytest.mark.parametrize("m", [2, 3, 4, 16, 29, 30, 31, 64, 300, 2000])
def test_view_matches_a_long_double_sum(m):
    rng = np.random.default_rng(m)
    normal = rng.normal(size=(8, m))
    values = np.vstack(
        [
            np.zeros(m),
            np.eye(m)[:1],
            normal[0],
            normal[1] * (rng.random(m) < 0.05),
            normal[2] > 0,
            normal[3] * 10.0 ** rng.uniform(-12, 12, m),
            normal[4] * 10.0 ** rng.uniform(-100, 100, m),
            np.r_[1, normal[5, 1:] * 1e-7],
            normal[6] * 1e-200,
            normal[7] * 1e200,
        ]
    )
    expected = [float(view_in_long_double(values[0], row)) for row in values]
    np.testing.assert_allclose(matrix_of("view", values)[0], expected, rtol=1e-11)


@pytest.mark.parametrize(("name", "expected"), [("euclidean", 5), ("view", 12)])
def test_differences_below_the_smallest_normal_float(name, expected):
    found = matrix_of(name, [[0, 0, 0], [3e-310, 4e-310, 0]])[0, 1]
    assert found / 1e-310 == pytest.approx(expected)


def test_view_with_planes_and_with_one_column():
    values, planes = np.random.default_rng(5).normal(size=(40, 30)), [[0, 7], [7, 29], [3, 2]]
    expected = [float(view_in_long_double(values[0], row, planes)) for row in values]
    np.testing.assert_allclose(matrix_of("view", values, planes=planes)[0], expected, rtol=1e-13)
    assert matrix_of("view", [1, -2])[0, 1] == 3
    with pytest.raises(UnusableError, match="30"):
        matrix_of("view", values, planes=[[0, 30]])


def mixed_table():
    rng = np.random.default_rng(6)
    kinds = ["numeric", "nominal", "numeric", "asymmetric", "binary", "nominal", "numeric"]
    values = np.column_stack(
        [rng.normal(size=45) if kind == "numeric" else rng.integers(0, 2, 45) for kind in kinds]
    )
    values[:, 1:4][rng.random((45, 3)) < 0.2] = NAN
    return values, np.array(kinds), rng.random(7) + 0.5


def column_differences(values, kinds):
    x, y = values[:, None], values[None]
    gaps = np.abs(x - y)
    gaps = np.where(kinds == "numeric", gaps / np.nanmax(gaps, axis=(0, 1)), np.sign(gaps))
    return np.where((kinds == "asymmetric") & (x + y == 0), NAN, gaps)


def test_gower_matches_its_formula():
    values, kinds, weights = mixed_table()
    gaps = column_differences(values, kinds)
    expected = np.nansum(gaps * weights, axis=2) / (~np.isnan(gaps) * weights).sum(axis=2)
    actual = matrix_of("gower", values, kinds=list(kinds), weights=weights)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("numeric_metric", ["euclidean", "cosine", "canberra"])
def test_laflin_matches_its_formula(numeric_metric):
    values, kinds, _ = mixed_table()
    numbers = values[:, kinds == "numeric"]
    scores = np.nan_to_num((numbers - np.nanmean(numbers, 0)) / np.nanstd(numbers, 0))
    d = cdist(scores, scores, numeric_metric)
    total, count = 3 * np.exp(-(d**2) / (2 * (0.15 * d.max()) ** 2)), 3.0
    for kind in ("nominal", "binary", "asymmetric"):
        gaps = column_differences(values, kinds)[:, :, kinds == kind]
        known = (~np.isnan(gaps)).sum(axis=2)
        total = total + gaps.shape[2] * (gaps == 0).sum(axis=2) / np.maximum(known, 1)
        count = count + gaps.shape[2] * (known > 0)
    actual = matrix_of("laflin", values, kinds=list(kinds), numeric_metric=numeric_metric)
    np.testing.assert_allclose(actual, 1 - total / count, atol=1e-9)


def test_gower_does_not_clip_a_new_row_and_skips_its_gaps():
    metric, rows = fitted("gower", [[0, 0], [10, 1]], kinds=["numeric", "nominal"])
    queries = placed(metric, [[30, 0], [NAN, 1], [NAN, NAN]])
    assert cross_matrix(metric, queries, rows, Context()).tolist() == [[1.5, 1.5], [1, 0], [1, 1]]


def test_precomputed_returns_the_matrix_and_refuses_what_is_not_one():
    values = np.random.default_rng(7).integers(0, 3, (40, 2))
    expected = cdist(values, values)
    np.testing.assert_array_equal(matrix_of("precomputed", expected), expected)
    for wrong, rule in (
        ([[0, 1, 2], [1, 0, 3]], "square"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[1, 0.5], [0.5, 1]], "diagonal"),
        ([[0, -1], [-1, 0]], "negative"),
    ):
        with pytest.raises(UnusableError, match=rule):
            matrix_of("precomputed", wrong)


@pytest.mark.parametrize(("zeros", "start"), [(1, "Row 2 ("), (2, "Rows 2, 3 (")])
def test_rows_with_no_direction_are_named(zeros, start):
    fitted("cosine", [[1, 2]] + [[0, 0]] * zeros, context=(context := Context()))
    assert context.warnings[0].message.startswith(start)


@pytest.mark.parametrize("filler", [NAN, 0.1])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_laflin_standardises_by_the_known_values_at_any_magnitude(filler, unit):
    values = np.array([[1, filler], [NAN, NAN], [2, filler], [6, filler]]) * unit
    statistics = fitted("laflin", values)[0].statistics
    assert statistics["mean"][0] / unit == pytest.approx(3)
    assert statistics["deviation"] / unit == pytest.approx([np.std([1, 2, 6]), np.inf])
