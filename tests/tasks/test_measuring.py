"""/v1/distances and /v1/neighbors."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

VALUES = np.random.default_rng(0).normal(size=(40, 3))
DATA = VALUES.tolist()


def test_square_condensed_and_query(post):
    np.testing.assert_allclose(post("distances", data=DATA)["matrix"], cdist(VALUES, VALUES))
    condensed = post("distances", data=DATA, form="condensed", metric="manhattan")
    np.testing.assert_allclose(condensed["matrix"], pdist(VALUES, "cityblock"))
    scaled = post("distances", data=DATA, query=[[9, 9, 9]], scale="standard")
    expected = cdist([[9, 9, 9]], VALUES, "seuclidean", V=VALUES.var(axis=0))
    np.testing.assert_allclose(scaled["matrix"], expected)


def test_similarity_takes_its_width_from_data_alone(post):
    result = post("distances", data=DATA, query=[[9, 9, 9]], output="similarity")
    sigma = 0.15 * pdist(VALUES).max()
    assert result["used"]["sigma"] == pytest.approx(sigma)
    expected = np.exp(-(cdist([[9, 9, 9]], VALUES) ** 2) / (2 * sigma**2))
    np.testing.assert_allclose(result["matrix"], expected)


def test_a_mixed_table_is_measured_by_gower(post):
    result = post("distances", data=[{"a": 0, "b": "x"}, {"a": 4, "b": "x"}, {"a": 1, "b": "y"}])
    assert result["used"]["metric"] == "gower"
    assert result["matrix"][0] == [0, 0.5, 0.625]


def test_planes_by_name(post):
    data = {"columns": ["a", "b", "c"], "rows": [[0, 0, 0], [3, 4, 12]]}
    assert post("distances", data=data, metric="view", planes=[["a", "b"]])["matrix"][0][1] == 5


def test_neighbors_leave_out_the_row_itself_but_not_its_twin(post):
    result = post("neighbors", data=[0, 0, 3, 7], k=2)
    assert result["indices"] == [[1, 2], [0, 2], [0, 1], [2, 0]]
    assert result["distances"] == [[0, 3], [0, 3], [3, 3], [4, 7]]
    assert post("neighbors", data=[0, 0, 3, 7], query=[6], k=1)["indices"] == [[3]]


def test_the_default_k_fits_a_tiny_table(post):
    assert post("neighbors", data=[0, 1, 5])["used"]["k"] == 2


@pytest.mark.parametrize(
    ("operation", "body", "status", "words"),
    [
        ("neighbors", {"data": [0, 1, 5], "k": 3}, 422, "only 2 rows"),
        ("neighbors", {"data": [0]}, 422, "at least 2"),
        ("distances", {"data": DATA, "query": DATA, "form": "condensed"}, 422, "query"),
        ("distances", {"data": [1e295, 0]}, 422, "overflow"),
        ("distances", {"data": list(range(8000))}, 413, "64,000,000"),
    ],
)
def test_refusals_name_their_cause(client, operation, body, status, words):
    response = client.post(f"/v1/{operation}", json=body)
    assert response.status_code == status
    assert words in response.json()["detail"]
