"""PostgreSQL and an S3 server on loopback, from the programs that `make test-cluster` installs."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import s3fs

from benchmarks.processes import Api, Process, free_port, wait_for
from tests.execution.support import RIGGED, Rig, result

TOOLS = Path(__file__).parents[2] / ".tools" / "servers" / "bin"


class Postgres(Process):
    def __init__(self, folder):
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, "nobody")
        self.port, self.sockets, password = free_port(), folder, secrets.token_hex(8)
        self.url = f"postgresql://nearkin:{password}@127.0.0.1:{self.port}/nearkin"
        (folder / "password").write_text(password)
        create = [TOOLS / "initdb", "-D", folder / "db", "-U", "nearkin", "-E", "UTF8", "--no-sync"]
        access = ["--auth-host=scram-sha-256", "--auth-local=trust", f"--pwfile={folder}/password"]
        subprocess.run([*create, *access], check=True, stdout=subprocess.DEVNULL, **user)
        serve = [TOOLS / "postgres", "-D", folder / "db", "-h", "127.0.0.1", "-p", self.port]
        super().__init__([*serve, "-k", folder], folder / "log", **user)

    def start(self):
        super().start()
        ask = [TOOLS / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_for(lambda: subprocess.run(ask).returncode == 0, 60)
        return self

    def stop(self, number=signal.SIGINT):
        return super().stop(number)


@pytest.fixture(scope="session")
def tools():
    return TOOLS


@pytest.fixture(scope="session")
def postgres():
    # Not under pytest's folder, which another user can't enter.
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The environment of a process that uses the bucket."""
    folder, key, secret = tmp_path_factory.mktemp("s3"), "nearkin", secrets.token_hex(16)
    credentials = [{"accessKey": key, "secretKey": secret}]
    identity = {"name": key, "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    flags = {f"{part}.{port}": free_port() for part in parts for port in ("port", "port.grpc")} | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "volume.minFreeSpace": 0,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    endpoint = f"http://127.0.0.1:{flags['s3.port']}"
    environment = {
        "NEARKIN_STORAGE_URL": "s3://nearkin/state",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    command = [TOOLS / "weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
    with Process(command, folder / "log", cwd=folder) as server:
        wait_for(lambda: httpx.get(endpoint, trust_env=False).status_code, 60)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            bucket = s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=endpoint)
            bucket.mkdir("nearkin")
            bucket.pipe_file("nearkin/ready", b"yes")
        yield environment
        server.stop(signal.SIGKILL)  # It takes many seconds to stop politely.


@pytest.fixture
def credentials(s3, monkeypatch):
    """For a test that uses the bucket itself."""
    for name, value in s3.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def processes(tmp_path_factory, postgres, s3):
    folder = tmp_path_factory.mktemp("cluster")
    env = s3 | {
        "NEARKIN_SCHEDULER": f"127.0.0.1:{free_port()}",
        "NEARKIN_DATABASE_URL": postgres.url,
        "NUMBA_NUM_THREADS": 1,
    }
    with ExitStack() as stack:

        def run(command, name):
            return stack.enter_context(Process([*RIGGED, command], folder / f"{name}.log", env))

        yield SimpleNamespace(
            scheduler=run("scheduler", "scheduler"),
            workers=[run("worker", f"worker-{number}") for number in range(2)],
            first=stack.enter_context(Api(folder, env, RIGGED)),
            second=stack.enter_context(Api(folder, env, RIGGED)),
        )


@pytest.fixture
def cluster(processes, tmp_path):
    """Everything is up: both workers have been seen to compute at once."""
    processes.second.ready()
    http = processes.first.ready().http
    probes = [Rig(tmp_path).submit(http) for _ in processes.workers]
    for probe in probes:
        probe.reach()
    for probe in probes:
        processes.labels = result(http, probe.open().id).json()["labels"]
    return processes
