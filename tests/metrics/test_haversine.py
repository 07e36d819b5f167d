import numpy as np
import pytest
from sklearn.metrics.pairwise import haversine_distances

from service.metrics.haversine import EARTH_RADIUS, named_axes, without_jump
from tests.support import matrix_of, suited


def islands():
    """Two groups 300 km apart, the larger one across the date line."""
    places = np.random.default_rng(0).normal([-17, 180], 0.1, (60, 2))
    places[40:, 0] += 2.7
    places[40:, 1] -= 0.5
    return places.round(3)


def records(places, west=-180):
    return [{"Longitude": round((lon - west) % 360 + west, 3), "lat": lat} for lat, lon in places]


@pytest.mark.parametrize("shrink", [1, 1e-2, 1e-5])
def test_it_matches_scikit_learn_from_metres_to_half_the_globe(shrink):
    places = suited("haversine", 150)[0] * shrink
    expected = EARTH_RADIUS * haversine_distances(np.radians(places))
    np.testing.assert_allclose(matrix_of("haversine", places), expected, rtol=1e-12, atol=1e-9)


def test_poles_antipodes_and_the_date_line():
    found = matrix_of("haversine", [[90, 0], [90, 77], [-90, 5], [0, 180], [0, -180]])
    assert found[0, 1] == found[3, 4] == 0
    assert found[0, 2:4] == pytest.approx(EARTH_RADIUS * np.pi * np.array([1, 0.5]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"algorithm": "dbscan", "eps": 50.0},
        {"algorithm": "mean_shift", "bandwidth": 80.0},
        {"algorithm": "birch", "threshold": 60.0},
        {"algorithm": "agglomerative", "threshold": 500.0},
    ],
)
def test_named_places_are_clustered_in_kilometres_under_either_convention(post, options):
    for west in (-180, 0):
        result = post("cluster", data=records(islands().tolist(), west), **options)
        assert result["used"]["metric"] == "haversine"
        assert result["labels"] == [0] * 40 + [1] * 20


@pytest.mark.parametrize(
    ("change", "options"), [({"lat": 4e6}, {}), ({"depth": 1}, {}), ({}, {"scale": "standard"})]
)
def test_auto_leaves_other_tables_flat(post, change, options):
    data = [{"lat": at, "lon": at % 3} | change for at in (5, 1, 9)]
    assert post("distances", data=data, **options)["used"]["metric"] == "euclidean"


def test_columns_are_known_by_a_word_of_their_name():
    assert named_axes(["pickupLng", "pickup_lat"]) == (1, 0)
    assert named_axes(["latency", "longevity"]) is named_axes(["lat_long", "size"]) is None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"data": [[120, 30], [121, 31]]}, "Row 1, column `0` is 120, but a latitude"),
        ({"data": [[1, 2, 3], [4, 5, 7]]}, "Name the two in `columns`"),
        ({"data": [[1, 2], [4, 5]], "weights": {"0": 2}}, "Drop `weights`"),
    ],
)
def test_what_is_no_place_is_refused(client, body, message):
    response = client.post("/v1/distances", json=body | {"metric": "haversine"})
    assert (response.status_code, message in response.json()["detail"]) == (422, True)


def test_longitudes_lose_their_jump_wherever_it_is():
    assert without_jump(np.array([179.0, -178])).tolist() == [179, 182]
    assert without_jump(np.array([359.0, 2])).tolist() == [-1, 2]
    assert without_jump(np.array([200.0, 210])).tolist() == [200, 210]
