"""The store on a real S3 server."""

import pytest

from service.core.errors import BusyError
from service.storage.store import Store

pytestmark = pytest.mark.cluster


@pytest.fixture(autouse=True)
def _credentials(s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)


def test_objects_are_written_listed_read_and_deleted():
    store, parts = Store("s3://nearkin/own"), [b"a\nb", b"", bytes(range(256)) * 5000]
    store.check()
    assert store.names("things") == []
    store.write("things/one", {"n": 1}, parts)
    assert (store.names("things"), store.names("things", min_age=3600)) == (["one"], [])
    assert (store.exists("things/one"), store.read("things/one")) == (True, ({"n": 1}, parts))
    for _ in range(2):
        store.delete("things/one")
    assert not store.exists("things/one")
    with pytest.raises(FileNotFoundError):
        store.info("things/one")


def test_a_missing_bucket_is_not_ready():
    store = Store("s3://absent/state")
    with pytest.raises(BusyError):
        store.check()
