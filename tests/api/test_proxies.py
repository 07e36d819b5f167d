"""What a server meets behind a proxy, and on an open network."""

import re
import socket
from urllib.parse import urljoin

import numpy as np
import pytest

from benchmarks.processes import Api, npy, wait_for
from tests.execution.support import ASYNC, KMEANS, RIGGED, Rig, bearer


@pytest.mark.parametrize("passed_on", ["", "/tools/nearkin"])
def test_under_a_path_prefix(make_client, passed_on):
    client = make_client(root_path="/tools/nearkin", api_keys="key")

    def through_proxy(method, path, **sent):
        assert path.startswith("/tools/nearkin/")
        return client.request(method, passed_on + path.removeprefix("/tools/nearkin"), **sent)

    links = re.findall(r'(?:src|href)="([^"]+)"', client.get(f"{passed_on}/docs").text)
    assert len(links) >= 3
    assert all(through_proxy("GET", urljoin("/tools/nearkin/", link)).is_success for link in links)
    assert client.get(f"{passed_on}/openapi.json").json()["servers"] == [{"url": "/tools/nearkin"}]
    assert client.get(f"{passed_on}/v1/datasets").status_code == 401
    client.headers.update(bearer("key"))
    for made in (
        client.post(f"{passed_on}/v1/datasets", json=[1, 2]),
        client.post(f"{passed_on}/v1/cluster", json=KMEANS, headers=ASYNC),
    ):
        assert through_proxy("GET", made.headers["location"]).json()["id"] == made.json()["id"]


def test_every_accept_line_counts_and_javas_default_means_json(client):
    def media_type(*lines):
        response = client.post("/v1/cluster", json=KMEANS, headers=[("Accept", x) for x in lines])
        return response.headers["content-type"].partition(";")[0]

    assert media_type("application/xml", "text/csv") == "text/csv"
    for java in ("*; q=.2, */*; q=.2", "*/*; q=0.2"):
        assert media_type(f"text/html, image/gif, image/jpeg, {java}") == "application/json"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    env = {"NEARKIN_WORKERS": 0, "NEARKIN_IDLE_TIMEOUT_SECONDS": 1}
    with Api(tmp_path_factory.mktemp("server"), env, RIGGED) as api:
        yield api.ready()


def connect(server, sent):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(sent)
    return connection


def head(path, size):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n".encode()


@pytest.mark.slow
def test_without_keys_nginx_is_refused_though_it_adds_no_header(server):
    with connect(server, b"GET /v1/models HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 403")


@pytest.mark.slow
@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTT", head("/v1/cluster", 9) + b"[1,"])
def test_a_stalled_request_is_cut_off(server, sent):
    with connect(server, sent) as connection:
        assert connection.recv(100) == b""


@pytest.mark.slow
def test_a_caller_who_stops_reading_is_cut_off(server):
    body = npy(np.random.default_rng(0).random((2000, 2)))
    with connect(server, head("/v1/distances?format=npy", len(body)) + body) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        port, api = connection.getsockname()[1], server.family()[0]
        wait_for(lambda: all(each.raddr[1:] != (port,) for each in api.net_connections()), 30)


@pytest.mark.slow
def test_a_caller_may_wait_for_a_long_computation(server, tmp_path):
    work = Rig(tmp_path)
    request = server.http.build_request("POST", **work.request)
    sent = head(request.url.raw_path.decode(), len(request.content)) + request.content
    with connect(server, sent) as connection:
        connection.settimeout(3)
        with pytest.raises(TimeoutError):
            connection.recv(12)
        work.open()
        connection.settimeout(30)
        assert connection.recv(12) == b"HTTP/1.1 200"
