"""Jobs through HTTP, with the app in this process."""

import gzip
import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
import sqlalchemy
from dbos._dbos import _get_dbos_instance

from benchmarks.processes import wait_for
from service import worker
from service.core.errors import BusyError
from service.core.messages import Reply
from service.core.settings import Settings
from service.jobs.jobs import _key
from service.jobs.ledger import Ledger
from service.jobs.local import ThreadPool
from service.storage.spool import Spool
from service.storage.store import Store
from tests.jobs import rig
from tests.jobs.support import ASYNC, KMEANS, ROWS, Rig, result, settled


@pytest.fixture(autouse=True)
def _rigged(monkeypatch):
    monkeypatch.setattr(worker, "plan", rig.plan)


@pytest.mark.parametrize("format", ["json", "csv", "npy"])
def test_a_job_gives_the_answer_of_the_plain_request(client, format):
    body = KMEANS | {"format": format}
    accepted = client.post("/v1/cluster", json=body, headers=ASYNC)
    id = accepted.json()["id"]
    assert (accepted.status_code, accepted.headers["location"]) == (202, f"/v1/jobs/{id}")
    answer, plain = result(client, id), client.post("/v1/cluster", json=body)
    assert answer.content == plain.content
    assert answer.headers["content-type"] == plain.headers["content-type"]
    assert settled(client, id)["progress"] == 1
    assert client.delete(f"/v1/jobs/{id}").status_code == 204
    assert client.get(f"/v1/jobs/{id}").status_code == 404


def test_a_small_request_is_refused_before_it_becomes_a_job(client):
    assert client.post("/v1/cluster", json=KMEANS | {"kk": 1}, headers=ASYNC).status_code == 422
    too_many = {"data": list(range(20_000))}
    assert client.post("/v1/distances", json=too_many, headers=ASYNC).status_code == 413


def test_a_failed_job_keeps_the_problem(client):
    body = {"data": ROWS * 300, "kk": 1}
    job = settled(client, client.post("/v1/cluster", json=body, headers=ASYNC).json()["id"])
    problem = client.get(f"/v1/jobs/{job['id']}/result")
    assert (job["status"], job["error"]["status"], problem.status_code) == ("failed", 422, 422)
    assert "kk" in problem.json()["detail"] == job["error"]["detail"]


def test_progress_and_cancel(client, tmp_path):
    work = Rig(tmp_path).submit(client)
    path = f"/v1/jobs/{work.id}"
    wait_for(lambda: client.get(path).json()["progress"] == 0.5)
    assert client.get(path).json()["status"] == "running"
    assert 'nearkin_jobs{status="running"} 1.0' in client.get("/metrics").text
    assert client.get(f"{path}/result").status_code == 409
    assert client.delete(path).json()["status"] == "cancelled"
    work.reach("ended")
    assert "cancelled" in client.get(f"{path}/result").json()["detail"]


def test_wait_only_decides_how_long_to_hold_on(client, tmp_path):
    quick = client.post("/v1/cluster", json=KMEANS, headers={"Prefer": "respond-async, wait=100"})
    assert len(quick.json()["labels"]) == len(ROWS)
    work = Rig(tmp_path)
    slow = client.post(**work.request, headers={"Prefer": "wait=1, Respond-Async"})
    assert slow.status_code == 202
    work.open()
    assert result(client, slow.json()["id"]).content == quick.content


def test_an_idempotency_key_names_one_job(make_client):
    client, key = make_client(), {"Idempotency-Key": "once"}
    body = KMEANS | {"save": True}
    with ThreadPoolExecutor() as threads:
        answers = threads.map(lambda _: client.post("/v1/cluster", json=body, headers=key), "abcd")
    [model] = {answer.json()["model"]["id"] for answer in answers}
    assert [item["id"] for item in client.get("/v1/models").json()["items"]] == [model]
    [job] = client.get("/v1/jobs").json()["items"]
    assert client.post("/v1/cluster", json=body, headers=key | ASYNC).json()["id"] == job["id"]
    assert client.post("/v1/cluster", json=KMEANS, headers=key).status_code == 409


def test_a_full_queue_says_when_to_retry(make_client, tmp_path):
    client = make_client(max_pending_jobs=1, max_pending_requests=1)
    job, waiting = Rig(tmp_path).submit(client), Rig(tmp_path)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.post, **waiting.request)
        waiting.reach()
        refusals = [client.post(**job.request, headers=headers) for headers in (ASYNC, {})]
        small = client.post("/v1/cluster", json=KMEANS)
        waiting.open()
    assert [(r.status_code, "retry-after" in r.headers) for r in refusals] == [(503, True)] * 2
    assert small.content == first.result().content == result(client, job.open().id).content


def test_the_time_limit_stops_the_work(make_client, tmp_path):
    client = make_client(time_limit_seconds=0.5)
    work = Rig(tmp_path).submit(client)
    assert "NEARKIN_TIME_LIMIT_SECONDS" in settled(client, work.id)["error"]["detail"]
    work.reach("ended")


def test_results_expire_and_leave_nothing(make_client, tmp_path):
    client = make_client(result_ttl_seconds=1)
    work = Rig(tmp_path).submit(client)
    work.open().reach("ended")
    wait_for(lambda: not any(path.is_file() for path in (tmp_path / "storage").rglob("*")))
    assert client.get(f"/v1/jobs/{work.id}").status_code == 404


def test_each_key_sees_only_its_own_jobs(make_client):
    client = make_client(api_keys=["first", "second"])
    mine, theirs = ({"Authorization": f"Bearer {key}"} for key in ("first", "second"))
    ids = [
        client.post("/v1/cluster", json=KMEANS, headers=ASYNC | key | {"Idempotency-Key": "k"})
        for key in (mine, theirs)
    ]
    own, other = (response.json()["id"] for response in ids)
    assert [job["id"] for job in client.get("/v1/jobs", headers=mine).json()["items"]] == [own]
    for method, path in (("GET", other), ("GET", f"{other}/result"), ("DELETE", other)):
        assert client.request(method, f"/v1/jobs/{path}", headers=mine).status_code == 404


def test_jobs_are_paged_and_recorded_as_json(make_client, tmp_path):
    client = make_client()
    ids = [client.post("/v1/cluster", json=KMEANS, headers=ASYNC).json()["id"] for _ in range(3)]
    first = client.get("/v1/jobs?limit=2").json()
    last = client.get(f"/v1/jobs?limit=2&offset={first['next_offset']}").json()
    assert sorted(job["id"] for job in first["items"] + last["items"]) == sorted(ids)
    assert last["next_offset"] is None
    settled(client, ids[-1])
    dump = "".join(sqlite3.connect(tmp_path / "jobs.sqlite").iterdump())
    assert "portable_json" in dump
    assert "py_pickle" not in dump


def test_a_small_request_for_a_large_table_is_not_read_by_the_api(client, monkeypatch):
    orders, run = [], ThreadPool.run
    monkeypatch.setattr(ThreadPool, "run", lambda self, order: orders.append(1) or run(self, order))
    packed = gzip.compress(json.dumps({"data": [[1] * 10, [2] * 10] * 15_000}).encode())
    stored = client.post("/v1/datasets", content=packed, headers={"Content-Encoding": "gzip"})
    assert (stored.status_code, len(orders)) == (201, 1)
    body = {"data": {"dataset": stored.json()["id"]}, "query": [[1] * 10], "k": 1}
    assert client.post("/v1/neighbors", json=body).json()["distances"] == [[0]]
    assert len(orders) == 2


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_a_columnar_file_is_never_read_by_the_api(client, monkeypatch, write):
    orders, run = [], ThreadPool.run
    monkeypatch.setattr(ThreadPool, "run", lambda self, order: orders.append(1) or run(self, order))
    getattr(pl.DataFrame({"x": [0.5, 2.5]}), write)(file := io.BytesIO())
    plain, packed = file.getvalue(), gzip.compress(file.getvalue())
    for sent in ({"content": plain}, {"content": packed}, {"files": {"data": ("x.gz", packed)}}):
        assert client.post("/v1/distances", **sent).json()["matrix"] == [[0, 2], [2, 0]]
    for way in ("params", "data"):
        assert client.post("/v1/distances", **{way: {"data": "PAR1\x15"}}).status_code == 400
    assert len(orders) == 5


def test_a_closed_ledger_stays_closed(tmp_path):
    ledger = Ledger(Settings(data_dir=tmp_path), print, print)
    ledger.close()
    with pytest.raises(BusyError, match="shutting down"), ledger.opened():
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seconds", ["inf", "nan", "1e12"])
def test_an_expiry_must_be_a_date(seconds):
    with pytest.raises(ValueError, match="result_ttl_seconds"):
        Settings(result_ttl_seconds=seconds)


def test_a_reply_that_was_stored_but_not_recorded_is_the_result(make_client, tmp_path):
    client, spool = make_client(), Spool(Store(str(tmp_path / "storage")))
    spool.put_reply("ticket", Reply(b"kept", "text/plain"), durable=False)
    entry = {"ticket": "ticket", "operation": "cluster", "size": 1, "fingerprint": None}
    keeper, id = client.app.state.runtime._keeper, "0" * 32
    client.portal.call(keeper.use, lambda ledger: ledger.start(_key("local", id), entry))
    assert result(client, id).content == b"kept"


def test_a_database_error_quotes_no_value(client):
    client.get("/v1/jobs")
    engine = _get_dbos_instance()._sys_db.engine
    with engine.connect() as connection, pytest.raises(sqlalchemy.exc.DBAPIError) as caught:
        connection.execute(sqlalchemy.text("SELECT :cell FROM absent"), {"cell": "a-secret"})
    assert "a-secret" not in str(caught.value)


@pytest.mark.parametrize("kept", [0, 20, -20])
def test_a_damaged_dataset_is_named_and_harms_no_other(make_client, tmp_path, kept):
    client = make_client()
    bad, good = (client.post("/v1/datasets", json=ROWS).json()["id"] for _ in range(2))
    [path] = tmp_path.rglob(bad)
    path.write_bytes(path.read_bytes()[:kept])
    refusal = client.post(f"/v1/distances?dataset={bad}")
    assert (refusal.status_code, "damaged" in refusal.json()["detail"]) == (409, True)
    assert good in [item["id"] for item in client.get("/v1/datasets").json()["items"]]
    assert client.delete(f"/v1/datasets/{bad}").status_code == 204
