"""The embedded server as it starts and stops."""

import subprocess

import pytest

from benchmarks.processes import Api, Process, free_port, wait_for
from tests.jobs.support import RIGGED, Rig, is_alive, result

pytestmark = pytest.mark.slow

ONE = {"NEARKIN_WORKERS": 1}


def warming(behaviour, work):
    return ONE | {"RIG_WARM_UP": f"{behaviour}:{work.folder}"}


def complaints(api):
    lines = api.log.read_text().splitlines()
    return [line for line in lines if '"level":"info"' not in line and "Nearkin" not in line[:7]]


@pytest.mark.parametrize("moment", ["starting", "computing"])
def test_sigterm_is_quiet_and_leaves_no_process(tmp_path, moment):
    with Api(tmp_path, warming("none", work := Rig(tmp_path, "stuck")), RIGGED) as api:
        wait_for(lambda: api.http.get("/healthz"), pause=0.01)
        if moment == "computing":
            work.submit(api.ready().http).reach()
        family = api.family()
        assert api.stop() == 0
        wait_for(lambda: not any(is_alive(process.pid) for process in family), 20)
    assert complaints(api) == []


def test_a_busy_thread_does_not_hold_up_the_exit(tmp_path):
    with Api(tmp_path, warming("endless", work := Rig(tmp_path)), RIGGED) as api:
        work.reach("warming")
        assert api.stop() == 0


def test_a_worker_warms_up_and_then_works(tmp_path):
    with Api(tmp_path, warming("real", work := Rig(tmp_path)), RIGGED) as api:
        work.open().submit(api.ready().http)
        assert work.reach("warm") == work.reach()
        result(api.http, work.id)
        assert complaints(api) == []


def test_workers_that_die_as_they_start_fail_no_job(tmp_path):
    with Api(tmp_path, warming("fatal", work := Rig(tmp_path)), RIGGED) as api:
        wait_for(lambda: api.http.get("/healthz"))
        work.submit(api.http).reach("died", times=4)
        result(api.http, work.open().id)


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


def test_stopping_workers_again_and_again_fails_no_job(tmp_path):
    env = {
        "NEARKIN_SCHEDULER": f"127.0.0.1:{free_port()}",
        "NEARKIN_STORAGE_URL": tmp_path / "storage",
    }
    with (
        Process([*RIGGED, "scheduler"], tmp_path / "scheduler.log", env),
        Api(tmp_path, env, RIGGED) as api,
    ):
        wait_for(lambda: api.http.get("/healthz"))
        work = Rig(tmp_path).submit(api.http)
        for times in range(1, 5):
            with Process([*RIGGED, "worker"], tmp_path / "worker.log", env):
                work.reach(times=times)
                if times == 4:
                    result(api.http, work.open().id)
