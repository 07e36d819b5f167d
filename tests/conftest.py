"""Fixtures for every test that goes through HTTP.

The app runs in this process and, unless a test asks for `real_processes`, so does the computing.
A test can then patch and debug any layer.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    with _client(data_dir=tmp_path_factory.mktemp("data")) as client:
        yield client


@pytest.fixture(scope="session")
def post(client):
    """`post("cluster", data=rows, k=2)` is the result of a JSON request that must succeed."""

    def post(operation, **body):
        response = client.post(f"/v1/{operation}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    return post


@pytest.fixture
def make_client(tmp_path):
    """`make_client(max_cells=10)` is a client of an app with settings of its own."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(_client(**{"data_dir": tmp_path} | settings))


@pytest.fixture
def make_rigged(make_client, monkeypatch):
    """Like `make_client`, with real compute processes that run `tests.execution.rig`."""
    monkeypatch.setattr("service.execution.processes.PROGRAM", "tests.execution.rig")
    return lambda **settings: make_client(real_processes=True, **settings)


@pytest.fixture(scope="session")
def iris_csv():
    return (Path(__file__).parents[1] / "examples" / "iris.csv").read_bytes()


@contextmanager
def _client(real_processes=False, **settings):
    # Imported here, so that tests of the numeric code don't wait for the whole service to load.
    from fastapi.testclient import TestClient

    from api.app import create_app
    from service.core.settings import Settings
    from tests.execution.threads import Threads

    def stand_in(module):
        return nullcontext() if real_processes else patch(f"{module}.Processes", Threads)

    client = TestClient(create_app(Settings(**{"workers": 0} | settings)), "http://localhost")
    with ExitStack() as stack:
        with stand_in("service.execution.dispatcher"), stand_in("service.execution.pool"):
            stack.enter_context(client)
        yield client
