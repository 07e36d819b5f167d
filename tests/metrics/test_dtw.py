import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.support import matrix_of

WALKS = np.random.default_rng(0).normal(size=(70, 20)).cumsum(axis=1)


def plain_dtw(rows, window):
    steps = rows.shape[1]
    costs = np.full((steps + 1, steps + 1, len(rows), len(rows)), np.inf)
    costs[0, 0] = 0
    for i, j in np.ndindex(steps, steps):
        if window is None or abs(i - j) <= window:
            before = np.min([costs[i, j], costs[i + 1, j], costs[i, j + 1]], axis=0)
            costs[i + 1, j + 1] = before + (rows[:, None, i] - rows[:, j]) ** 2
    return np.sqrt(costs[-1, -1])


@pytest.mark.parametrize("window", [None, 0, 1, 4, 19, 500])
def test_matrices_and_neighbours_follow_the_recurrence(post, window):
    expected = plain_dtw(WALKS, window)
    np.testing.assert_allclose(matrix_of("dtw", WALKS, window=window), expected)
    found = post("neighbors", data=WALKS.tolist(), metric="dtw", window=window, k=3)
    np.testing.assert_allclose(found["distances"], np.sort(expected)[:, 1:4])


def test_without_room_to_warp_it_is_euclidean():
    np.testing.assert_allclose(matrix_of("dtw", WALKS, window=0), cdist(WALKS, WALKS))


def test_shapes_are_grouped_wherever_in_time_they_fall(post):
    steps = np.arange(40)
    peaks = [np.exp(-((steps - at) ** 2) / 3) for at in range(5, 25, 2)]
    series = np.vstack([peaks, [peak + np.roll(peak, 9) for peak in peaks[:8]]])
    assert post("cluster", data=series.tolist(), metric="dtw", k=2)["labels"] == [0] * 10 + [1] * 8


@pytest.mark.parametrize("data", [[[1, "a"], [2, "b"], [3, "a"]], [[1e200, 0], [0, 1]]])
def test_what_is_no_series_is_refused(client, data):
    assert client.post("/v1/distances", json={"data": data, "metric": "dtw"}).status_code == 422
