import numpy as np

from tests.support import points_of


def test_distinct_rows_match_numpy():
    values = np.random.default_rng(0).integers(0, 3, (500, 4)).astype(float)
    points, positions = points_of("euclidean", values)
    rows, inverse, counts = np.unique(values, axis=0, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal(points.rows.whole(), rows)
    np.testing.assert_array_equal(positions, inverse)
    np.testing.assert_array_equal(points.weights, counts)
    values[values == 0] = np.nan
    assert len(points_of("gower", values)[0]) == len(rows)
