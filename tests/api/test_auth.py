import stat

import pytest

from api.auth import keys_of
from service.core.settings import Settings

BODY = {"data": [1, 2]}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_keys(make_client):
    client = make_client(api_keys="first,second")
    for headers in [{}, bearer("firs"), bearer(""), {"Authorization": "Basic first"}]:
        response = client.post("/v1/distances", json=BODY, headers=headers)
        assert response.status_code == 401
        assert response.headers["WWW-Authenticate"] == "Bearer"
    foreign = {"Host": "nearkin.example", "Origin": "https://app.example"}
    for key in ("first", "second"):
        assert client.post("/v1/distances", json=BODY, headers=bearer(key) | foreign).is_success

    for path in ("/", "/docs", "/openapi.json", "/healthz"):
        assert client.get(path).status_code == 200, path
    for path in ("/metrics", "/v1/catalog", "/v1/datasets", "/v1/jobs", "/v1/models"):
        assert client.get(path).status_code == 401, path

    stored = {
        "dataset": client.post("/v1/datasets", json=BODY, headers=bearer("first")).json()["id"]
    }
    assert client.post("/v1/distances", json=stored, headers=bearer("first")).status_code == 200
    assert client.post("/v1/distances", json=stored, headers=bearer("second")).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "LocalHost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "nearkin.example"}, 403),
        ({"Host": "localhost.nearkin.example"}, 403),
        ({"Host": "127.0.0.1.nearkin.example:8000"}, 403),
        ({"Origin": "https://app.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"X-Forwarded-For": "127.0.0.1"}, 403),
        ({"X-Forwarded-Proto": "https"}, 403),
        ({"X-Real-IP": "127.0.0.1"}, 403),
        ({"Forwarded": "for=127.0.0.1"}, 403),
        ({"Via": "1.1 proxy"}, 403),
    ],
)
def test_without_keys_only_this_machine_is_served(client, headers, status):
    assert client.post("/v1/distances", json=BODY, headers=headers).status_code == status


@pytest.mark.parametrize("keys", ["", "mine"])
def test_listed_sites_may_call_from_a_browser(make_client, keys):
    client = make_client(api_keys=keys, allowed_origins="https://App.example,http://localhost:3000")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "prefer"}
    for origin, allowed in (("https://app.example", True), ("https://other.example", False)):
        preflight = client.options("/v1/distances", headers={"Origin": origin} | asking)
        call = client.post("/v1/distances", json=BODY, headers={"Origin": origin} | bearer("mine"))
        assert preflight.is_success == allowed
        assert call.is_success == (allowed or bool(keys))
        assert call.headers.get("access-control-allow-origin") == (origin if allowed else None)


def test_a_reachable_server_makes_a_private_key_and_keeps_it(tmp_path, make_client):
    assert keys_of(Settings(data_dir=tmp_path)) == {}
    assert list(keys_of(Settings(data_dir=tmp_path, host="0.0.0.0", api_keys="mine"))) == ["mine"]
    assert not list(tmp_path.iterdir())

    client = make_client(host="0.0.0.0")
    path = tmp_path / "api-key"
    key = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len(key) > 40
    assert list(keys_of(Settings(data_dir=tmp_path, host="::"))) == [key]
    assert client.get("/v1/catalog").status_code == 401
    assert client.get("/v1/catalog", headers=bearer(key)).status_code == 200
