"""Datasets and models, through HTTP."""

import json

import pytest

from benchmarks.processes import wait_for
from schemas.limits import Limits
from schemas.resources import ModelInfo
from service.core.errors import NotFoundError
from service.execution.protocol import INLINE_BYTES
from service.storage.library import LargeDatasetError, Library

RECORDS = [
    {"age": age, "city": city, "group": group}
    for ages, city, group in (((21, 23, 26), "Oslo", "young"), ((61, 64, 70), "Lima", "old"))
    for age in ages
]
FIT = {"data": RECORDS, "target": "group", "k": 2, "save": True}


def test_a_stored_dataset_behaves_as_its_upload(client, iris_csv):
    created = client.post("/v1/datasets", content=iris_csv)
    info, path = created.json(), created.headers["location"]
    assert (created.status_code, info["rows"], len(info["columns"])) == (201, 150, 5)
    assert client.get(path).json() == info
    by_id = f"/v1/cluster?algorithm=kmeans&k=3&dataset={info['id']}"
    sent = client.post("/v1/cluster?algorithm=kmeans&k=3", content=iris_csv)
    assert client.post(by_id).json() == sent.json()
    assert client.delete(path).status_code == 204
    gone = [client.get(path), client.delete(path), client.post(by_id)]
    assert [response.status_code for response in gone] == [404] * 3


def test_a_model_outlives_its_server_and_copes_with_new_tables(make_client):
    id = make_client().post("/v1/classify", json=FIT | {"folds": 2}).json()["model"]["id"]
    later = make_client()
    info = later.get(f"/v1/models/{id}").json()
    assert (info["kind"], info["rows"], info["columns"]) == ("classifier", 6, ["age", "city"])
    rows = [{"city": "Oslo", "age": 22}, {"city": "Pune", "age": 68}]
    answer = later.post(f"/v1/models/{id}/predict", json={"data": rows}).json()
    assert answer["predictions"] == ["young", "old"]
    assert "unseen_category" in [warning["code"] for warning in answer["warnings"]]


def test_a_cached_model_goes_when_another_replica_deletes_it(make_client, tmp_path):
    saved = make_client().post("/v1/cluster", json=FIT | {"algorithm": "kmeans"})
    id, (one, other) = saved.json()["model"]["id"], (Library(f"{tmp_path}/storage") for _ in "ab")
    assert one.load_model("local", id) is one.load_model("local", id)
    other.delete(ModelInfo, "local", id)
    with pytest.raises(NotFoundError):
        one.load_model("local", id)


def test_each_key_sees_only_its_own(make_client):
    client = make_client(api_keys=["first", "second"])
    client.headers["Authorization"] = "Bearer first"
    dataset = client.post("/v1/datasets", json={"data": RECORDS}).json()["id"]
    model = client.post("/v1/cluster", json=FIT | {"algorithm": "kmeans"}).json()["model"]["id"]
    uses = [
        ("POST", f"/v1/distances?dataset={dataset}", None),
        ("POST", f"/v1/models/{model}/predict", {"data": RECORDS}),
        *(
            (method, path, None)
            for method in ("GET", "DELETE")
            for path in (f"/v1/datasets/{dataset}", f"/v1/models/{model}")
        ),
    ]
    for key, count in (("second", 0), ("first", 1)):
        client.headers["Authorization"] = f"Bearer {key}"
        for kind in ("datasets", "models"):
            assert len(client.get(f"/v1/{kind}").json()["items"]) == count
        statuses = [
            client.request(method, path, json=body).status_code for method, path, body in uses
        ]
        assert statuses == ([200] * 4 + [204] * 2 if count else [404] * 6)


@pytest.mark.parametrize("id", ["", "..", "../../jobs.sqlite", "*", "0" * 32, "a" * 5000, "\0"])
def test_a_made_up_id_is_not_found(client, id):
    assert client.post("/v1/distances", json={"data": {"dataset": id}}).status_code in (404, 422)


def test_lists_are_paged(make_client):
    client = make_client()
    ids = {client.post("/v1/datasets", json={"data": RECORDS}).json()["id"] for _ in range(3)}
    first = client.get("/v1/datasets?limit=2").json()
    last = client.get(f"/v1/datasets?limit=2&offset={first['next_offset']}").json()
    assert sorted(item["id"] for item in first["items"] + last["items"]) == sorted(ids)
    assert last["next_offset"] is None
    assert client.get("/v1/datasets?limit=0").status_code == 422


def test_the_quick_lane_refuses_a_large_model_unread(make_client, tmp_path, monkeypatch):
    monkeypatch.setattr("service.storage.library._QUICK_MODEL_BYTES", 100)
    client = make_client()
    id = client.post("/v1/classify", json=FIT | {"folds": 2}).json()["model"]["id"]
    with pytest.raises(LargeDatasetError):
        Library(str(tmp_path / "storage")).for_request("a" * 32, Limits(), 1000).load_model(
            "local", id
        )
    answer = client.post(f"/v1/models/{id}/predict", json={"data": RECORDS[:1]})
    assert answer.json()["predictions"] == ["young"]


def test_a_large_body_is_answered_from_the_spool_and_leaves_nothing_there(make_client, tmp_path):
    client, content = make_client(), json.dumps({"data": [[0], [3]]}) + " " * INLINE_BYTES
    for headers in ({}, {"prefer": "respond-async, wait=60"}):
        answer = client.post("/v1/distances", content=content, headers=headers)
        assert answer.json()["matrix"] == [[0, 3], [3, 0]]
    assert client.post("/v1/distances?unknown=1", content=content).status_code == 422
    wait_for(lambda: not list((tmp_path / "storage" / "bodies").iterdir()), 5)
