"""The store on a real S3 server."""

import gzip
import os
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from benchmarks.processes import wait_for
from schemas.limits import Limits
from service.core.errors import BusyError
from service.storage.library import Library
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


FRAME = pl.DataFrame(np.random.default_rng(0).normal(size=(200_000, 3)), ["x", "y", "z"])


def test_a_dataset_from_upload_to_deletion(make_client):
    store, body = Store("s3://nearkin/life"), FRAME.write_csv().encode()
    client = make_client(storage_url=store.url, max_partition_cells=200_000)
    id = client.post("/v1/datasets", content=body).json()["id"]
    parts = f"/v1/datasets/{id}/parts"
    assert client.post(parts, content=body + b"1,two,3\n").status_code == 422
    job = {"Prefer": "respond-async, wait=60"}
    added = client.post(parts, content=gzip.compress(body, 1), headers=job)
    assert added.json()["rows"] == 2 * len(FRAME)

    library = Library(store.url).for_request("b" * 32, Limits())
    source, writer = library.open_dataset("local", id), library.new_dataset("local")
    sizes = enumerate(source.rows)
    writer.commit([writer.extend(at, source, {"label": np.ones(rows, int)}) for at, rows in sizes])
    client.delete(f"/v1/datasets/{id}")
    rows = pl.read_parquet(client.get(f"/v1/datasets/{'b' * 32}/data").content)
    assert rows.equals(pl.concat([FRAME, FRAME]).with_columns(label=1))

    client.delete(f"/v1/datasets/{'b' * 32}")
    folders = "datasets", "manifests", "partitions", "bodies", "downloads"
    wait_for(lambda: not any(map(store.find, folders)), 10)


def test_a_file_that_is_given_up_never_appears():
    store = Store("s3://nearkin/own")
    for size in (10, 2**23 + 1):
        with suppress(KeyError), store.create("left/file", durable=True, block=2**23) as write:
            write(os.urandom(size))
            raise KeyError
    assert store.find("left") == []


def test_only_files_under_an_allowed_prefix_are_taken_in(make_client):
    bucket = Store("s3://nearkin/lake")
    for key in ("in/t/1.csv", "in/t/2.csv", "in/t2/1.csv", "in-private/1.csv", "in/t/_SUCCESS"):
        bucket.put(key, FRAME[:5].write_csv().encode())
    client = make_client(storage_url=f"{bucket.url}/in/state", sources=[f"{bucket.url}/in"])

    def taken(key):
        response = client.post("/v1/datasets", json={"url": f"{bucket.url}/{key}"})
        return response.json().get("rows", response.status_code)

    assert list(map(taken, ["in/t", "in/t/", "in/t/1.csv", "in/absent"])) == [10, 10, 5, 422]
    closed = ["in-private", "in/../in-private/1.csv", "", "in/state/partitions", "in"]
    assert list(map(taken, closed)) == [403] * 5
