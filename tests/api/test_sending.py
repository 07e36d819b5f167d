"""Every way of sending a table gives the same answer."""

import gzip
import io
import json

import numpy as np
import pytest

ROWS = [[0, 0], [3, 4], [6, 8]]
MANHATTAN = [[0, 7, 14], [7, 0, 7], [14, 7, 0]]
CSV = b"x,y\n0,0\n3,4\n6,8\n"
RECORDS = [{"x": x, "y": y} for x, y in ROWS]
NAMED = {"columns": ["x", "y"], "rows": ROWS}
CURL = {"Content-Type": "application/x-www-form-urlencoded"}
GZIP = {"Content-Encoding": "gzip"}
URL = "/v1/distances?metric=manhattan"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def encoded(value):
    return json.dumps(value).encode()


WAYS = {
    "rows": {"json": {"data": ROWS}},
    "records": {"json": {"data": RECORDS}},
    "named rows": {"json": {"data": NAMED}},
    "bare rows": {"json": ROWS},
    "bare named rows": {"json": NAMED},
    "nulls": {"json": {"data": ROWS, "query": None, "seed": None, "p": None, "metric": None}},
    "the same option twice": {"json": {"data": ROWS, "metric": "manhattan"}},
    "curl JSON": {"content": encoded({"data": ROWS}), "headers": CURL},
    "marked JSON": {"content": b"\xef\xbb\xbf" + encoded({"data": ROWS})},
    "gzip JSON": {"content": gzip.compress(encoded({"data": ROWS})), "headers": GZIP},
    "CSV": {"content": CSV, "headers": {"Content-Type": "text/csv"}},
    "curl CSV": {"content": CSV, "headers": CURL},
    "chunked CSV": {"content": [CSV[:5], CSV[5:]]},
    "gzip CSV": {"content": gzip.compress(CSV), "headers": GZIP | CURL},
    "curl JSON Lines": {"content": b"\n".join(map(encoded, RECORDS)), "headers": CURL},
    "npy": {"content": npy(ROWS), "headers": {"Content-Type": "application/x-npy"}},
    "form": {"files": {"data": ("points.csv", CSV)}},
    "form with a query": {"files": {"data": ("a.csv", CSV), "query": ("b.json", encoded(RECORDS))}},
    "form with blanks": {"files": {"data": ("a.csv", CSV)}, "data": {"query": "", "p": ""}},
    "form with gzip": {"files": {"data": ("a.csv.gz", gzip.compress(CSV), "application/gzip")}},
    "form with text": {"files": {"data": (None, CSV)}},
    "large form": {"files": {"data": ("a.json", encoded(ROWS) + b" " * 100_000)}},
    "plain form": {"data": {"data": json.dumps(ROWS)}},
}


@pytest.mark.parametrize("way", WAYS)
def test_ways(client, way):
    response = client.post(URL, **WAYS[way])
    assert response.status_code == 200, response.text
    assert response.json()["matrix"] == MANHATTAN


def test_form_fields_are_options(client):
    fields = {"metric": "minkowski", "p": "1", "ignore": ["y"], "form": "condensed"}
    response = client.post("/v1/distances", files={"data": ("a.csv", CSV)}, data=fields)
    assert response.json()["matrix"] == pytest.approx([3, 6, 3])


def test_a_gzipped_form(client):
    form = client.build_request("POST", URL, files={"data": ("a.csv", CSV)})
    headers = {"Content-Type": form.headers["Content-Type"]} | GZIP
    response = client.post(URL, content=gzip.compress(form.read()), headers=headers)
    assert response.json()["matrix"] == MANHATTAN


def test_a_stored_dataset(client):
    stored = {"dataset": client.post("/v1/datasets", content=CSV).json()["id"]}
    for response in [
        client.post(URL, json={"data": stored, "query": stored}),
        client.post(URL, json=stored),
        client.post(URL, data=stored),
        client.post(f"{URL}&dataset={stored['dataset']}"),
        client.post(f"{URL}&dataset={stored['dataset']}", files={"query": ("a.csv", CSV)}),
        client.post(URL, files={"data": (None, json.dumps(stored))}),
    ]:
        assert response.json()["matrix"] == MANHATTAN


def test_used_can_be_sent_back(client, iris_csv):
    first = client.post("/v1/cluster?algorithm=kmeans&k=3&target=class", content=iris_csv).json()
    again = client.post("/v1/cluster", params=first["used"], content=iris_csv).json()
    assert (again["used"], again["labels"]) == (first["used"], first["labels"])


def test_several_datasets(client):
    table = CSV + b"1,1\n5,9\n7,7\n"
    stored = client.post("/v1/datasets", content=table).json()["id"]
    url = "/v1/compare?metrics=view,euclidean&algorithms=kmeans&k=2"
    for response in [
        client.post(url, json={"datasets": {"one": {"dataset": stored}, "two": ROWS * 2}}),
        client.post(
            url, files=[("datasets", ("one.csv", table)), ("datasets", ("two.csv", table))]
        ),
        client.post(url, files=[("data", ("one.csv", table)), ("data", ("two.csv", table))]),
        client.post(url, files={"one": ("a.csv", table), "two": ("a.csv", table)}),
    ]:
        assert response.status_code == 200, response.text
        assert {cell["dataset"] for cell in response.json()["results"]} == {"one", "two"}
