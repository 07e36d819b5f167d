import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix

from schemas.metrics import METRICS
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.layout import Layout
from service.geometry.rows import Rows
from service.metrics.registry import fit_metric
from service.numerics import singles

VALUES = np.asfortranarray(np.random.default_rng(0).normal(size=(9, 3)))


@pytest.mark.parametrize("chosen", [np.array([4, 0, 4]), np.arange(9) % 2 == 0, slice(1, 8, 3)])
def test_rows_are_read_in_the_order_that_kernels_need(chosen):
    for read in (Rows(VALUES).read(chosen), Rows(VALUES).take(chosen).whole()):
        np.testing.assert_array_equal(read, VALUES[chosen])
        assert read.flags.c_contiguous


def test_magnitudes_are_per_column():
    np.testing.assert_array_equal(Rows(VALUES).magnitudes(), np.abs(VALUES).max(axis=0))


def awkward_table():
    """With repeats, proportional rows, a row of zeros and long ties."""
    values = np.random.default_rng(1).integers(0, 3, (60, 7)).astype(np.float32)
    values[:, :2], values[5], values[6], values[7] = 0, 0, values[8], 2 * values[9]
    return values


def prepared(values, metric):
    return Rows(fit_metric(METRICS[metric](), values, Layout.numeric(7), Context())[1])


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("storage", [np.asarray, csr_array, csr_matrix])
def test_compact_rows_read_and_collapse_as_float64_ones_do(storage, metric, monkeypatch):
    monkeypatch.setattr(singles, "_TIE_CELLS", 1)
    values = awkward_table()
    rows, plain = prepared(storage(values), metric), prepared(values.astype(float), metric)
    for copy in (rows, pickle.loads(pickle.dumps(rows))):
        np.testing.assert_allclose(copy.read(slice(None)), plain.whole(), atol=1e-15)
    np.testing.assert_allclose(rows.magnitudes(), plain.magnitudes())
    kept, positions, counts = rows.distinct()
    np.testing.assert_allclose(kept.read(positions), plain.whole(), atol=1e-15)
    assert sorted(counts) == sorted(plain.distinct()[2])
    backwards = prepared(storage(values[::-1]), metric).distinct()[0]
    np.testing.assert_array_equal(backwards.read(slice(None)), kept.read(slice(None)))


@pytest.mark.parametrize("storage", [np.asarray, csr_array])
def test_compact_rows_must_be_finite(storage):
    values = awkward_table()
    values[11, 3] = np.inf
    with pytest.raises(UnusableError, match="Row 12 "):
        prepared(storage(values), "cosine")


def test_sparse_rows_are_never_made_dense_as_a_whole():
    with pytest.raises(UnusableError, match="sparse"):
        prepared(csr_array(awkward_table()), "cosine").whole()
    with pytest.raises(UnusableError, match="sparse"):
        prepared(csr_array(awkward_table()), "mahalanobis")
