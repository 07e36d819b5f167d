"""A dataset in S3 that two workers read in partitions."""

import io
import signal
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from benchmarks.processes import Api, wait_for
from service.storage.store import Store
from tests.execution.support import RIGGED, Rig, is_alive, result

pytestmark = pytest.mark.cluster

PARTITIONS = 24


@pytest.fixture(scope="module")
def large(processes, tmp_path_factory):
    """A replica whose limits make a small table a large one, and its answer on both workers."""
    limits = {"NEARKIN_MAX_PARTITION_CELLS": 8_000, "NEARKIN_MAX_CELLS": 40_000}
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2_000 * PARTITIONS, 4)) + 4 * rng.integers(
        0, 3, (2_000 * PARTITIONS, 1)
    )
    with Api(tmp_path_factory.mktemp("large"), processes.first.env | limits, RIGGED) as api:
        request = {"dataset": api.ready().store(values), "algorithm": "kmeans", "k": 5}
        yield SimpleNamespace(http=api.http, request=request)


@pytest.fixture
def files(s3, credentials):
    store = Store(s3["NEARKIN_STORAGE_URL"])
    folders = "datasets", "manifests", "partitions", "steps", "requests", "bodies"
    return lambda: {entry.key for folder in folders for entry in store.find(folder)}


def half_done(large, tmp_path):
    """A job that stores its labels, with each worker held at a partition."""
    job = Rig(tmp_path)
    job.request = {
        "url": "/v1/cluster",
        "json": large.request | {"store": True, "title": str(job.folder)},
    }
    job.submit(large.http).reach("waiting", 2)
    return job


def worker_of(cluster, pid):
    return next(own for own in cluster.workers if pid in [each.pid for each in own.family()])


def test_the_answer_is_the_same_on_one_worker(cluster, large):
    of_two = large.http.post("/v1/cluster", json=large.request).json()
    assert "sampled" in [warning["code"] for warning in of_two["warnings"]]
    assert cluster.workers[1].stop() == 0
    try:
        assert large.http.post("/v1/cluster", json=large.request).json() == of_two
    finally:
        cluster.workers[1].start()


@pytest.mark.parametrize("leads", [False, True], ids=["a helper", "the one that leads"])
def test_a_killed_worker_costs_only_its_partitions(cluster, large, files, tmp_path, leads):
    labels, before = large.http.post("/v1/cluster", json=large.request).json()["labels"], files()
    job = half_done(large, tmp_path)
    # The worker that leads a job takes the first partition of each pass itself.
    [leader], waiting = job.noted("labels-0"), set(job.noted("waiting"))
    victim = worker_of(cluster, leader if leads else (waiting - {leader}).pop())
    victim.stop(signal.SIGKILL)
    try:
        dataset = f"/v1/datasets/{result(large.http, job.open().id).json()['dataset']['id']}"
    finally:
        victim.start()
    stored = pl.read_parquet(io.BytesIO(large.http.get(f"{dataset}/data").content))
    assert stored["cluster"].to_list() == labels
    repeated = [own.name for own in job.folder.glob("*-*") if len(job.noted(own.name)) > 1]
    # The one in hand and, with the leader, the one that the other worker held for it.
    assert 1 <= len(repeated) <= 1 + leads, repeated
    assert large.http.delete(dataset).status_code == 204
    wait_for(lambda: files() == before, 20)


def test_cancelling_frees_the_workers_and_leaves_no_files(cluster, large, files, tmp_path):
    before = files()
    job = half_done(large, tmp_path)
    assert any(key.startswith("partitions/") for key in files() - before)
    assert large.http.delete(f"/v1/jobs/{job.id}").json()["status"] == "cancelled"
    wait_for(lambda: not any(map(is_alive, job.noted("waiting"))), 10)
    wait_for(lambda: files() == before, 20)
    probes = [Rig(tmp_path).submit(large.http) for _ in cluster.workers]
    assert len({probe.reach() for probe in probes}) == 2
    for probe in probes:
        result(large.http, probe.open().id)
