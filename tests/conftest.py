"""Fixtures for every test that goes through HTTP. The app runs in process, on threads."""

from contextlib import ExitStack
from pathlib import Path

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


@pytest.fixture(scope="session")
def iris_csv():
    return (Path(__file__).parents[1] / "examples" / "iris.csv").read_bytes()


def _client(**settings):
    # Imported here, so that tests of the numeric code don't wait for the whole service to load.
    from fastapi.testclient import TestClient

    from api.app import create_app
    from service.core.settings import Settings

    return TestClient(create_app(Settings(workers=0, **settings)), base_url="http://localhost")
