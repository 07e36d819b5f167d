import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from api.logs import JsonFormatter


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "api")
    caplog.handler.setFormatter(JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_request_is_logged_without_its_contents(make_client, log):
    client = make_client(api_keys="secret-key")
    response = client.post(
        "/v1/models/secret-id/predict?sheet=secret-option",
        json={"data": ["secret-cell"]},
        headers={"Authorization": "Bearer secret-key"},
    )
    line = log()[-1]
    assert line["request_id"] == response.headers["X-Request-ID"]
    assert (line["route"], line["status"]) == ("/v1/models/{id}/predict", 404)
    assert "secret" not in str(log())


def test_a_callers_request_id_is_kept_if_harmless(client):
    for sent, kept in [("trace-1", True), ('a" b', False), ("a" * 65, False)]:
        response = client.get("/healthz", headers={"X-Request-ID": sent})
        assert (response.headers["X-Request-ID"] == sent) is kept


def test_a_fault_is_a_problem_and_is_logged_without_its_text(client, log, monkeypatch):
    async def fail(*_):
        raise KeyError("secret-cell")

    monkeypatch.setattr("api.routes.operations.respond", fail)
    response = client.post("/v1/distances", json=[1, 2])
    assert response.status_code == 500
    assert response.headers["content-type"] == "application/problem+json"
    assert response.headers["X-Request-ID"] in response.json()["detail"]
    assert log()[0]["error"] == "KeyError"
    assert log()[0]["traceback"][-1].endswith("in fail")
    assert "secret" not in str(log()) + response.text


def test_metric_labels_are_bounded(make_client):
    client = make_client()
    for number in range(3):
        client.get(f"/v1/models/{number}")
        client.request(f"VERB{number}", f"/nothing/{number}")
    counts = {
        tuple(sample.labels[name] for name in ("method", "route", "status")): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.name == "nearkin_requests_total"
    }
    assert counts == {("GET", "/v1/models/{id}", "404"): 3, ("other", "other", "404"): 3}


@pytest.mark.parametrize(
    ("accept", "answer"),
    [
        ("*/*", "text/plain; version=0.0.4"),
        ("text/plain;version=0.0.4", "text/plain; version=0.0.4"),
        ("text/plain;version=1.0.0", "text/plain; version=1.0.0"),
        ("application/openmetrics-text;version=1.0.0", "application/openmetrics-text"),
    ],
)
def test_metrics_come_in_the_version_asked_for(client, accept, answer):
    response = client.get("/metrics", headers={"Accept": accept})
    assert response.headers["content-type"].startswith(answer)
    assert response.text.count("# EOF") == ("openmetrics" in accept)


def test_readiness_names_the_failing_part(client, monkeypatch):
    checks = {"storage": True, "workers": True}

    async def readiness():
        return checks

    monkeypatch.setattr(client.app.state.runtime, "readiness", readiness)
    assert client.get("/readyz").json() == {"status": "ok", "checks": checks}
    checks["workers"] = False
    response = client.get("/readyz")
    assert (response.status_code, response.json()["detail"]) == (503, "Not ready: workers.")
    assert client.get("/healthz").status_code == 200
