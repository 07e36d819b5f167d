"""Submitting and watching work, for the tests of jobs and of clusters."""

import sys
from itertools import count

import numpy as np
import psutil

from benchmarks.processes import wait_for

RIGGED = (sys.executable, "-m", "tests.execution.rigged")
ASYNC = {"Prefer": "respond-async"}
ROWS = np.random.default_rng(0).normal(size=(60, 3)).round(3).tolist()
KMEANS = {"data": ROWS, "algorithm": "kmeans", "k": 3, "explain": False}

_numbers = count()


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def settled(http, id):
    """The job, once it has finished."""
    return wait_for(
        lambda: (job := http.get(f"/v1/jobs/{id}").json()).get("finished") and job, pause=0.05
    )


def result(http, id):
    job = settled(http, id)
    assert job["status"] == "succeeded", job
    return http.get(f"/v1/jobs/{id}/result")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def listening(server):
    connections = [each for process in server.family() for each in process.net_connections()]
    return [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]


class Rig:
    """A k-means request with one of the behaviours in `rig.py`."""

    def __init__(self, tmp_path, behaviour="gated", when="heavy", **options):
        self.folder = tmp_path / f"rig-{next(_numbers)}"
        self.folder.mkdir()
        self.request = {
            "url": "/v1/cluster",
            "params": {"rig": f"{behaviour}:{when}:{self.folder}"},
            "json": KMEANS | options,
        }

    def submit(self, http, key=None):
        response = http.post(**self.request, headers=ASYNC | bearer(key))
        assert response.status_code == 202, response.text
        self.id = response.json()["id"]
        return self

    def noted(self, name):
        """The processes that have reached this point, in order."""
        path = self.folder / name
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def reach(self, name="started", times=1):
        """Wait until the point has been reached so often, and give the latest process."""
        return wait_for(lambda: self.noted(name)[times - 1 :], pause=0.02)[-1]

    def stopped(self, seconds=10):
        """Wait until the latest process to start it is gone."""
        pid = self.reach()
        wait_for(lambda: not is_alive(pid), seconds, 0.02)

    def open(self):
        (self.folder / "open").touch()
        return self
