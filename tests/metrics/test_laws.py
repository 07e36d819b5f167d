"""Each metric obeys the laws that it declares, on seeded random tables."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from schemas.metrics import METRICS
from service.core.context import Context
from service.geometry.matrix import cross_matrix
from tests.support import fitted, matrix_of, suited

NORMS = ["view", "euclidean", "manhattan", "minkowski", "chebyshev"]


@pytest.mark.parametrize(("seed", "columns"), list(enumerate([1, 2, 3, 5, 9, 30])))
@pytest.mark.parametrize("name", METRICS)
def test_declared_laws(name, seed, columns):
    values, options = suited(name, 45, columns, seed)
    laws, (metric, rows) = METRICS[name].laws, fitted(name, values, **options)
    # Not the square matrix, which may copy one half to the other.
    d = cross_matrix(metric, rows, rows, Context())
    assert (d >= 0).all()
    assert not d.diagonal().any()
    np.testing.assert_allclose(d, d.T, rtol=1e-11)
    if laws.triangle:
        assert (d[:, None, :] <= (d[:, :, None] + d[None]) * (1 + 1e-11)).all()
    if laws.euclidean_space:
        plain = cdist(rows.whole(), rows.whole())
        expected = plain**2 / 2 if laws.center == "direction" else plain
        if name == "haversine":
            expected = 2 * np.arcsin(plain / 2) * metric.unit
        np.testing.assert_allclose(d, expected, atol=1e-12)
    if laws.coordinates and laws.encoding not in ("flags", "degrees"):
        factor = 8 if laws.scale_dependent or name == "dtw" else 1
        np.testing.assert_allclose(matrix_of(name, values * 8, **options), d * factor, atol=1e-9)


@pytest.mark.parametrize("name", [name for name in METRICS if name != "precomputed"])
def test_row_order_changes_no_bit(name):
    values, options = suited(name, 70)
    order = np.random.default_rng(0).permutation(70)
    expected = matrix_of(name, values, **options)[np.ix_(order, order)]
    np.testing.assert_array_equal(matrix_of(name, values[order], **options), expected)


@pytest.mark.parametrize("factor", [1e-250, 1e250])
@pytest.mark.parametrize("name", [*NORMS, "cosine", "correlation", "canberra", "gower", "laflin"])
def test_extreme_magnitudes_neither_overflow_nor_underflow(name, factor):
    values = suited("euclidean", 40)[0]
    expected = matrix_of(name, values) * (factor if name in NORMS else 1)
    np.testing.assert_allclose(matrix_of(name, values * factor), expected, rtol=1e-9)


@pytest.mark.parametrize("name", [*NORMS, "mahalanobis", "correlation", "gower", "laflin"])
def test_a_large_offset_cancels_nothing(name):
    values = np.random.default_rng(1).integers(0, 20, (40, 4))
    expected = matrix_of(name, values)
    np.testing.assert_allclose(matrix_of(name, values + 1.8e9), expected, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("columns", [3, 8, 40])
def test_view_matrix_has_one_positive_eigenvalue_and_it_is_the_radius(columns):
    values = suited("view", 30, columns)[0]
    spectrum = np.linalg.eigvalsh(matrix_of("view", values))
    assert (spectrum > 0).sum() == 1
    assert spectrum[-1] == np.abs(spectrum).max()
    assert spectrum[-1] > np.linalg.eigvalsh(matrix_of("euclidean", values))[-1]


def test_a_third_column_gains_view_at_least_as_much_as_euclidean():
    values = np.vstack([np.zeros(3), suited("view", 200, 3)[0]])

    def gain(name):
        return matrix_of(name, values)[0, 1:] / matrix_of(name, values[:, :2])[0, 1:]

    assert (gain("view") >= gain("euclidean")).all()
