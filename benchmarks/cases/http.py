"""Whole requests against running servers, each way that callers send them."""

import sys
import time
from contextlib import ExitStack
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import orjson
import polars as pl

from benchmarks.harness import Case
from benchmarks.inputs import table
from benchmarks.processes import Api, Process, free_port, wait_for

PLAIN = [sys.executable, "-m", "uvicorn", "benchmarks.plain:service", "--factory"]


def cases():
    with TemporaryDirectory() as folder, Api(Path(folder)) as api, ExitStack() as stack:
        ours, port = api.ready().http, free_port()
        command = [*PLAIN, "--timeout-keep-alive", 600, "--port", port]
        stack.enter_context(Process(command, Path(folder) / "plain.log"))
        plain = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}"))
        wait_for(lambda: plain.get("/readyz"))
        wait_for(lambda: api.busy_share(2) < 0.2)  # It loads its kernels after it is ready.
        kmeans = "/v1/cluster?algorithm=kmeans&scale=none&explain=false&k="
        iris = _json("iris")
        peers = {"plain service": partial(_post, plain, "/cluster", **iris)}
        yield Case(
            "k-means, JSON", "iris", partial(_post, ours, kmeans + "3", **iris), peers, _as_low, 5
        )
        name = "blobs 100,000x16"
        file = _file(name)
        peers = {"plain service": partial(_post, plain, "/cluster-file?k=20", **file)}
        yield Case(
            "k-means, CSV", name, partial(_post, ours, kmeans + "20", **file), peers, _as_low, 2
        )
        yield Case("k-means, CSV, as a job", name, partial(_job, ours, kmeans + "20", **file))
        body = _json(name)
        peers = {"plain service": partial(_post, plain, "/cluster", **_json(name, k=20))}
        yield Case(
            "k-means, JSON", name, partial(_post, ours, kmeans + "20", **body), peers, _as_low, 2
        )
        name = "normal 2,000x16"
        body = _json(name)
        peers = {"plain service": partial(_post, plain, "/distances", **body)}
        yield Case(
            "matrix, JSON",
            name,
            partial(_post, ours, "/v1/distances", **body),
            peers,
            _same_matrix,
            3,
        )
        yield from _without_peers(ours)


def _without_peers(ours):
    for name in ("iris", "photo 2,000", "blobs 2,000x16", "photo 100,000", "normal 100,000x10"):
        yield Case(
            "default /cluster, CSV", name, partial(_post, ours, "/v1/cluster", **_file(name))
        )
    yield Case(
        "k-means, as a job",
        "iris",
        partial(_job, ours, "/v1/cluster?algorithm=kmeans&k=3", **_file("iris")),
    )
    saved = orjson.loads(
        _post(ours, "/v1/cluster?algorithm=genie&k=20&save=true", **_file("photo 100,000"))
    )
    row = _json("photo 1")
    yield Case(
        "predict one row",
        "photo 100,000",
        partial(_post, ours, f"/v1/models/{saved['model']['id']}/predict", **row),
    )
    classes = (table("digits")[:, 36] // 6).tolist()
    for operation, options in (
        ("neighbors", {}),
        ("classify", {"target": classes}),
        ("evaluate", {"target": classes, "labels": classes[::-1]}),
        ("diagnose", {}),
        (
            "compare",
            {"target": classes, "metrics": ["euclidean", "view"], "algorithms": ["kmeans", "njw"]},
        ),
    ):
        yield Case(
            f"/{operation}",
            "digits",
            partial(_post, ours, f"/v1/{operation}", **_json("digits", **options)),
        )
    yield Case(
        "/significance",
        "normal 20x8",
        partial(_post, ours, "/v1/significance", **_json("normal 20x8")),
    )


def _json(name, **options):
    content = orjson.dumps({"data": table(name).round(6).tolist(), **options})
    return {"content": content, "headers": {"content-type": "application/json"}}


def _file(name):
    text = pl.DataFrame(table(name).round(6)).write_csv().encode()
    form = httpx.Request("POST", "/", files={"data": ("data.csv", text)})
    return {"content": form.read(), "headers": {"content-type": form.headers["content-type"]}}


def _post(client, path, content, headers):
    """Through the standard library's client, which adds far less time of its own than httpx."""
    connection = _connection(client.base_url.port)
    connection.request("POST", path, content, headers)
    response = connection.getresponse()
    if response.status != 200:
        raise RuntimeError(response.read())
    return response.read()


@cache
def _connection(port):
    return HTTPConnection("127.0.0.1", port)


def _job(client, path, content, headers):
    headers = headers | {"prefer": "respond-async"}
    started = client.post(path, content=content, headers=headers).raise_for_status()
    while client.get(started.headers["location"]).json()["status"] in ("queued", "running"):
        time.sleep(0.02)
    return client.get(f"{started.headers['location']}/result").raise_for_status().content


def _as_low(ours, theirs):
    return orjson.loads(ours)["objective"] <= orjson.loads(theirs)["objective"] * 1.01


def _same_matrix(ours, theirs):
    return np.allclose(orjson.loads(ours)["matrix"], orjson.loads(theirs)["matrix"], atol=1e-6)
