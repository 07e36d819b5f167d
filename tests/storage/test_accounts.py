"""Keys that share data, rotation, and the quota."""

import numpy as np

from tests.execution.support import ASYNC, KMEANS, ROWS, bearer, result


def store_one_of_each(client):
    dataset = client.post("/v1/datasets", json=ROWS).json()["id"]
    job = client.post("/v1/cluster", json=KMEANS | {"save": True}, headers=ASYNC).json()["id"]
    return {"datasets": dataset, "models": result(client, job).json()["model"]["id"], "jobs": job}


def listed(client, kind):
    return {item["id"] for item in client.get(f"/v1/{kind}").json()["items"]}


def test_a_key_is_rotated_with_nothing_lost(make_client):
    def restart(key, **settings):
        client = make_client(**settings)
        client.headers.update(bearer(key))
        return client

    retry = {"json": KMEANS, "headers": ASYNC | {"Idempotency-Key": "once"}}
    client = restart("old", api_keys="old")
    before, once = store_one_of_each(client), client.post("/v1/cluster", **retry).json()["id"]
    result(client, once)
    during = store_one_of_each(restart("old", accounts={"team": ["old", "new"]}))
    client = restart("new", accounts={"team": ["new"]}, api_keys="stranger")

    assert client.get("/v1/jobs", headers=bearer("old")).status_code == 401
    assert client.post("/v1/cluster", **retry).json()["id"] == once
    for ids in (before, during):
        assert client.post(
            f"/v1/models/{ids['models']}/predict?dataset={ids['datasets']}"
        ).is_success
        result(client, ids["jobs"])
        for kind, id in ids.items():
            assert id in listed(client, kind)
            assert client.get(f"/v1/{kind}/{id}", headers=bearer("stranger")).status_code == 404
            assert client.delete(f"/v1/{kind}/{id}").status_code == 204
            assert id not in listed(client, kind)


def test_a_key_that_moves_takes_its_own_data_along(make_client):
    id = make_client(api_keys="x").post("/v1/datasets", json=ROWS, headers=bearer("x")).json()["id"]
    make_client(accounts={"wrong": ["w", "x"]})
    client = make_client(accounts={"wrong": ["w"], "right": ["r", "x"]})
    statuses = [client.get(f"/v1/datasets/{id}", headers=bearer(key)).status_code for key in "wrx"]
    assert statuses == [404, 200, 200]


def test_the_account_named_local_gets_what_was_stored_without_keys(make_client):
    id = make_client().post("/v1/datasets", json=ROWS).json()["id"]
    client = make_client(accounts={"local": ["l"], "other": ["o"]})
    statuses = [client.get(f"/v1/datasets/{id}", headers=bearer(key)).status_code for key in "lo"]
    assert statuses == [200, 404]


def test_the_quota_binds_each_key_alone(make_client):
    client = make_client(api_keys="first,second", max_storage_bytes=100_000)
    table = np.random.default_rng(0).random((900, 10)).tolist()

    def store(key, **headers):
        return client.post("/v1/datasets", json=table, headers=bearer(key) | headers)

    id = store("first").json()["id"]
    for refusal in (store("first"), store("first", **ASYNC)):
        assert refusal.status_code == 507
        assert "NEARKIN_MAX_STORAGE_BYTES" in refusal.json()["detail"]
    assert store("second").status_code == 201
    client.delete(f"/v1/datasets/{id}", headers=bearer("first"))
    assert store("first").status_code == 201
