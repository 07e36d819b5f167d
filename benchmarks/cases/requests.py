"""What callers wait for: whole requests against running servers."""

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
from benchmarks.processes import Api, Process, free_port, npy, wait_for
from schemas.algorithms import ALGORITHMS

PLAIN = [sys.executable, "-m", "uvicorn", "benchmarks.plain:service", "--factory"]


def cases():
    with TemporaryDirectory() as folder, Api(Path(folder)) as api, ExitStack() as stack:
        ours, port = api.ready().http, free_port()
        command = [*PLAIN, "--timeout-keep-alive", 600, "--port", port]
        stack.enter_context(Process(command, Path(folder) / "plain.log"))
        plain = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}"))
        wait_for(lambda: plain.get("/readyz"))
        wait_for(lambda: api.busy_share(2) < 0.2)  # It loads its kernels after it is ready.
        yield from _with_defaults(ours)
        yield from _beside_plain(ours, plain)
        yield from _other_operations(ours)
        yield from _with_details(ours)


def _with_defaults(ours):
    """No option, or only the algorithm: scaling, choosing k and explaining all count."""
    for name, budget in (
        ("iris", None),
        ("photo 2,000", None),
        ("blobs 2,000x20", 1),
        ("photo 100,000", None),
        ("normal 100,000x10", None),
    ):
        run = partial(post, ours, "/v1/cluster", **_file(name))
        yield Case("default /cluster, CSV", name, run, budget=budget)
    name = "blobs 1,000,000x16"
    run = partial(post, ours, "/v1/cluster", npy(table(name)), {})
    yield Case("default /cluster, npy", name, run, budget=5)
    name = "blobs 2,000x20"
    for algorithm in ALGORITHMS:
        run = partial(post, ours, f"/v1/cluster?algorithm={algorithm}", **_file(name))
        yield Case(f"default {algorithm}, CSV", name, run)


def _beside_plain(ours, plain):
    """The plain service neither scales nor explains, so most of these ask Nearkin not to."""
    default = "/v1/cluster?algorithm=kmeans&k="
    bare, large = "/v1/cluster?algorithm=kmeans&scale=none&explain=false&k=", "blobs 100,000x16"
    iris, file, rows, square = _json("iris"), _file(large), _json(large), _json("normal 2,000x16")
    plain_file = "/cluster-file?k=20", file
    for work, name, (path, body), (its_path, its_body), agrees, target in (
        ("k-means, JSON", "iris", (bare + "3", iris), ("/cluster", iris), _as_low, 2),
        ("k-means, CSV", large, (bare + "20", file), plain_file, _as_low, 2),
        ("k-means, CSV, scaled and explained", large, (default + "20", file), plain_file, None, 2),
        ("k-means, JSON", large, (bare + "20", rows), ("/cluster", _json(large, k=20)), _as_low, 2),
        (
            "matrix, JSON",
            "normal 2,000x16",
            ("/v1/distances", square),
            ("/distances", square),
            _same_matrix,
            3,
        ),
    ):
        peers = {"plain service": partial(post, plain, its_path, **its_body)}
        yield Case(work, name, partial(post, ours, path, **body), peers, agrees, target)
    yield Case("k-means, CSV, as a job", large, partial(_job, ours, bare + "20", **file))


def _other_operations(ours):
    yield Case(
        "k-means, as a job",
        "iris",
        partial(_job, ours, "/v1/cluster?algorithm=kmeans&k=3", **_file("iris")),
    )
    saved = orjson.loads(
        post(ours, "/v1/cluster?algorithm=genie&k=20&save=true", **_file("photo 100,000"))
    )
    row = _json("photo 1")
    yield Case(
        "predict one row",
        "photo 100,000",
        partial(post, ours, f"/v1/models/{saved['model']['id']}/predict", **row),
    )
    flags = npy((table("normal 100,000x2") > 0).astype(float))
    yield Case("/neighbors", "0/1 100,000x2", partial(post, ours, "/v1/neighbors", flags, {}))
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
            partial(post, ours, f"/v1/{operation}", **_json("digits", **options)),
        )
    yield Case(
        "/significance",
        "normal 20x8",
        partial(post, ours, "/v1/significance", **_json("normal 20x8")),
    )


def _with_details(ours):
    """Beside the same request without `details`, so a speed-up of 0.5 is twice the time."""
    for algorithm, name in (
        ("kmeans&k=20", "blobs 100,000x16"),
        ("gmm&k=20", "blobs 100,000x16"),
        ("hdbscan", "blobs 30,000x16"),
        ("genie&k=20", "photo 100,000"),
    ):
        file = _file(name)
        saved = orjson.loads(post(ours, f"/v1/cluster?algorithm={algorithm}&save=true", **file))
        path = f"/v1/models/{saved['model']['id']}/predict"
        run, plain = (partial(post, ours, path + more, **file) for more in ("?details=true", ""))
        work = f"predict with details, {algorithm.partition('&')[0]}, CSV"
        yield Case(work, name, run, {"without details": plain}, _same_labels, 0.5)


def _json(name, **options):
    content = orjson.dumps({"data": table(name).round(6).tolist(), **options})
    return {"content": content, "headers": {"content-type": "application/json"}}


def _file(name):
    text = pl.DataFrame(table(name).round(6)).write_csv().encode()
    form = httpx.Request("POST", "/", files={"data": ("data.csv", text)})
    return {"content": form.read(), "headers": {"content-type": form.headers["content-type"]}}


def post(client, path, content, headers, reconnect=False):
    """Through the standard library's client, which adds far less time of its own than httpx."""
    connection = _connection(client.base_url.port)
    if reconnect:  # The server closes a connection that stands idle while a slow peer runs.
        connection.close()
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


def _same_labels(ours, theirs):
    return orjson.loads(ours)["labels"] == orjson.loads(theirs)["labels"]


def _same_matrix(ours, theirs):
    return np.allclose(orjson.loads(ours)["matrix"], orjson.loads(theirs)["matrix"], atol=1e-6)
