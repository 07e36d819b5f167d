"""The embedded server as it starts and stops."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.processes import Api, Process, free_port, wait_for
from tests.execution.support import KMEANS, RIGGED, Rig, is_alive, result

pytestmark = pytest.mark.slow

ONE = {"NEARKIN_WORKERS": 1}


def complaints(api):
    lines = api.log.read_text().splitlines()
    return [line for line in lines if '"level":"info"' not in line and line[0] in "{T"]


@pytest.mark.parametrize("moment", ["starting", "computing"])
def test_sigterm_is_quiet_and_leaves_no_process(tmp_path, moment):
    work = Rig(tmp_path, "endless")
    with Api(tmp_path, ONE, RIGGED) as api:
        wait_for(lambda: api.http.get("/healthz"), pause=0.01)
        if moment == "computing":
            work.submit(api.ready().http).reach()
        family = api.family()
        assert api.stop() == 0
        wait_for(lambda: not any(is_alive(process.pid) for process in family), 20)
    assert complaints(api) == []


def test_an_endless_kernel_does_not_outlive_a_killed_server(tmp_path):
    with Api(tmp_path, ONE, RIGGED) as api:
        Rig(tmp_path, "endless").submit(api.ready().http).reach()
        family = api.family()
        api.stop(signal.SIGKILL)
        wait_for(lambda: not any(is_alive(process.pid) for process in family), 20)


def test_ready_means_that_processes_can_answer(tmp_path):
    (broken := tmp_path / "broken").touch()
    with Api(tmp_path, ONE | {"RIG_BROKEN": broken}, RIGGED) as api:
        wait_for(lambda: api.http.get("/healthz") and "could not start" in api.log.read_text())
        assert api.http.get("/readyz").json()["detail"] == "Not ready: workers, processes."
        assert api.http.post("/v1/cluster", json=KMEANS).status_code == 503
        broken.unlink()
        assert api.ready().http.post("/v1/cluster", json=KMEANS).status_code == 200


def test_the_api_loads_no_kernel_and_no_reader_nor_code_from_its_folder(tmp_path, iris_csv):
    (tmp_path / "service").mkdir()
    (tmp_path / "service" / "__init__.py").write_text("raise SystemExit")
    with Api(tmp_path, ONE, cwd=tmp_path) as api:
        for headers in ({}, {"Idempotency-Key": "k"}):
            sent = {"files": {"data": iris_csv}, "headers": headers}
            assert api.ready().http.post("/v1/cluster", **sent).status_code == 200
        loaded = " ".join(region.path for region in api.family()[0].memory_maps())
    assert "numpy" in loaded
    assert "polars" not in loaded
    assert "llvmlite" not in loaded


def test_a_second_server_is_refused_the_folder_and_the_port(tmp_path):
    def refusal(port, folder):
        command = [*RIGGED, "serve", "--port", str(port), "--data-dir", tmp_path / folder]
        second = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert second.returncode == 1
        assert "Traceback" not in second.stderr
        return second.stderr

    with Api(tmp_path, {"NEARKIN_WORKERS": 0}, RIGGED) as api:
        api.ready()
        assert "another `nearkin serve` is using it" in refusal(free_port(), "data")
        assert "--port" in refusal(api.port, "other")
        assert api.http.get("/readyz").status_code == 200


def test_stopping_workers_fails_no_job_and_holds_no_caller_for_ever(tmp_path):
    env = {
        "NEARKIN_SCHEDULER": f"127.0.0.1:{free_port()}",
        "NEARKIN_STORAGE_URL": tmp_path / "storage",
        "NEARKIN_MAX_WAIT_SECONDS": 3,
    }
    with (
        Process([*RIGGED, "scheduler"], tmp_path / "scheduler.log", env),
        Api(tmp_path, env, RIGGED) as api,
        ThreadPoolExecutor() as threads,
    ):
        wait_for(lambda: api.http.get("/healthz"))
        work = Rig(tmp_path).submit(api.http)
        for times in range(1, 5):
            with Process([*RIGGED, "worker"], tmp_path / "worker.log", env):
                work.reach(times=times)
                if times == 4:
                    result(api.http, work.open().id)
                    stranded = Rig(tmp_path)
                    answer = threads.submit(api.http.post, **stranded.request, timeout=60)
                    stranded.reach()
        assert answer.result().status_code == 503
