"""Large uploads, parts, sources and downloads, through HTTP."""

import gzip
import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import polars as pl
import pytest

from benchmarks.processes import wait_for
from service import worker
from service.output import download
from service.storage.datasets import PartWriter
from service.storage.spool import Spool
from service.storage.store import Store
from tests.execution.support import ASYNC, result
from tests.fixtures.make import DATASET, TABLE

PEOPLE = b"name,age,joined\nAnn,21,2020-01-05\nBo,64,2010-07-15\n"
FRAME = pl.DataFrame(np.random.default_rng(0).normal(size=(60_000, 3)), ["x", "y", "z"])
LARGE = FRAME.write_csv().encode()


def saved(write, *arguments):
    write(file := io.BytesIO(), *arguments)
    return file.getvalue()


def create(client, content=None, **more):
    response = client.post("/v1/datasets", content=content, **more)
    assert response.status_code == 201, response.text
    return response.headers["location"]


def rows_of(client, path):
    response = client.get(f"{path}/data")
    assert response.status_code == 200, response.text
    return pl.read_parquet(response.content)


def files_in(tmp_path, pattern="*"):
    return [path for path in (tmp_path / "storage").glob(f"{pattern}/**/*") if path.is_file()]


@pytest.mark.parametrize(
    "sent",
    [
        {"content": LARGE},
        {"content": gzip.compress(LARGE, 1), "headers": {"Content-Type": "application/gzip"}},
        {"files": {"data": ("a.csv.gz", gzip.compress(LARGE, 1))}, "data": {"header": "true"}},
        {"files": {"data": ("a.parquet", saved(FRAME.write_parquet))}},
        {"content": saved(FRAME.write_ipc_stream)},
        {"content": FRAME.write_json()},
    ],
    ids=["csv", "gzip", "form", "parquet", "arrow stream", "json"],
)
def test_a_large_body_is_streamed_into_partitions(make_client, tmp_path, sent):
    client = make_client(max_partition_cells=50_000)
    path = create(client, **sent)
    assert len(list(tmp_path.rglob("*-numbers.parquet"))) > 2
    assert rows_of(client, path).equals(FRAME)
    client.delete(path)
    assert not files_in(tmp_path)


def test_a_large_body_as_a_job_that_is_sent_twice(make_client, tmp_path):
    client, key = make_client(max_cells=1000), {"Idempotency-Key": "once"}
    paths = {create(client, body, headers=key) for body in (LARGE, gzip.compress(LARGE, 1))}
    [path] = paths
    assert client.post("/v1/datasets", content=LARGE + b"1,2,3", headers=key).status_code == 422
    download = client.get(f"{path}/data?format=csv", headers={"Prefer": "respond-async, wait=60"})
    assert download.content == LARGE
    wait_for(lambda: not files_in(tmp_path, "bodies"), 5)


def test_many_partitions_give_the_answer_of_the_table_itself(make_client, iris_csv):
    client, url = make_client(max_partition_cells=100), "/v1/neighbors?k=2&format=csv"
    id = create(client, iris_csv).rpartition("/")[2]
    assert client.post(f"{url}&dataset={id}").text == client.post(url, content=iris_csv).text


@pytest.mark.parametrize(
    "first",
    [
        b"name,age,note\nAnn,21,\nBo,64,\n",
        b"name;age;note\nAnn;21,0;\nBo;64,0;\n",
        b'[{"name": "Ann", "age": 21, "note": null}, {"name": "Bo", "age": 64, "note": null}]',
        saved(pl.DataFrame({"name": ["Ann", "Bo"], "age": [21, 64], "note": None}).write_parquet),
    ],
    ids=["csv", "commas", "json", "parquet"],
)
def test_parts_in_other_layouts_make_one_table(client, first):
    path = create(client, first)
    for part in (
        b"NOTE;Age;Name\nnew;30,5;Cy\n;31,5;Di\n",
        b'{"age": 40.25, "name": "Ed"}\n{"age": null, "name": "Flo", "note": "left"}\n',
        saved(pl.DataFrame({"name": ["Gus"], "age": [1.125], "note": ["x"]}).write_parquet),
        b'[["Hal", 2, "y"]]',
    ):
        added = client.post(f"{path}/parts", content=part)
        assert added.status_code == 200, added.text
    assert added.json() == client.get(path).json()
    assert (added.json()["rows"], added.json()["parts"]) == (8, 5)
    ages = [21, 64, 30.5, 31.5, 40.25, None, 1.125, 2]
    assert rows_of(client, path).to_dict(as_series=False) == {
        "name": ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"],
        "age": ages,
        "note": [None, None, "new", None, None, "left", "x", "y"],
    }
    options = {"columns": ["age"], "metric": "euclidean"}
    stored, sent = (
        client.post("/v1/distances", json=options | {"data": data}).json()
        for data in ({"dataset": added.json()["id"]}, {"age": ages})
    )
    assert stored["matrix"] == sent["matrix"]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (PEOPLE + b"Cy,old,2020-01-01\n", "Row 3, column `age`: `old` is not a number"),
        (PEOPLE + b"Cy,5,soon\n", "Row 3, column `joined`: `soon` is not a date"),
        (PEOPLE + b"Cy,5,\n" * 9000 + b"Di,old,\n", "Row 9,003, column `age`"),
        (b"name,age\nCy,5\n", "lack `joined`"),
        (b'{"name": "Cy"}\n{"age": 5}\n', "lack `joined`"),
        (b"name,age,joined,city\nCy,5,,Oslo\n", "no column `city`"),
        (b"[[1, 2]]", "have 2 columns"),
    ],
    ids=range(7),
)
def test_a_part_that_disagrees_is_named_and_leaves_nothing(make_client, tmp_path, part, message):
    client = make_client(max_partition_cells=3000)
    path, before = create(client, PEOPLE), files_in(tmp_path)
    refusal = client.post(f"{path}/parts", content=part)
    assert refusal.status_code == 422
    assert refusal.json()["detail"].startswith("In part 2: ")
    assert message in refusal.json()["detail"]
    assert (client.get(path).json()["rows"], files_in(tmp_path)) == (2, before)


def test_a_part_is_read_as_the_first_was(client):
    years = create(client, b"7,3\n1,2\n-9,4\n", params={"header": True, "missing_values": "x"})
    assert client.post(f"{years}/parts", content=b"3,7\n6,5\n8,x\n").json()["rows"] == 4
    assert rows_of(client, years)["3"].to_list() == [2, 4, 6, 8]
    assert client.post(f"{years}/parts?missing_values=y", json=[[1, 2]]).status_code == 422
    vectors = create(client, saved(np.save, np.eye(3)), params={"as_vector": True})
    assert client.post(f"{vectors}/parts", content=saved(np.save, np.eye(3))).json()["rows"] == 6
    short = client.post(f"{vectors}/parts", json=[{"vector": [1, 2, 3]}, {"vector": [1, 2]}])
    assert "Row 2, column `vector`: `[1,2]` is not a vector of 3" in short.json()["detail"]


def test_records_may_bring_a_new_key_late(make_client):
    client = make_client(max_partition_cells=1000)
    path = create(client, b'{"x": 1.5}\n' * 5000 + b'{"x": 2, "y": "late"}\n')
    assert rows_of(client, path).rows() == [(1.5, None)] * 5000 + [(2, "late")]


def test_parts_that_arrive_together_all_count(make_client):
    replicas = make_client(), make_client()
    path = create(replicas[0], b"x,y\n0,0\n")

    def add(at):
        return replicas[at % 2].post(f"{path}/parts", json=[[at, at]]).status_code

    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(add, range(1, 13))) == {200}
    assert sorted(rows_of(replicas[1], path)["x"]) == list(range(13))


def test_a_job_sees_the_rows_that_were_there_when_it_was_accepted(make_client, monkeypatch):
    client, accepted, added, plan = make_client(), Event(), Event(), worker.plan
    path = create(client, PEOPLE)
    id = client.post(f"{path}/parts", content=PEOPLE).json()["id"]

    def held(submission, *more):
        if submission.operation == "distances" and accepted.is_set():
            added.wait(30)
        accepted.set()
        return plan(submission, *more)

    monkeypatch.setattr(worker, "plan", held)
    job = client.post(f"/v1/distances?dataset={id}", headers=ASYNC).json()["id"]
    assert client.post(f"{path}/parts", content=PEOPLE).json()["rows"] == 6
    added.set()
    assert result(client, job).json()["rows"] == 4


@pytest.mark.parametrize("format", [1, 2])
def test_a_dataset_of_an_older_format_takes_parts(make_client, tmp_path, format):
    shutil.copytree(Path(__file__).parents[1] / f"fixtures/format-{format}", tmp_path / "storage")
    client, path = make_client(), f"/v1/datasets/{DATASET}"
    part = b"id,age,income,city,joined,group\n010,30,2.25,Pune,2021-01-01,young\n"
    assert client.post(f"{path}/parts", content=part.replace(b"30", b"x")).status_code == 422
    assert client.post(f"{path}/parts", content=part).json()["rows"] == 10
    sent = client.post("/v1/distances", content=TABLE + b"010;30;2,25;Pune;2021-01-01;young\n")
    assert client.post(f"/v1/distances?dataset={DATASET}").json() == sent.json()
    assert rows_of(client, path)["id", "income"].row(-1) == ("010", 2.25)


def test_a_download_keeps_codes_and_guards_against_formulas(make_client):
    client = make_client(max_partition_cells=3)
    path = create(client, b'"=a\nb",code,n\n=1+1,7,1\nx,007,2.50\n', params={"header": True})
    assert rows_of(client, path).rows() == [("=1+1", "7", 1), ("x", "007", 2.5)]
    text = client.get(f"{path}/data?format=csv")
    assert text.text == "\"'=a\nb\",code,n\n'=1+1,7,1\nx,007,2.50\n"
    assert text.headers["content-type"].startswith("text/csv")
    assert client.get(f"{path}/data?format=xlsx").status_code == 422
    assert client.get(f"/v1/datasets/{'0' * 32}/data").status_code == 404


@pytest.mark.parametrize(
    ("limits", "content", "setting"),
    [
        ({"max_storage_bytes": 10**6}, LARGE, "MAX_STORAGE_BYTES"),
        ({"max_partitions": 2}, LARGE, "MAX_PARTITIONS"),
        ({"max_body_bytes": 2 * 10**6}, iter([LARGE[: 3 * 2**19], LARGE]), "MAX_BODY_BYTES"),
        ({"max_body_bytes": 10**4}, saved(FRAME.clear(60_000).write_parquet), "MAX_BODY_BYTES"),
    ],
    ids=["quota", "partitions", "body", "cells"],
)
def test_an_upload_past_a_limit_leaves_nothing(make_client, tmp_path, limits, content, setting):
    client = make_client(max_partition_cells=50_000, **limits)
    assert setting in client.post("/v1/datasets", content=content).json()["detail"]
    assert not files_in(tmp_path)


def test_a_cancelled_upload_leaves_nothing(make_client, tmp_path, monkeypatch):
    client = make_client(max_partition_cells=50_000)
    written, cancelled, ended = Event(), Event(), Event()

    def held(writer, *arguments, commit=PartWriter.commit):
        written.set()
        cancelled.wait(30)
        try:
            return commit(writer, *arguments)
        finally:
            ended.set()

    monkeypatch.setattr(PartWriter, "commit", held)
    job = client.post("/v1/datasets", content=LARGE, headers=ASYNC)
    assert written.wait(30)
    client.delete(job.headers["location"])
    wait_for(lambda: not files_in(tmp_path), 30)
    # A writer that outlives its cancellation must not commit what is gone.
    cancelled.set()
    assert ended.wait(30)
    assert client.get("/v1/datasets").json()["items"] == []


def test_the_sweep_removes_only_old_files_that_nothing_needs(make_client, tmp_path):
    client, store = make_client(), Store(str(tmp_path / "storage"))
    path = create(client, PEOPLE)
    for ticket in ("crashed", "job"):
        store.put(f"partitions/{ticket}/0-numbers.parquet", b"")
    for file in files_in(tmp_path):
        os.utime(file, (0, 0))
    store.put("partitions/recent/0-numbers.parquet", b"")
    Spool(store).sweep(3600, keep={"job"})
    kept = {file.parent.name for file in files_in(tmp_path, "partitions")}
    assert kept == {"job", "recent", path.rpartition("/")[2]}


@pytest.fixture
def volume(tmp_path):
    for name in ("in/table/sub", "in-private"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "in-private/a.csv").write_bytes(PEOPLE)
    (tmp_path / "in/link.csv").symlink_to(tmp_path / "in-private/a.csv")
    return tmp_path / "in"


def test_a_folder_of_files_is_taken_in(make_client, volume):
    folder, client = volume / "table", make_client(sources=f"s3://other/x, {volume}")
    FRAME[:0].write_parquet(folder / "part-1.parquet")
    FRAME[:10].write_parquet(folder / "part-2.parquet")
    (folder / "part-10.csv.gz").write_bytes(gzip.compress(FRAME[10:20, ::-1].write_csv().encode()))
    FRAME[20:30].write_json(folder / "sub/more.json")
    for name in ("_SUCCESS", ".part-2.parquet.crc", "README.md"):
        (folder / name).write_text("no table")
    path = create(client, json={"url": f"file://{folder}/"})
    added = client.post(f"{path}/parts", json={"url": str(folder / "part-2.parquet")})
    assert added.json()["rows"] == 40
    assert rows_of(client, path).equals(pl.concat([FRAME[:30], FRAME[:10]]))
    (folder / "part-3.csv").write_text("x,y,z\n1,2,3\n4,five,6\n")
    refusal = client.post("/v1/datasets", json={"url": str(folder)}).json()["detail"]
    assert refusal.startswith("In file `part-3.csv`: Row 2, column `y`")
    absent = client.post("/v1/datasets", json={"url": f"{volume}/absent"})
    assert (absent.status_code, "no file" in absent.text) == (422, True)


def test_no_url_leads_outside_the_allowed_prefixes(make_client, volume, tmp_path):
    def status(client, url):
        return client.post("/v1/datasets", json={"url": str(url)}).status_code

    private = tmp_path / "in-private/a.csv"
    assert status(make_client(), private) == 403
    client = make_client(sources=[str(volume)])
    outside = [private, f"{volume}/../in-private/a.csv", volume / "link.csv", volume, "in/table"]
    assert [status(client, url) for url in [*outside, tmp_path / "absent"]] == [403] * 6
    client = make_client(sources=[str(tmp_path)], data_dir=tmp_path / "data")
    assert status(client, private) == 201
    (tmp_path / "data/api-key").write_bytes(PEOPLE)
    own = ("data/storage/partitions", "data/api-key", "data")
    assert [status(client, tmp_path / name) for name in own] == [403] * 3


def test_a_server_that_never_had_a_job_sweeps(make_client, tmp_path):
    Store(str(tmp_path / "storage")).put("partitions/crashed/0-numbers.parquet", b"")
    os.utime(*files_in(tmp_path, "partitions"), (0, 0))
    make_client()
    wait_for(lambda: not files_in(tmp_path, "partitions"), 30)


@pytest.mark.parametrize("cells", [["a", "b"], {"0": "a", "1": "b"}])
def test_a_column_may_be_named_url(client, cells):
    assert rows_of(client, create(client, json={"url": cells}))["url"].to_list() == ["a", "b"]


def test_a_narrow_table_has_partitions_of_few_rows(make_client, tmp_path):
    create(make_client(max_partition_cells=2**21), saved(np.save, np.zeros((2**19, 1))))
    assert len(files_in(tmp_path, "partitions")) == 4


@pytest.mark.parametrize(
    ("first", "second", "cells"),
    [
        (["1.1", "2.1"], ["1.10", "2.2"], ["1.1", "2.1", "1.10", "2.2"]),
        (["1.5", "2"], ["1.25", "1.5"], [1.5, 2, 1.25, 1.5]),
        ([2**60 + 1], [0.5], [str(2**60 + 1), "0.5"]),
        ([2**60 + 1], pl.Series([1], dtype=pl.Int8), [2**60 + 1, 1]),
        ([{"k": 1}], [{"j": "x"}], ['{"k":1}', '{"j":"x"}']),
    ],
    ids=["codes", "numbers", "long and fraction", "long and short", "objects"],
)
def test_a_download_changes_no_cell_to_join_partitions(client, first, second, cells):
    def file(cells):
        frame = pl.DataFrame({"a": cells})
        return saved(frame.write_csv if frame["a"].dtype == pl.String else frame.write_parquet)

    path = create(client, file(first))
    assert client.post(f"{path}/parts", content=file(second)).status_code == 200
    assert rows_of(client, path)["a"].to_list() == cells


def test_a_dataset_deleted_during_its_download_is_not_found(client, monkeypatch):
    path, source = create(client, PEOPLE), download.register_io_source

    def deleting(*arguments, **options):
        client.delete(path)
        return source(*arguments, **options)

    monkeypatch.setattr(download, "register_io_source", deleting)
    assert client.get(f"{path}/data").status_code == 404


def test_each_column_of_a_part_may_prove_its_own_decimal_mark(client):
    path = create(client, b"a;b\n1,5;2,5\n3,5;4,5\n")
    for part in (b"a;b\n1.125;0,125\n5.5;6,5\n", b'{"a": ["7.5"], "b": [8.5]}'):
        assert client.post(f"{path}/parts", content=part).status_code == 200
    assert rows_of(client, path).rows()[2:] == [(1.125, 0.125), (5.5, 6.5), (7.5, 8.5)]


def test_a_link_that_leads_nowhere_is_not_passed_over(make_client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    (folder / "1.csv").write_bytes(PEOPLE)
    (folder / "2.csv").symlink_to(folder / "gone.csv")
    refusal = make_client(sources=[str(folder)]).post("/v1/datasets", json={"url": str(folder)})
    assert "In file `2.csv`: The `url` can't be read" in refusal.json()["detail"]


def test_a_part_in_another_dialect_does_not_borrow_the_decimal_mark(client):
    path, part = create(client, b"a,b\n1,2\n3,4\n"), b"a;b\n1,250;1\n2,125;3\n"
    assert "`1,250` has either" in client.post(f"{path}/parts", content=part).json()["detail"]
    client.post(f"{path}/parts?decimal=,", content=part)
    assert rows_of(client, path)["a"].to_list() == [1, 3, 1.25, 2.125]
    path = create(client, b"a;b\n1,5;2\n3,5;4\n")
    client.post(f"{path}/parts", content=b"a\tb\n1.250\t1\n2.125\t3\n")
    assert rows_of(client, path)["a"].to_list() == [1.5, 3.5, 1.25, 2.125]


def test_a_folder_may_have_files_of_one_row_or_none(make_client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    files = b"a,b\n", b"a,b\n1,2\n3,4\n", gzip.compress(b""), b"a,b\n", b'{"a": 5, "b": 6}\n'
    for at, content in enumerate(files):
        (folder / f"part-{at}").write_bytes(content)
    client = make_client(sources=[str(folder)])
    path = create(client, json={"url": str(folder)})
    assert rows_of(client, path).rows() == [(1, 2), (3, 4), (5, 6)]
    assert client.post("/v1/datasets", json={"url": str(folder / "part-0")}).status_code == 422
