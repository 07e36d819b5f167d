"""The embedded server as real processes: killed, cancelled, stopped and short of disk."""

import json
import os
import resource
import signal
import socket
import time

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.processes import Api, npy, wait_for
from tests.execution.support import (
    ASYNC,
    KMEANS,
    RIGGED,
    ROWS,
    Rig,
    is_alive,
    listening,
    result,
    settled,
)

pytestmark = pytest.mark.slow

TWO = {"NEARKIN_WORKERS": 2, "NUMBA_NUM_THREADS": 2}
FREED_SECONDS = 2


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Api(tmp_path_factory.mktemp("server"), TWO, RIGGED) as api:
        yield api


@pytest.fixture
def api(server):
    return server.ready()


@pytest.fixture(scope="module")
def labels(server):
    return server.ready().http.post("/v1/cluster", json=KMEANS).json()["labels"]


def test_a_job_survives_its_worker(api, labels, tmp_path):
    work = Rig(tmp_path).submit(api.http)
    os.kill(work.reach(), signal.SIGKILL)
    work.reach(times=2)
    assert result(api.http, work.open().id).json()["labels"] == labels


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_every_accepted_job_survives_the_api(api, labels, tmp_path, number):
    before = len(api.http.get("/v1/models").json()["items"])
    jobs = [Rig(tmp_path, "late", save=True).submit(api.http) for _ in range(3)]
    wait_for(lambda: sum(bool(job.noted("computed")) for job in jobs) == 2)
    family = api.family()
    assert api.stop(number) == (0 if number == signal.SIGTERM else -number)
    wait_for(lambda: not any(is_alive(process.pid) for process in family), 20)
    api.start().ready()
    for job in jobs:
        job.open()
    for job in jobs:
        answer = result(api.http, job.id).json()
        predicted = api.http.post(
            f"/v1/models/{answer['model']['id']}/predict", json={"data": ROWS}
        )
        assert answer["labels"] == predicted.json()["labels"] == labels
    assert len(api.http.get("/v1/models").json()["items"]) == before + 3


def test_a_job_that_keeps_killing_workers_fails_alone(api, labels, tmp_path):
    neighbour = Rig(tmp_path).submit(api.http)
    neighbour.reach()
    work = Rig(tmp_path, "killed").submit(api.http)
    assert "was killed" in settled(api.http, work.id)["error"]["detail"]
    assert result(api.http, neighbour.open().id).json()["labels"] == labels
    assert (len(work.noted("started")), len(neighbour.noted("started"))) == (3, 1)


@pytest.mark.parametrize("behaviour", ["gated", "endless"])
def test_cancel_frees_the_cpu_and_spares_a_neighbour(api, labels, tmp_path, behaviour):
    neighbour, work = Rig(tmp_path).submit(api.http), Rig(tmp_path, behaviour).submit(api.http)
    neighbour.reach()
    work.reach()
    assert api.http.delete(f"/v1/jobs/{work.id}").json()["status"] == "cancelled"
    work.stopped(FREED_SECONDS)
    assert result(api.http, neighbour.open().id).json()["labels"] == labels
    assert len(neighbour.noted("started")) == len(work.noted("started")) == 1


def test_a_caller_who_leaves_cancels_the_work(api, tmp_path):
    work = Rig(tmp_path)
    request = api.http.build_request("POST", **work.request)
    head = f"POST {request.url.raw_path.decode()} HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection(("127.0.0.1", api.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(request.content)}\r\n\r\n".encode())
        connection.sendall(request.content)
        work.reach()
    work.stopped(FREED_SECONDS)


def test_callers_who_leave_at_any_moment_break_nothing_and_leave_nothing(api, labels):
    spool = api.log.with_name("data") / "storage"
    before, logged = set(spool.glob("*/*")), len(api.log.read_text())
    small, large = json.dumps(KMEANS).encode(), npy(np.ones((300_000, 10)))
    for turn in range(200):
        body = small if turn % 40 else large
        head = f"POST /v1/cluster HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", api.port)) as connection:
            connection.sendall(head.encode() + body)
            time.sleep(turn % 11 / 1000)
    assert api.http.post("/v1/cluster", json=KMEANS).json()["labels"] == labels
    wait_for(lambda: set(spool.glob("*/*")) <= before, 20)
    assert all('"level":"info"' in line for line in api.log.read_text()[logged:].splitlines())


def test_workers_share_the_cores_and_small_requests_pass_them(api, labels, tmp_path):
    def threads():
        return (first.folder / "threads").exists() and (first.folder / "threads").read_text()

    first = Rig(tmp_path).submit(api.http)
    wait_for(lambda: threads() == "2")
    second = Rig(tmp_path).submit(api.http)
    wait_for(lambda: threads() == "1")
    second.reach()
    third = Rig(tmp_path).submit(api.http)
    assert api.http.post("/v1/cluster", json=KMEANS).json()["labels"] == labels
    wait_for(lambda: api.http.get(f"/v1/jobs/{first.id}").json()["progress"] == 0.5)
    assert api.http.get(f"/v1/jobs/{third.id}").json()["status"] == "queued"
    # The third takes whichever worker comes free.
    second.open()
    assert third.reach() == second.reach()
    for work in (third.open(), second):
        result(api.http, work.id)
    wait_for(lambda: threads() == "2")
    result(api.http, first.open().id)


def test_large_bodies_and_replies_arrive_whole_and_leave_nothing(api):
    spool = api.log.with_name("data") / "storage"
    before = set(spool.glob("re*/*"))
    values = np.random.default_rng(0).normal(size=(600, 100))
    answer = api.http.post("/v1/distances", json={"data": values.tolist()})
    np.testing.assert_allclose(answer.json()["matrix"], cdist(values, values), atol=1e-9)
    assert set(spool.glob("re*/*")) <= before


def test_a_fault_is_logged_without_its_text(api, tmp_path):
    assert api.http.post(**Rig(tmp_path, "faulty").request).status_code == 500
    log = api.log.read_text()
    assert "a-secret-cell" not in log
    assert any(
        json.loads(line).get("error") == "ValueError"
        for line in log.splitlines()
        if line[:1] == "{"
    )


def test_one_machine_opens_no_port_but_the_apis(api):
    assert [address.port for address in listening(api)] == [api.port]


def test_the_time_limit_frees_the_cpu_and_the_wait_has_an_end(tmp_path):
    limits = {"NEARKIN_TIME_LIMIT_SECONDS": 4, "NEARKIN_MAX_WAIT_SECONDS": 1, "NEARKIN_WORKERS": 1}
    with Api(tmp_path, limits, RIGGED) as api:
        api.ready().http.post("/v1/cluster", json=KMEANS)
        work = Rig(tmp_path, "endless").submit(api.http)
        pid, started = work.reach(), time.monotonic()
        assert api.http.post(**Rig(tmp_path).request).status_code == 503
        wait_for(lambda: not is_alive(pid), pause=0.02)
        assert time.monotonic() - started < 4 + FREED_SECONDS
        assert "time limit" in settled(api.http, work.id)["error"]["detail"]


def test_a_full_disk_gives_507_and_no_half_written_object(tmp_path):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    values = np.random.default_rng(0).normal(size=(20_000, 10)).tolist()
    with Api(tmp_path, {"NEARKIN_WORKERS": 1}, RIGGED, preexec_fn=allow_small_files) as api:
        http = api.ready().http
        for headers in ({}, ASYNC):
            refusal = http.post("/v1/datasets", json={"data": values}, headers=headers)
            assert (refusal.status_code, "full" in refusal.json()["detail"]) == (507, True)
        job = http.post("/v1/distances", json={"data": values[:600]}, headers=ASYNC).json()
        assert settled(http, job["id"])["error"]["status"] == 507
        assert not [path for path in (tmp_path / "data/storage").rglob("*") if path.is_file()]
        assert http.post("/v1/datasets", json={"data": ROWS}).status_code == 201


def test_the_api_process_keeps_no_table_that_it_passed_on(api):
    body = npy(np.random.default_rng(0).normal(size=(100, 1200)))

    def megabytes_after(requests):
        for _ in range(requests):
            api.http.post("/v1/neighbors?format=npy", content=body).raise_for_status()
        return api.family()[0].memory_info().rss / 1e6

    settled_size = megabytes_after(20)
    assert megabytes_after(60) - settled_size < 30
