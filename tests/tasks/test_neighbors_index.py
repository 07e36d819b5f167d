"""`radius`, `neighbor_ids` and saved indexes."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

RNG = np.random.default_rng(0)
VALUES = np.vstack([RNG.random((60, 2)) * 10, RNG.random((150, 2)) / 10]).round(2)
NAMES = [f"item-{at}" for at in range(len(VALUES))]
RECORDS = [
    {"id": name, "x": x, "y": y} for name, (x, y) in zip(NAMES, VALUES.tolist(), strict=True)
]
QUERIES = [{"x": 0.05, "y": 0.05}, {"x": 50, "y": 50}, {"x": 5, "y": 5}]


@pytest.mark.parametrize("search", ["exact", "approximate"])
@pytest.mark.parametrize("radius", [0, 1.2345])
def test_radius_lists_every_row_within_it(post, radius, search):
    result = post("neighbors", data=RECORDS, radius=radius, search=search)
    matrix = cdist(VALUES, VALUES)
    np.fill_diagonal(matrix, np.inf)
    for line, indices, distances in zip(
        matrix, result["indices"], result["distances"], strict=True
    ):
        assert sorted(indices) == np.flatnonzero(line <= radius).tolist()
        np.testing.assert_allclose(distances, np.sort(line[indices]))
    assert result["neighbor_ids"] == [[NAMES[at] for at in line] for line in result["indices"]]
    assert result["recall"] == (1 if search == "approximate" else None)
    assert post("neighbors", data=RECORDS, **result["used"])["indices"] == result["indices"]


def test_k_shortens_the_lists_of_a_radius(post, client):
    body = {"data": RECORDS, "query": QUERIES, "radius": 3, "k": 2}
    result = post("neighbors", **body)
    assert list(map(len, result["indices"])) == [2, 0, 2]
    lines = client.post("/v1/neighbors?format=csv", json=body).text.splitlines()
    assert lines[0] == "row,rank,neighbor,distance,neighbor_id"
    assert [line[:3] for line in lines[1:]] == ["0,1", "0,2", "2,1", "2,2"]
    assert client.post("/v1/neighbors?format=npy", json=body).status_code == 422


@pytest.mark.parametrize(
    "options", [{"k": 3, "metric": "manhattan"}, {"radius": 2, "scale": "standard"}]
)
def test_a_saved_index_answers_as_a_query_does_and_can_be_exported(post, client, options):
    direct = post("neighbors", data=RECORDS, query=QUERIES, save=True, **options)
    saved = direct["model"]["id"]
    assert client.get(f"/v1/models/{saved}").json()["kind"] == "index"
    copy = client.post("/v1/models", content=client.get(f"/v1/models/{saved}/file").content)
    for model in (saved, saved, copy.json()["id"]):
        result = post(f"models/{model}/predict", data=QUERIES)
        for field in ("indices", "distances", "neighbor_ids"):
            assert result[field] == direct[field]
    assert list(map(len, post(f"models/{saved}/predict", data=QUERIES, k=7)["indices"])) == [7] * 3


def test_only_an_index_takes_k_on_predict(post, client):
    model = post("cluster", data=RECORDS, algorithm="kmeans", k=2, save=True)["model"]["id"]
    assert (
        client.post(f"/v1/models/{model}/predict", json={"data": QUERIES, "k": 3}).status_code
        == 422
    )
