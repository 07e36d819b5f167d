"""Jobs through HTTP, with the app in this process."""

import gzip
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy
from dbos._dbos import _get_dbos_instance

from benchmarks.processes import wait_for
from service.core.errors import BusyError
from service.core.messages import Reply
from service.core.settings import Settings
from service.jobs.job_table import JobTable
from service.jobs.jobs import _key
from service.storage.spool import Spool
from service.storage.store import Store
from tests.execution.support import ASYNC, KMEANS, ROWS, Rig, result, settled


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


def test_progress_and_cancel(make_rigged, tmp_path):
    client = make_rigged()
    work = Rig(tmp_path).submit(client)
    path = f"/v1/jobs/{work.id}"
    wait_for(lambda: client.get(path).json()["progress"] == 0.5)
    assert client.get(path).json()["status"] == "running"
    assert 'nearkin_jobs{status="running"} 1.0' in client.get("/metrics").text
    assert client.get(f"{path}/result").status_code == 409
    assert client.delete(path).json()["status"] == "cancelled"
    work.stopped()
    assert not list((tmp_path / "storage" / "requests").iterdir())
    assert "cancelled" in client.get(f"{path}/result").json()["detail"]


def test_wait_only_decides_how_long_to_hold_on(make_rigged, tmp_path):
    client = make_rigged()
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
    assert client.post("/v1/cluster", json=KMEANS, headers=key).status_code == 422


def test_packing_a_request_again_makes_no_other_request(client, iris_csv):
    def job(key, **sent):
        response = client.post("/v1/neighbors", headers=ASYNC | {"Idempotency-Key": key}, **sent)
        return response.json()["id"]

    for body in (json.dumps(ROWS).encode(), json.dumps(ROWS * 1000).encode()):
        first, second = (gzip.compress(body, 0, mtime=time) for time in (1, 2))
        assert len({job(str(len(body)), content=each) for each in (first, second, body)}) == 1
    files = [{"data": ("iris.gz", gzip.compress(iris_csv, mtime=time))} for time in (1, 2)]
    assert job("form", files=files[0]) == job("form", files=files[1])


@pytest.mark.parametrize("name", ["my%20data", "why? #1"])
def test_the_data_folder_may_have_any_name(make_client, tmp_path, name):
    client = make_client(data_dir=tmp_path / name)
    result(client, client.post("/v1/cluster", json=KMEANS, headers=ASYNC).json()["id"])
    assert (tmp_path / name / "jobs.sqlite").stat().st_size
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_full_queue_says_when_to_retry(make_rigged, tmp_path):
    client = make_rigged(max_pending_jobs=1, max_pending_requests=1)
    job, waiting = Rig(tmp_path).submit(client), Rig(tmp_path)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.post, **waiting.request)
        waiting.reach()
        refusals = [client.post(**job.request, headers=headers) for headers in (ASYNC, {})]
        small = client.post("/v1/cluster", json=KMEANS)
        waiting.open()
    assert [(r.status_code, "retry-after" in r.headers) for r in refusals] == [(503, True)] * 2
    assert small.content == first.result().content == result(client, job.open().id).content


def test_results_expire_and_leave_nothing(make_client, tmp_path):
    client = make_client(result_ttl_seconds=1)
    id = client.post("/v1/cluster", json=KMEANS, headers=ASYNC).json()["id"]
    wait_for(lambda: not any(path.is_file() for path in (tmp_path / "storage").rglob("*")))
    assert client.get(f"/v1/jobs/{id}").status_code == 404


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


def test_a_closed_table_stays_closed(tmp_path):
    table = JobTable(Settings(data_dir=tmp_path), print, print)
    table.close()
    with pytest.raises(BusyError, match="shutting down"), table.opened():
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
    runner, id = client.app.state.runtime._runner, "0" * 32
    client.portal.call(runner.use, lambda table: table.start(_key("local", id), entry))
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
    [path] = tmp_path.rglob(f"datasets/*/{bad}")
    path.write_bytes(path.read_bytes()[:kept])
    refusal = client.post(f"/v1/distances?dataset={bad}")
    assert (refusal.status_code, "damaged" in refusal.json()["detail"]) == (409, True)
    assert good in [item["id"] for item in client.get("/v1/datasets").json()["items"]]
    assert client.delete(f"/v1/datasets/{bad}").status_code == 204
