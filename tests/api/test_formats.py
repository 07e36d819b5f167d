import io
import json

import numpy as np
import pytest

from schemas.operations.distances import DistancesOptions, DistancesResult
from service.core.context import Context
from service.output import formats
from service.tasks.plan import Outcome

GRID = np.arange(6.0).reshape(2, 3)
PAIRS = {"data": [0, 1, 10, 11], "algorithm": "kmeans", "k": 2, "explain": False}


def render(array, format):
    result = DistancesResult(used={}, rows=0, columns=[], warnings=[], matrix=array)
    reply = formats.render(Outcome(result, array), DistancesOptions(), format, Context())
    return reply.whole().content


@pytest.mark.parametrize(
    "array",
    [GRID, GRID.T, GRID[:, ::2], GRID.astype(np.int32)[::-1], np.array(["a", "é", "c"])[::2]],
)
def test_any_array_is_written(array):
    assert json.loads(render(array, "json"))["matrix"] == array.tolist()
    assert np.array_equal(np.load(io.BytesIO(render(array, "npy"))), array)


@pytest.mark.parametrize("shape", [(250_000,), (1, 450_000), (701, 900)])
def test_a_large_matrix_is_written_in_pieces(shape):
    array = np.random.default_rng(0).integers(0, 99, shape) / 4
    document = json.loads(render(array, "json"))
    assert (document["matrix"], document["rows"]) == (array.tolist(), 0)


@pytest.mark.parametrize("count", [448, 633, 1001])
@pytest.mark.parametrize("symmetric", [True, False])
def test_a_square_matrix_keeps_every_digit(count, symmetric):
    rng = np.random.default_rng(count)
    spellings = [0, 1, 0.5, 1e22, 2.2250738585072014e-308, 1.7976931348623157e308, 1 / 3]
    array = np.triu(rng.choice([*spellings, *rng.lognormal(0, 9, 9)], (count, count)))
    array += np.triu(array, 1).T
    array[-1, 0] = array[0, -1] if symmetric else 7
    assert json.loads(render(array, "json"))["matrix"] == array.tolist()


@pytest.mark.parametrize("shape", [(500, 500), (90_000,)])
@pytest.mark.parametrize("number", [2.2250738585072014e-308, -0.000012345678901234567])
def test_the_longest_numbers_overrun_no_buffer(shape, number):
    array = np.full(shape, number)
    assert json.loads(render(array, "json"))["matrix"] == array.tolist()


@pytest.mark.parametrize("classes", [["a", 1], [2**70, 1], [2, 1]])
def test_classes_of_any_types_need_no_pickle(client, classes):
    body = {"data": [0, 9], "target": classes, "query": [0, 9], "k": 1}
    reply = client.post("/v1/classify?format=npy", json=body)
    assert list(map(str, np.load(io.BytesIO(reply.content)))) == list(map(str, classes))


def test_formats_agree(client, post):
    labels = post("cluster", **PAIRS)["labels"]
    csv = client.post("/v1/cluster", json=PAIRS, headers={"Accept": "text/csv"})
    assert csv.headers["content-type"] == "text/csv; charset=utf-8"
    assert [int(line.split(",")[-1]) for line in csv.text.splitlines()[1:]] == labels
    npy = client.post("/v1/cluster?format=npy", json=PAIRS)
    assert npy.headers["content-type"] == "application/x-npy"
    assert np.load(io.BytesIO(npy.content)).tolist() == labels


def test_a_model_saved_with_a_csv_answer_can_be_found(client):
    saved = client.post("/v1/cluster?format=csv&save=true", json=PAIRS)
    predicted = client.post(f"/v1/models/{saved.headers['Nearkin-Model']}/predict", json=[0, 11])
    assert sorted(predicted.json()["labels"]) == [0, 1]


def test_warnings_reach_a_caller_who_wants_no_json(client):
    response = client.post("/v1/distances?format=npy&metric=euclidean", json=[1, None, 3])
    assert "imputed" in response.headers["Nearkin-Warnings"]
