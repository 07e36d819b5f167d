import re

import jsonschema_rs
import pytest

from schemas.registry import OPERATIONS

NAMES = [*OPERATIONS, "dataset"]


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


@pytest.fixture(scope="module")
def endpoints(document):
    return [endpoint for methods in document["paths"].values() for endpoint in methods.values()]


@pytest.fixture(scope="module")
def model_id(post):
    data = [{"width": 2, "weight": 8}, {"width": 7, "weight": 170}]
    saved = post("cluster", data=data, algorithm="kmeans", k=2, explain=False, save=True)
    return saved["model"]["id"]


def check(document, schema, value):
    jsonschema_rs.validate(schema | {"components": document["components"]}, value)


@pytest.mark.parametrize("media_type", ["application/json", "text/csv", "multipart/form-data"])
@pytest.mark.parametrize("name", NAMES)
def test_examples_run_as_swagger_sends_them(client, document, model_id, name, media_type):
    path = {"predict": "/v1/models/{id}/predict", "dataset": "/v1/datasets"}.get(
        name, f"/v1/{name}"
    )
    endpoint = document["paths"][path]["post"]
    content = endpoint["requestBody"]["content"]
    filled = {
        parameter["name"]: value
        for parameter in endpoint["parameters"]
        if (value := parameter.get("example", parameter["schema"].get("default"))) is not None
    }
    body, csv = content["application/json"], content["text/csv"]["example"]
    sent = {
        "application/json": {"json": body["example"]},
        "text/csv": {"content": csv, "headers": {"Content-Type": "text/csv"}},
        "multipart/form-data": {"files": {"data": ("example.csv", csv)}},
    }
    response = client.post(path.format(id=model_id), params=filled, **sent[media_type])
    assert response.is_success, response.text
    check(document, body["schema"], body["example"])
    answer = endpoint["responses"][str(response.status_code)]["content"]["application/json"]
    check(document, answer["schema"], response.json())


def test_documented_defaults_suit_every_choice(document, post):
    properties = document["components"]["schemas"]["ClusterRequest"]["properties"]
    defaults = {name: schema.get("default") for name, schema in properties.items()}
    chosen = {"data": [0, 1, 2, 10, 11, 12], "algorithm": "dbscan", "metric": "manhattan"}
    assert post("cluster", **defaults | chosen)["used"]["algorithm"] == "dbscan"
    assert "Default: 10." in properties["restarts"]["description"]


def test_every_option_is_described(endpoints):
    undescribed = [
        (endpoint["operationId"], parameter["name"])
        for endpoint in endpoints
        if endpoint["operationId"] in OPERATIONS
        for parameter in endpoint["parameters"]
        if not parameter["description"][:1].strip()
    ]
    assert not undescribed


def test_operation_ids_are_plain_and_unique(endpoints):
    ids = [endpoint["operationId"] for endpoint in endpoints]
    assert len(set(ids)) == len(ids)
    assert set(ids) > set(OPERATIONS)
    assert not [name for name in ids if "v1" in name]


def test_every_reference_resolves(client, document):
    for section, name in re.findall(
        r'"\$ref":"#/(?:components/)?([^/]+)/([^"]+)"', client.get("/openapi.json").text
    ):
        assert name in document["components"][section]


def test_the_docs_page_needs_no_other_host(client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(assets) == 3
    for asset in assets:
        assert asset.startswith("/")
        assert client.get(asset).status_code == 200
