"""Every kind of model survives export and import, and no altered part of one gets in."""

import gzip
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from schemas.algorithms import ALGORITHMS
from schemas.metrics import METRICS
from service.core.context import Context
from service.core.errors import UnusableError
from service.storage import model_file
from service.tasks.model_import import read_model
from tests.fixtures.make import MODELS, model_id
from tests.storage.test_formats import QUERY
from tests.test_conformance import groups, table

TRUTH = np.arange(30) % 3
GAPPY = [
    {
        "x": at % 3 + at / 99,
        "y": None if at % 7 == 0 else 2.0**at,
        "c": "abc"[at % 3] if at % 5 else None,
    }
    for at in range(30)
]
VECTORS = [{"v": row, "x": row[0]} for row in groups("cosine", TRUTH).tolist()]
SPARSE = [{"v": {"size": 50, "indices": [at % 3, 5 + at], "values": [4, 1]}} for at in range(30)]
np.save(_file := io.BytesIO(), groups("cosine", TRUTH).repeat(8, axis=1).astype(np.float32))
SINGLES = _file.getvalue()
KINDS = {
    **{
        name: (
            "cluster",
            table(name, groups(name, TRUTH)),
            {"metric": name, "algorithm": "kmeans", "k": 3},
        )
        for name in METRICS
    },
    **{
        name: ("cluster", groups("euclidean", TRUTH).tolist(), {"algorithm": name})
        for name in ALGORITHMS
    },
    **{
        f"gaps-{name}": (
            "classify",
            GAPPY,
            {"metric": name, "target": TRUTH.tolist(), "folds": "loo"},
        )
        for name in ("auto", "gower", "laflin")
    },
    "laflin-mahalanobis": (
        "cluster",
        GAPPY,
        {"metric": "laflin", "numeric_metric": "mahalanobis", "k": 2},
    ),
    "planes": (
        "cluster",
        GAPPY,
        {"metric": "view", "planes": [["x", "y"]], "transform": {"y": "rank"}},
    ),
    "vectors": ("cluster", VECTORS, {"k": 3}),
    "vector-and-number": ("cluster", VECTORS, {"columns": ["v", "x"], "metric": "euclidean"}),
    "singles": ("cluster", SINGLES, {"metric": "cosine", "algorithm": "genie", "k": 3}),
    "singles-centres": ("cluster", SINGLES, {"algorithm": "gmm", "k": 3}),
    "sparse": ("cluster", SPARSE, {"k": 3}),
    "sparse-votes": ("classify", SPARSE, {"target": TRUTH.tolist(), "folds": 2}),
    "reduced": ("cluster", VECTORS, {"reduce": 2, "k": 3}),
    "index": ("neighbors", GAPPY, {}),
    "sparse-index": ("neighbors", SPARSE, {"radius": 0.5}),
    "all-noise": ("cluster", [1, 5, 9], {"algorithm": "dbscan", "eps": 0.1, "min_samples": 2}),
}


def send(client, path, data, **options):
    if isinstance(data, bytes):
        response = client.post(f"/v1/{path}", content=data, params=options)
    else:
        response = client.post(f"/v1/{path}", json={"data": data, **options})
    assert response.status_code == 200, response.text
    return response.json()


def exported(client, kind):
    operation, data, options = KINDS[kind]
    id = send(client, operation, data, **options, save=True)["model"]["id"]
    return id, client.get(f"/v1/models/{id}/file").content


def opened(file):
    spec, packed = model_file.unpack(file)
    return json.loads(spec), dict(np.load(io.BytesIO(packed)))


def parts(spec, arrays, save=np.savez):
    save(packed := io.BytesIO(), **arrays)
    return json.dumps(spec).encode(), packed.getvalue()


@pytest.mark.parametrize("kind", KINDS)
def test_an_imported_model_answers_as_the_original(client, kind):
    id, file = exported(client, kind)
    created = client.post("/v1/models", content=file)
    assert created.status_code == 201, created.text
    assert client.get(created.headers["location"]).json() == created.json()
    answers = [
        send(client, f"models/{own}/predict", KINDS[kind][1], details=True)
        for own in (id, created.json()["id"])
    ]
    assert answers[0] == answers[1]


@pytest.mark.parametrize("kind", KINDS)
def test_no_array_can_be_swapped_for_a_malformed_one(client, kind):
    spec, arrays = opened(exported(client, kind)[1])
    changed = [arrays | {"labeller.extra": np.zeros(1)}]
    for name, array in arrays.items():
        forms = [array[None], array.astype(complex), array.astype(array.dtype.newbyteorder())]
        if array.size and (kind, name) != ("all-noise", "labeller.reach"):
            forms += [array[:0], np.full_like(array, -np.inf if array.dtype.kind == "f" else -2)]
        if array.size and array.dtype.kind == "i":
            forms.append(np.full_like(array, 2**30))
        changed += [arrays | {name: form} for form in forms]
        changed.append({other: own for other, own in arrays.items() if other != name})
    for own in changed:
        with pytest.raises(UnusableError, match="no valid model"):
            read_model(*parts(spec, own), Context())


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("euclidean", "labeller.rows", lambda rows: rows[:, 1:]),
        ("euclidean", "labeller.rows", lambda rows: rows * np.nan),
        ("gaps-laflin", "labeller.rows", lambda rows: rows * np.nan),
        ("gaps-laflin", "metric.width", lambda width: width + 1),
        ("gaps-auto", "labeller.starts", lambda starts: starts[::-1]),
        ("gaps-auto", "labeller.classes", lambda classes: classes + 1),
        ("precomputed", "labeller.rows", lambda rows: rows + 30),
        ("gmm", "labeller.whiteners", lambda whiteners: whiteners[:, 1:]),
        ("gmm", "labeller.means", lambda means: means.astype(object)),
    ],
)
def test_arrays_must_agree_with_each_other(client, kind, name, change):
    spec, arrays = opened(exported(client, kind)[1])
    file = model_file.pack(*parts(spec, arrays | {name: change(arrays[name])}))
    assert client.post("/v1/models", content=file).status_code == 422


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("used.k", 10**9),
        ("used.vote", None),
        ("classes", []),
        ("labeller", "anchors"),
        ("metric.metric", "gower"),
        ("encoder.donors", [[1.0]]),
        ("encoder.weights", [0, 0, 0]),
        ("encoder.offsets", [0]),
        ("encoder.template.levels", {}),
        ("encoder.shapes", {"y": {"ranks": [[1, 2], [0]]}}),
        ("unknown", 1),
    ],
)
def test_the_description_is_checked_too(client, path, value):
    spec, arrays = opened(exported(client, "gaps-auto")[1])
    *parents, last = path.split(".")
    node = spec
    for parent in parents:
        node = node[parent]
    node[last] = value
    assert (
        client.post("/v1/models", content=model_file.pack(*parts(spec, arrays))).status_code == 422
    )


def test_damage_anywhere_is_refused_and_nothing_is_stored(client):
    _, file = exported(client, "euclidean")
    before = client.get("/v1/models").json()
    for at in range(0, len(file), 97):
        for damaged in (file[: at + 1], file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :]):
            assert damaged == file or client.post("/v1/models", content=damaged).status_code == 400
    compressed = model_file.pack(*parts(*opened(file), np.savez_compressed))
    assert client.post("/v1/models", content=compressed).status_code == 422
    assert client.post("/v1/models").status_code == 422
    assert client.get("/v1/models").json() == before


def test_a_file_may_come_gzipped_in_a_form_and_the_quota_applies(client, make_client):
    _, file = exported(client, "euclidean")
    other, form = make_client(max_storage_bytes=len(file) + 1000), {"file": gzip.compress(file)}
    assert [other.post("/v1/models", files=form).status_code for _ in range(2)] == [201, 507]


def test_models_of_format_1_move_too(client, post, make_client, tmp_path):
    sample = Path(__file__).parents[1] / "fixtures" / "format-1"
    old = make_client(storage_url=str(shutil.copytree(sample, tmp_path / "sample")))
    for id in map(model_id, range(len(MODELS))):
        moved = client.post("/v1/models", content=old.get(f"/v1/models/{id}/file").content).json()
        expected = old.post(f"/v1/models/{id}/predict", json=QUERY).json()
        assert post(f"models/{moved['id']}/predict", data=QUERY) == expected
