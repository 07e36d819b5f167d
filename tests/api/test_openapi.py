import re
import time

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


def test_a_generated_client_finds_no_default_to_send(document):
    properties = document["components"]["schemas"]["ClusterRequest"]["properties"]
    assert not [name for name, schema in properties.items() if "default" in schema]
    assert "Default: 10." in properties["restarts"]["description"]


def test_a_default_in_the_body_gives_way_to_the_query(client):
    body = {"data": [0, 1, 10, 11], "algorithm": "auto", "seed": 0, "explain": True}
    used = client.post("/v1/cluster?algorithm=kmeans&seed=3&explain=false", json=body).json()[
        "used"
    ]
    assert (used["algorithm"], used["seed"], used["explain"]) == ("kmeans", 3, False)
    assert client.post("/v1/cluster?seed=3", json=body | {"seed": 1}).status_code == 422


def test_other_formats_have_a_path_that_is_declared_as_bytes(client, document):
    endpoint = document["paths"]["/v1/distances/file"]["post"]
    assert [own["name"] for own in endpoint["parameters"] if own.get("required")] == ["format"]
    assert list(endpoint["responses"]["200"]["content"]) == ["application/octet-stream"]
    headers = {"Accept": "application/octet-stream"}
    reply = client.post("/v1/distances/file?format=csv", json=[0, 2], headers=headers)
    assert reply.content == client.post("/v1/distances?format=csv", json=[0, 2]).content


@pytest.mark.parametrize("path", ["cluster", "distances", "datasets"])
def test_the_result_of_a_job_has_one_documented_type(client, document, path):
    job = client.post(f"/v1/{path}", json=[0, 1, 10, 11], headers={"Prefer": "respond-async"})
    while client.get(job.headers["location"]).json()["finished"] is None:
        time.sleep(0.02)
    result = client.get(f"{job.headers['location']}/result")
    answer = document["paths"]["/v1/jobs/{id}/result"]["get"]["responses"]["200"]
    check(document, answer["content"]["application/json"]["schema"], result.json())
    assert result.json().get("operation", "datasets") == path
    assert client.get(f"{job.headers['location']}/result/file").content == result.content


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
    assert len(assets) == 4
    for asset in assets:
        assert client.get(f"/{asset}").status_code == 200
