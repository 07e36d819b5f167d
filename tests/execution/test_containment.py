"""Work that crashes, never ends or eats memory costs only itself, wherever and however it runs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from benchmarks.processes import Api, Process, free_port
from tests.execution.support import ASYNC, KMEANS, RIGGED, Rig, is_alive, settled

LIMIT_MEGABYTES = 128
LIMITS = {"time_limit_seconds": 2, "max_memory_bytes": LIMIT_MEGABYTES * 2**20}
ENDINGS = {
    "segfault": (500, "crashed"),
    "endless": (422, "NEARKIN_TIME_LIMIT_SECONDS"),
    "greedy": (413, "NEARKIN_MAX_MEMORY_BYTES"),
}


def problem_of(http, work, as_job):
    response = http.post(**work.request, headers=ASYNC if as_job else {})
    if response.status_code == 202:
        return settled(http, response.json()["id"])["error"]
    return response.json()


def check_contained(http, tmp_path, behaviour, when, as_job):
    labels = http.post("/v1/cluster", json=KMEANS).json()["labels"]
    work = Rig(tmp_path, behaviour, when)
    with ThreadPoolExecutor() as threads:
        problem = threads.submit(problem_of, http, work, as_job)
        work.reach()
        assert http.post("/v1/cluster", json=KMEANS).json()["labels"] == labels
        assert http.post(**Rig(tmp_path).open().request).json()["labels"] == labels
    status, words = ENDINGS[behaviour]
    if (behaviour, when) == ("segfault", "reading"):
        status = 400
    assert (problem.result()["status"], words in problem.result()["detail"]) == (status, True)
    work.stopped()
    assert len(work.noted("started")) == 1
    if behaviour == "greedy":
        assert int((work.folder / "megabytes").read_text() or 0) < 4 * LIMIT_MEGABYTES
    assert http.get("/readyz").status_code == 200


@pytest.mark.parametrize("behaviour", ENDINGS)
@pytest.mark.parametrize(("when", "as_job"), [("reading", False), ("cheap", True)])
def test_in_the_quick_lane(make_rigged, tmp_path, behaviour, when, as_job):
    check_contained(make_rigged(**LIMITS), tmp_path, behaviour, when, as_job)


@pytest.fixture(scope="module", params=["without Dask", "one machine", "several machines"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    env = {f"NEARKIN_{name.upper()}": value for name, value in LIMITS.items()}
    env["NEARKIN_WORKERS"] = 0 if request.param == "without Dask" else 2
    with ExitStack() as stack:
        if request.param == "several machines":
            env["NEARKIN_SCHEDULER"] = f"127.0.0.1:{free_port()}"
            env["NEARKIN_STORAGE_URL"] = folder / "storage"
            for command in ("scheduler", "worker"):
                stack.enter_context(Process([*RIGGED, command], folder / f"{command}.log", env))
        yield stack.enter_context(Api(folder, env, RIGGED)).ready()


@pytest.mark.slow
@pytest.mark.parametrize("as_job", [False, True])
@pytest.mark.parametrize("when", ["cheap", "heavy"])
@pytest.mark.parametrize("behaviour", ENDINGS)
def test_in_every_lane(server, tmp_path, behaviour, when, as_job):
    check_contained(server.http, tmp_path, behaviour, when, as_job)


def test_endless_jobs_that_plan_to_be_cheap_freeze_nobody(make_rigged, tmp_path, monkeypatch):
    monkeypatch.setattr("service.execution.dispatcher._QUICK_SECONDS", 1)
    client = make_rigged()
    jobs = [Rig(tmp_path, "endless", "cheap").submit(client) for _ in range(6)]
    assert client.post("/v1/cluster", json=KMEANS).status_code == 200
    for job in jobs:
        assert client.delete(f"/v1/jobs/{job.id}").json()["status"] == "cancelled"


def test_work_that_overruns_its_plan_moves_to_the_heavy_lane(make_rigged, tmp_path, monkeypatch):
    monkeypatch.setattr("service.execution.dispatcher._QUICK_SECONDS", 1)
    client, work = make_rigged(), Rig(tmp_path, when="cheap")
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(client.post, **work.request)
        work.reach(times=2)
        work.open()
    assert answer.result().status_code == 200
    assert not is_alive(work.noted("started")[0])
