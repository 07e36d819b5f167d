"""Everything that any release stored still opens, and gives the same answers."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest

from service.storage.spool import Spool
from service.storage.store import FORMAT, Store
from tests.fixtures.make import DATASET, JOB, MODELS, TABLE, model_id, run

QUERY = [
    {"joined": "2010-07-01", "city": "Lima", "income": 7.7, "age": 65},
    {"joined": "2020-02-01", "city": "Oslo", "income": 1.6, "age": 23},
]


@pytest.fixture(params=range(1, FORMAT + 1))
def storage(request, tmp_path):
    sample = Path(__file__).parents[1] / "fixtures" / f"format-{request.param}"
    return str(shutil.copytree(sample, tmp_path / "sample"))


def test_a_dataset(make_client, storage):
    client = make_client(storage_url=storage)
    stored = client.post(f"/v1/distances?dataset={DATASET}").json()
    assert stored == client.post("/v1/distances", content=TABLE).json()
    assert stored["ids"][0] == "001"


def test_models(make_client, storage):
    client = make_client(storage_url=storage)
    assert len(client.get("/v1/models").json()["items"]) == len(MODELS)
    for index, (operation, _) in enumerate(MODELS):
        answer = client.post(f"/v1/models/{model_id(index)}/predict", json={"data": QUERY}).json()
        # The young are the larger group, and so cluster 0.
        field, right = (
            ("labels", [1, 0]) if operation == "cluster" else ("predictions", ["old", "young"])
        )
        assert answer.get(field) == right, answer


def test_the_request_and_reply_of_a_job(storage):
    spool = Spool(Store(storage))
    for reply in (spool.reply(JOB), run(storage, JOB, spool.request(JOB))):
        assert np.loadtxt(io.BytesIO(reply.content), delimiter=",").tolist() == [[0, 5], [5, 0]]


@pytest.mark.parametrize("storage", [1], indirect=True)
def test_a_model_says_what_it_lacks_and_can_still_be_aligned_to(make_client, storage):
    client, path = make_client(storage_url=storage), f"/v1/models/{model_id(0)}/predict"
    answer = client.post(path, json=QUERY * 20).json()
    assert "release 0.1" in answer["drift"]["note"]
    assert "drift" not in [warning["code"] for warning in answer["warnings"]]
    refusal = client.post(f"{path}?details=true", json=QUERY)
    assert (refusal.status_code, "release 0.1" in refusal.text) == (422, True)
    aligned = client.post(f"/v1/cluster?k=2&align_to={model_id(0)}", json=QUERY + QUERY[:1])
    assert aligned.json()["labels"] == [1, 0, 1]
