import pytest

from tests.tasks.partitioned.rig import Service


@pytest.fixture
def service(make_client, tmp_path):
    return Service(make_client, tmp_path)
