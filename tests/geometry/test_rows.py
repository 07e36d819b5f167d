import numpy as np
import pytest

from service.geometry.rows import Rows

VALUES = np.asfortranarray(np.random.default_rng(0).normal(size=(9, 3)))


@pytest.mark.parametrize("chosen", [np.array([4, 0, 4]), np.arange(9) % 2 == 0, slice(1, 8, 3)])
def test_rows_are_read_in_the_order_that_kernels_need(chosen):
    for read in (Rows(VALUES).read(chosen), Rows(VALUES).take(chosen).whole()):
        np.testing.assert_array_equal(read, VALUES[chosen])
        assert read.flags.c_contiguous


def test_magnitudes_are_per_column():
    np.testing.assert_array_equal(Rows(VALUES).magnitudes(), np.abs(VALUES).max(axis=0))
