"""The store on a real S3 server."""

import pytest

from service.core.errors import BusyError
from service.storage.store import Store

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("credentials")]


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


def test_a_missing_bucket_is_not_ready_nor_empty(caplog):
    store = Store("s3://absent/state")
    for use in (store.check, lambda: store.names("things"), lambda: store.exists("things/one")):
        with pytest.raises(BusyError):
            use()
    assert "NoSuchBucket" in caplog.text
