"""The Docker files, as far as they can be checked without a Docker engine."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from benchmarks.processes import Process, free_port, wait_for
from tests.execution.support import ASYNC, KMEANS, ROWS, result

pytestmark = pytest.mark.cluster

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent


@pytest.fixture(scope="module")
def services(tools):
    command = [tools / "docker-compose", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env={}))["services"]


def test_the_dockerfile_passes_hadolint():
    assert subprocess.run([BIN / "hadolint", ROOT / "Dockerfile"]).returncode == 0


def test_only_the_api_is_published_and_no_secret_is_written(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert services["postgres"]["network_mode"] == "none"
    for service in services.values():
        assert service["healthcheck"]["test"]
        for name, value in service["environment"].items():
            assert not (value and any(word in name for word in ("KEY", "PASSWORD", "SECRET")))


def test_its_commands_and_health_checks_work_as_processes(services, postgres, tools, tmp_path):
    port, scheduler_port = free_port(), free_port()
    # What a container would give each of them: an address, ports and volumes of its own.
    swaps = {
        "0.0.0.0": "127.0.0.1",
        "scheduler:": "127.0.0.1:",
        "8000": str(port),
        "8786": str(scheduler_port),
        ":2252": f":{scheduler_port:04X}",
        "5432": str(postgres.port),
        "/data": str(tmp_path),
        "/nearkin?host=/var/run/postgresql": f"/x?host={postgres.sockets}&port={postgres.port}",
    }
    pattern = re.compile("|".join(map(re.escape, swaps)))
    path = {"PATH": os.pathsep.join([str(BIN), str(tools), os.defpath])}

    def here(words):
        return [pattern.sub(lambda match: swaps[match[0]], word) for word in words]

    def is_healthy(name):
        check = here(services[name]["healthcheck"]["test"][1:])
        return subprocess.run(check, env=path, capture_output=True).returncode == 0

    with ExitStack() as stack:
        wait_for(lambda: is_healthy("postgres"))
        for name in ("scheduler", "worker", "api"):
            assert not is_healthy(name)
            given = services[name]["environment"] | {"NEARKIN_DATA_DIR": "/data"}
            env = dict(zip(given, here(given.values()), strict=True)) | path
            command = here(services[name]["command"])
            stack.enter_context(Process(command, tmp_path / f"{name}.log", env))
            wait_for(lambda name=name: is_healthy(name), 900, 0.5)
        http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        job = http.post("/v1/cluster", json=KMEANS | {"data": ROWS * 500}, headers=ASYNC).json()
        assert len(set(result(http, job["id"]).json()["labels"])) == KMEANS["k"]
