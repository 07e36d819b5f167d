import gzip

import pytest

from api.problems import problem

CSV = b"x,y\n0,0\n3,4\n"
FILE = ("a.csv", CSV)
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="data"\r\n\r\n' + CSV + b"\r\n"


def detail(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json().keys() == {"type", "title", "status", "detail"}
    assert response.json()["status"] == status
    return response.json()["detail"]


@pytest.mark.parametrize(
    ("sent", "status", "words"),
    [
        ({}, 422, "`data` is missing"),
        ({"json": 3}, 422, '{"data": TABLE'),
        ({"content": b'{"data": [1, 2'}, 400, "line 1"),
        ({"content": b'{"data": [1, "\xff"]}'}, 400, "JSON"),
        ({"content": b"[" * 100_000}, 413, "levels deep"),
        ({"content": b"iris.csv"}, 400, "put @ before"),
        ({"files": {"data": (None, "data/iris.csv")}}, 400, "put @ before"),
        ({"content": CSV, "headers": {"Content-Encoding": "br"}}, 415, "Use gzip"),
        ({"content": CSV, "headers": {"Content-Encoding": "gzip"}}, 400, "not gzip"),
        ({"content": CSV, "headers": {"Accept": "application/xml"}}, 406, "text/csv"),
        ({"content": CSV, "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ({"content": CSV, "headers": FORM}, 400, "malformed"),
        ({"content": PART, "headers": FORM}, 400, "cut short"),
        ({"content": b"--b\r\nA: b\r\n\r\nx\r\n--b--", "headers": FORM}, 400, "no name"),
        ({"content": PART * 10_001, "headers": FORM}, 413, "parts"),
        ({"files": {"file": FILE}}, 422, "Name it `data` or `query`"),
        ({"files": [("data", FILE), ("data", FILE)]}, 422, "twice"),
        ({"content": CSV, "params": {"dataset": "a"}}, 422, "twice"),
        ({"json": {"data": {"dataset": 1}}}, 422, '{"dataset": ID}'),
        ({"json": {"data": {"dataset": "../a"}}}, 404, "dataset"),
        ({"json": {"data": [1], "query": "a"}}, 422, "In `query`"),
        ({"json": {"data": [1, 2], "seed": 1}, "params": {"seed": 2}}, 422, "1 in the body and 2"),
        ({"json": {"data": [1, 2], "nonsense": None}}, 422, "unknown option `nonsense`"),
        ({"json": {"data": [1, 2], "format": "html"}}, 422, "no format=html"),
    ],
)
def test_bad_requests(client, sent, status, words):
    assert words in detail(client.post("/v1/distances", **sent), status)


def test_an_upload_takes_only_reading_options(client):
    assert "use `delimiter`" in detail(client.post("/v1/datasets?delimeter=;", content=CSV), 422)
    assert "stored already" in detail(client.post("/v1/datasets?dataset=a"), 422)


def test_wrong_paths_and_methods(client):
    assert "/docs" in detail(client.get("/v1/nothing"), 404)
    response = client.get("/v1/cluster")
    assert "takes POST" in detail(response, 405)
    assert response.headers["allow"] == "POST"
    assert client.put("/v1/jobs/a").headers["allow"] == "DELETE, GET, HEAD"
    assert client.delete("/v1/datasets").headers["allow"] == "GET, HEAD, POST"
    assert "`limit`" in detail(client.get("/v1/models?limit=many"), 422)


def test_the_body_limit(make_client):
    client = make_client(max_body_bytes=1000)
    half = gzip.compress(CSV * 50)
    for sent in [
        {"content": CSV, "headers": {"Content-Length": "1001"}},
        {"content": iter([CSV] * 100)},
        {"content": gzip.compress(CSV * 100)},
        {"files": {"data": ("a.gz", half), "query": ("b.gz", half)}},
    ]:
        assert "NEARKIN_MAX_BODY_BYTES" in detail(client.post("/v1/distances", **sent), 413)


@pytest.mark.parametrize("status", [429, 503])
def test_busy_says_when_to_return(status):
    assert int(problem(status, "Busy.").headers["retry-after"]) > 0


def test_a_long_detail_keeps_its_fix():
    body = problem(422, "Column " + "é" * 10**6 + " is bad. Rename it.").body
    assert len(body) < 4000
    assert b"Rename it." in body
