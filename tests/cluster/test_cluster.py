"""Two API replicas, a scheduler and two single-thread workers, over PostgreSQL and S3."""

import os
import signal
import socket
import ssl

import numpy as np
import pytest

from benchmarks.processes import Api, wait_for
from service.storage.store import Store
from tests.execution.support import (
    ASYNC,
    KMEANS,
    RIGGED,
    ROWS,
    Rig,
    bearer,
    listening,
    result,
    settled,
)

pytestmark = pytest.mark.cluster


def not_ready(api, part):
    return wait_for(lambda: part in api.http.get("/readyz").json().get("detail", ""), 60)


def test_dask_listens_only_on_the_address_that_faces_the_scheduler_and_wants_a_certificate(cluster):
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
    for process in (cluster.scheduler, *cluster.workers):
        [address] = listening(process)
        assert address.ip == "127.0.0.1"
        with (
            client.wrap_socket(socket.create_connection(address, 30)) as stranger,
            pytest.raises(ssl.SSLError),
        ):
            stranger.recv(1)


def test_replicas_share_datasets_models_and_jobs(cluster, tmp_path):
    first, second = cluster.first.http, cluster.second.http
    dataset = first.post("/v1/datasets", json={"data": ROWS}).json()["id"]
    body, headers = KMEANS | {"data": {"dataset": dataset}, "save": True}, {"Idempotency-Key": "k"}
    job = second.post("/v1/cluster", json=body, headers=ASYNC | headers).json()["id"]
    assert first.post("/v1/cluster", json=body, headers=ASYNC | headers).json()["id"] == job
    model = f"/v1/models/{result(first, job).json()['model']['id']}"
    for http in (first, second):
        assert http.post(f"{model}/predict", json={"data": ROWS}).json()["labels"] == cluster.labels
        assert [item["id"] for item in http.get("/v1/datasets").json()["items"]] == [dataset]
    assert first.delete(model).status_code == 204
    assert second.post(f"{model}/predict", json={"data": ROWS}).status_code == 404

    work = Rig(tmp_path).submit(first)
    wait_for(lambda: second.get(f"/v1/jobs/{work.id}").json()["progress"] == 0.5)
    assert second.delete(f"/v1/jobs/{work.id}").json()["status"] == "cancelled"
    work.stopped(2)


def test_parts_run_on_both_workers_and_survive_the_helper(cluster, tmp_path):
    work = Rig(tmp_path, "parts").submit(cluster.first.http)
    work.reach("parts", 2)
    [helper] = set(work.noted("parts")) - {work.reach()}
    os.kill(helper, signal.SIGKILL)
    assert result(cluster.first.http, work.open().id).json()["labels"] == cluster.labels
    assert len(work.noted("started")) == 1


def test_several_spread_requests_do_not_deadlock(cluster, tmp_path):
    http = cluster.first.http
    jobs = [Rig(tmp_path, "parts").submit(http) for _ in range(4)]
    (jobs[0].folder / "refuse").touch()
    jobs[0].reach("parts")
    for job in jobs:
        job.open()
    assert settled(http, jobs[0].id)["error"] == {"status": 422, "detail": "Part 1 is unusable."}
    for job in jobs[1:]:
        assert result(http, job.id).json()["labels"] == cluster.labels


def test_two_workers_give_exactly_the_answers_of_one(cluster):
    http, rng = cluster.first.http, np.random.default_rng(0)
    values = rng.normal(size=(40_000, 24))

    large, small = ({"dataset": cluster.first.store(table)} for table in (values, values[:1500]))
    saved = {"data": large, "target": (values[:, 0] > 0).tolist(), "query": small, "save": True}
    model = http.post("/v1/classify", json=saved).json()["model"]["id"]
    requests = {
        "neighbors": {"data": large, "format": "npy"},
        "distances": {"data": small, "metric": "view", "format": "npy"},
        "cluster": KMEANS | {"data": large, "k": 12},
        f"models/{model}/predict": {"data": large},
        "compare": {
            "data": small,
            "metrics": ["view", "euclidean"],
            "algorithms": ["kmeans", "genie"],
            "k": 3,
        },
    }

    def answers():
        replies = {name: http.post(f"/v1/{name}", json=body) for name, body in requests.items()}
        assert all(reply.status_code == 200 for reply in replies.values()), replies
        cells = replies.pop("compare").json()["results"]
        return [reply.content for reply in replies.values()], [c | {"seconds": 0} for c in cells]

    of_two = answers()
    assert cluster.workers[1].stop() == 0
    try:
        assert answers() == of_two
    finally:
        cluster.workers[1].start()


def test_a_job_survives_its_workers_and_readiness_tells(cluster, tmp_path):
    work = Rig(tmp_path).submit(cluster.first.http)
    work.reach()
    for worker in cluster.workers:
        worker.stop(signal.SIGKILL)
    not_ready(cluster.second, "workers")
    for worker in cluster.workers:
        worker.start()
    assert result(cluster.second.http, work.open().id).json()["labels"] == cluster.labels


def test_a_job_survives_the_scheduler(cluster, tmp_path):
    http = cluster.first.http
    work = Rig(tmp_path, "parts").submit(http)
    work.reach("parts", 2)
    cluster.scheduler.stop(signal.SIGKILL)
    not_ready(cluster.first, "scheduler")
    assert http.post(**Rig(tmp_path).request).status_code == 503
    assert http.post("/v1/cluster", json=KMEANS).json()["labels"] == cluster.labels
    meanwhile = Rig(tmp_path).submit(http)
    cluster.scheduler.start()
    for job in (work.open(), meanwhile.open()):
        assert result(http, job.id).json()["labels"] == cluster.labels


def test_another_replica_takes_over_the_jobs_of_a_dead_one(cluster, tmp_path):
    work = Rig(tmp_path).submit(cluster.first.http)
    work.reach()
    cluster.first.stop(signal.SIGKILL)
    work.reach(times=2)
    cluster.first.start().ready()
    assert result(cluster.first.http, work.open().id).json()["labels"] == cluster.labels
    assert len(work.noted("started")) == 2


def test_a_job_survives_postgresql(cluster, postgres, s3, credentials, tmp_path):
    http = cluster.first.http
    ends_meanwhile, ends_later = (Rig(tmp_path).submit(http) for _ in range(2))
    ends_meanwhile.reach(), ends_later.reach()
    spool = Store(s3["NEARKIN_STORAGE_URL"])
    replies = len(spool.names("replies"))
    postgres.stop(signal.SIGQUIT)  # As abrupt as a crash: it recovers from its log.
    not_ready(cluster.second, "database")
    assert http.post("/v1/cluster", json=KMEANS, headers=ASYNC).status_code == 503
    assert http.post("/v1/cluster", json=KMEANS).json()["labels"] == cluster.labels
    ends_meanwhile.open()
    wait_for(lambda: len(spool.names("replies")) > replies)
    postgres.start()
    cluster.second.ready()
    for job in (ends_meanwhile, ends_later.open()):
        assert result(cluster.second.http, job.id).json()["labels"] == cluster.labels


def test_a_keys_jobs_on_both_replicas_leave_room_for_another_key(cluster, tmp_path):
    env = cluster.first.env | {"NEARKIN_API_KEYS": "greedy,other"}
    with Api(tmp_path, env, RIGGED) as first, Api(tmp_path, env, RIGGED) as second:
        replicas = [first.ready().http, second.ready().http]
        jobs = [Rig(tmp_path).submit(replicas[turn % 2], "greedy") for turn in range(8)]
        wait_for(lambda: sum(bool(job.noted("started")) for job in jobs) == 2)
        for http in replicas:
            answer = http.post(**Rig(tmp_path).open().request, headers=bearer("other"))
            assert answer.json()["labels"] == cluster.labels
        first.http.headers.update(bearer("greedy"))
        for job in [job.open() for job in jobs]:
            result(first.http, job.id)
