"""Vector columns and sparse matrices, from a request's bytes to its answer."""

import io
import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.io import mmwrite
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file

from schemas.limits import Limits
from schemas.tables import EncodeOptions
from service.core.context import Context
from service.core.errors import TooLargeError, UnreadableError, UnusableError
from service.tables import frames, raw_table
from service.tables.features.encoder import Encoder
from tests.support import through_storage

TOPICS = np.arange(45) % 3
_RNG = np.random.default_rng(0)
VECTORS = (_RNG.normal(size=(3, 24))[TOPICS] + 0.2 * _RNG.normal(size=(45, 24))).astype("f4")
SPARSE = sparse.csr_array(np.where(VECTORS > 0.6, VECTORS.astype(float).round(3), 0))
FRAME = pl.DataFrame(
    {"id": [f"d{row}" for row in range(45)], "year": 2000 + TOPICS, "embedding": VECTORS}
)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def as_text(spell, **options):
    cells = pl.Series([spell(row) for row in VECTORS])
    return FRAME.with_columns(embedding=cells).write_csv(**options).encode()


LISTS = FRAME.with_columns(pl.col("embedding").arr.to_list())
FILES = {
    "parquet": written(FRAME.write_parquet),
    "parquet lists": written(LISTS.write_parquet),
    "arrow": written(FRAME.write_ipc),
    "arrow stream": written(LISTS.write_ipc_stream),
    "json": LISTS.write_json().encode(),
    "json columns": json.dumps(LISTS.to_dict(as_series=False)).encode(),
    "jsonl": LISTS.write_ndjson().encode(),
    "csv": as_text(lambda row: str(row.tolist())),
    "numpy's text": as_text(str),
    "postgres": as_text(lambda row: "{" + ",".join(map(str, row)) + "}", separator="\t"),
}
SPARSE_FILES = {
    "npz": written(lambda file: sparse.save_npz(file, SPARSE)),
    "npz by columns": written(lambda file: sparse.save_npz(file, SPARSE.tocsc())),
    "mtx": written(lambda file: mmwrite(file, SPARSE)),
    "svmlight": written(lambda file: dump_svmlight_file(SPARSE, TOPICS, file, comment="topics")),
}


@pytest.fixture(scope="module")
def send(client):
    def send(path, content, status=(200, 201)):
        response = client.post(f"/v1/{path}", content=content)
        assert response.status_code in status, response.text
        return response.content if "format=" in path else response.json()

    return send


@pytest.mark.parametrize("name", FILES)
def test_a_vector_column_is_the_only_feature_and_is_measured_by_cosine(send, name):
    result = send("distances", FILES[name])
    assert [(c["role"], c.get("length")) for c in result["columns"]] == [
        ("id", None),
        ("ignored", None),
        ("feature", 24),
    ]
    assert (result["used"]["metric"], result["warnings"]) == ("cosine", [])
    assert np.allclose(result["matrix"], cdist(VECTORS, VECTORS, "cosine"), atol=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("name", SPARSE_FILES)
def test_sparse_neighbours_are_exact(send, name, metric):
    result = send(f"neighbors?k=3&metric={metric}", SPARSE_FILES[name])
    expected = np.sort(cdist(SPARSE.toarray(), SPARSE.toarray(), metric))[:, 1:4]
    assert np.allclose(result["distances"], expected)
    assert len(result["columns"]) == 1 + (name == "svmlight")


@pytest.mark.parametrize(
    "content",
    [FILES["parquet"], FILES["json"], FILES["csv"], SPARSE_FILES["npz"], SPARSE_FILES["svmlight"]],
    ids=["parquet", "json", "csv", "npz", "svmlight"],
)
def test_a_stored_dataset_and_a_csv_answer_give_what_the_file_gives(send, content):
    stored, expected = send("datasets", content)["id"], send("neighbors?k=2", content)
    assert send(f"neighbors?k=2&dataset={stored}", b"") == expected
    answer = send("classify?format=csv", json.dumps({"dataset": stored, "target": [0] * 45}))
    assert np.allclose(send("neighbors?k=2", answer)["distances"], expected["distances"], atol=1e-6)


@pytest.mark.parametrize("path", ["cluster", "compare", "diagnose", "classify", "evaluate"])
def test_every_operation_takes_vectors_and_lists_no_component(send, path):
    given = {"classify": "target=year", "evaluate": "labels=year", "compare": "target=year"}
    result = send(f"{path}?{given.get(path, '')}", FILES["parquet"])
    assert len(result["columns"]) == 3
    assert "cosine" in json.dumps(result["used"])
    if path == "cluster":
        assert len({*zip(result["labels"], TOPICS, strict=True)}) == 3
        assert [trait["column"] for trait in result["clusters"][0]["traits"]] in (["year"], [])


def test_a_model_takes_its_vectors_in_any_form(send):
    model = send("classify?target=year&save=true&k=1", FILES["parquet"])["model"]["id"]
    rows, years = VECTORS.tolist(), (2000 + TOPICS).tolist()
    records = [{"indices": list(range(24)), "values": row} for row in rows]
    for content in [
        FILES["csv"],
        written(lambda file: np.save(file, VECTORS)),
        json.dumps(rows),
        json.dumps([{"id": 1, "values": row} for row in rows]),
        json.dumps([{"embedding": record} for record in records]),
    ]:
        assert send(f"models/{model}/predict", content)["predictions"] == years
    for one in (rows[1], {"vector": rows[1]}):
        assert send(f"models/{model}/predict", json.dumps(one))["predictions"] == [2001]
    refusal = send(f"models/{model}/predict", json.dumps([rows[0][:5]]), [422])
    assert "have 5 components, but those of `data` have 24" in refusal["detail"]


def test_a_sparse_query_may_use_fewer_or_more_indices_unless_it_states_its_size(client):
    def nearest(query):
        files = {"data": SPARSE_FILES["svmlight"], "query": query}
        return client.post("/v1/neighbors?k=1&metric=euclidean", files=files).json()

    expected = cdist([[0, 2] + [0] * 22], SPARSE.toarray()).min()
    assert nearest(b"0 1:2\n")["distances"] == [[pytest.approx(expected)]]
    assert "1 value beyond" in nearest(b"0 1:2 99:1\n")["warnings"][0]["message"]
    other = written(lambda file: sparse.save_npz(file, SPARSE[:, :20]))
    assert "have 20 components" in nearest(other)["detail"]


def test_the_sparse_text_of_pgvector_counts_from_one(load):
    table = load(b'id,v\na,"{1:0.5,4:-2e-05}/4"\nb,{}/4\nc,{2:3}/4\n')
    expected = [[0.5, 0, 0, -2e-5], [0, 0, 0, 0], [0, 3, 0, 0]]
    assert table.features[0].vectors.toarray().tolist() == expected


_POINTS = [(f"d{row}", VECTORS[row].tolist(), {"city": "ab"[row % 2]}) for row in range(4)]


@pytest.mark.parametrize(
    ("export", "names"),
    [
        (
            {"object": "list", "data": [{"embedding": v} for _, v, _ in _POINTS], "model": "m"},
            ["embedding"],
        ),
        (
            {
                "result": {
                    "points": [{"id": i, "payload": m, "vector": {"a": v}} for i, v, m in _POINTS]
                },
                "status": "ok",
            },
            ["id", "payload.city", "vector.a"],
        ),
        (
            {
                "vectors": {i: {"id": i, "values": v, "metadata": m} for i, v, m in _POINTS},
                "namespace": "",
            },
            ["id", "values", "metadata.city"],
        ),
        (
            dict(zip(["ids", "embeddings", "metadatas"], zip(*_POINTS, strict=True), strict=True))
            | {"documents": None, "data": None, "included": ["embeddings", "metadatas"]},
            ["id", "embedding", "metadata.city"],
        ),
        ([{"id": i, "embedding": str(v)} for i, v, _ in _POINTS], ["id", "embedding"]),
        ({"matches": [{"id": i, "values": v} for i, v, _ in _POINTS]}, ["id", "values"]),
        (
            {"objects": [{"properties": m, "vector": v} for _, v, m in _POINTS], "totalResults": 4},
            ["properties.city", "vector"],
        ),
        ({"code": 0, "data": [{"id": i, "v": v} for i, v, _ in _POINTS]}, ["id", "v"]),
        (
            {"took": 1, "hits": {"hits": [{"_id": i, "_source": {"v": v}} for i, v, _ in _POINTS]}},
            ["_id", "_source.v"],
        ),
        ({"model": "m", "embeddings": [v for _, v, _ in _POINTS]}, ["embedding"]),
    ],
    ids=[
        "openai",
        "qdrant",
        "pinecone",
        "chroma",
        "pgvector",
        "matches",
        "weaviate",
        "milvus",
        "elastic",
        "ollama",
    ],
)
def test_the_exports_of_vector_stores(send, export, names):
    result = send("distances", json.dumps(export))
    assert [column["name"] for column in result["columns"]] == names
    assert np.allclose(result["matrix"], cdist(VECTORS[:4], VECTORS[:4], "cosine"))


@pytest.mark.parametrize("form", ["json", "parquet", "csv"])
@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ([0.5], "holds 1 number, but other vectors have 2"),
        ([], "holds no vector"),
        (None, "holds no vector"),
        ([0.5, None], "holds something other than finite"),
    ],
)
def test_a_faulty_vector_is_named_by_its_row(load, form, cell, problem):
    cells = [[0.5, 1.5], [1.0, 2.5], cell, [3.5, 1.0]]
    frame = pl.DataFrame({"x": range(4), "v": cells})
    source = {
        "json": frame.to_dicts(),
        "parquet": written(frame.write_parquet),
        "csv": frame.with_columns(v=pl.Series(list(map(json.dumps, cells)))).write_csv(),
    }[form]
    with pytest.raises(UnusableError, match=f"Row 3, column `v` {problem}"):
        load(source)
    assert [column.name for column in load(source, ignore=["v"]).features] == ["x"]


def test_lists_that_are_no_vectors(load, left_out):
    assert "lists" in left_out([{"x": n, "tokens": list(range(2 + n))} for n in range(5)])
    bins = "x,age\n" + '1,"[0,10]"\n2,"[10,20]"\n3,"[20,30]"\n' * 4
    for text in (bins, bins.replace("]", ",40]")):
        assert [column.type for column in load(text).features] == ["numeric", "nominal"]


def test_the_longest_vector_is_chosen_with_a_warning(left_out):
    records = [{"box": [0.5, row[0]], "v": row} for row in VECTORS.tolist()]
    assert "Only the vectors in `v` are measured, and not `box`" in left_out(records)
    assert "and not `x`" in left_out([{"x": row[0], "v": row[:4]} for row in VECTORS.tolist()])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("scale=standard", (VECTORS - VECTORS.mean(0)) / VECTORS.std(0)),
        ("scale=l2&weights=embedding:2", 2 * VECTORS / np.linalg.norm(VECTORS, axis=1)[:, None]),
        ("columns=year&columns=embedding", np.column_stack([TOPICS, VECTORS])),
    ],
)
def test_vectors_are_scaled_weighted_and_joined(send, options, expected):
    result = send(f"distances?metric=euclidean&{options}", FILES["parquet"])
    assert np.allclose(result["matrix"], cdist(expected, expected), atol=1e-5)


def test_sparse_rows_are_never_made_dense_by_scaling(send):
    dense = SPARSE.toarray() / np.linalg.norm(SPARSE.toarray(), axis=1)[:, None]
    result = send("distances?metric=euclidean&scale=l2", SPARSE_FILES["npz"])
    assert np.allclose(result["matrix"], cdist(dense, dense), atol=1e-7)
    assert "is sparse" in send("distances?scale=standard", SPARSE_FILES["npz"], [422])["detail"]


def test_as_vector_takes_the_rows_of_an_array(send):
    result = send("distances?as_vector=true", written(lambda file: np.save(file, VECTORS)))
    assert (len(result["columns"]), result["used"]["metric"]) == (1, "cosine")


@pytest.mark.parametrize("frame", [FRAME, LISTS], ids=["arrays", "lists"])
def test_float32_stays_float32_when_read_in_slices_and_stored(load, monkeypatch, frame):
    monkeypatch.setattr(frames, "SLICE_CELLS", 100)
    table = load(written(lambda file: frame.write_parquet(file, row_group_size=7)))
    vectors = table.column("embedding").vectors
    assert vectors.dtype == np.float32
    assert np.array_equal(vectors, VECTORS)
    assert np.shares_memory(vectors, table.raw.cells[2].to_numpy())
    assert through_storage(table.raw).cells[2].dtype == FRAME["embedding"].dtype


def test_the_limits_count_stored_values(load):
    wide = sparse.csr_array(([1.0, 2.0], ([0, 49], [5, 999_999])), (50, 1_000_000))
    content = written(lambda file: sparse.save_npz(file, wide))
    assert (load(content, Limits(max_cells=50)).features[0].vectors != wide).nnz == 0
    with pytest.raises(TooLargeError, match="NEARKIN_MAX_SPARSE_COLUMNS"):
        load(content, Limits(max_sparse_columns=1000))
    with pytest.raises(TooLargeError, match="1,080 cells"):
        load(FILES["parquet"], Limits(max_cells=1000))


def test_an_index_outside_the_matrix_is_refused(load):
    parts = {"format": b"csr", "shape": (1, 2), "data": [1.0], "indices": [7], "indptr": [0, 1]}
    with pytest.raises(UnreadableError, match="damaged"):
        load(written(lambda file: np.savez(file, **parts)))
    with pytest.raises(UnusableError, match="Row 2, column `v` has an index"):
        load([{"v": {"indices": [index], "values": [1]}} for index in (3, -1)])


def test_a_large_float32_array_is_not_widened_and_keeps_its_answers(load, send, monkeypatch):
    content = written(lambda file: np.save(file, np.exp(2 * VECTORS)))
    expected = send("cluster?k=3&algorithm=kmeans", content)
    monkeypatch.setattr(raw_table, "WIDENED_CELLS", 0)
    table = load(content)
    assert np.shares_memory(table.values, np.frombuffer(content, np.uint8))
    encoder = Encoder.fit(table, EncodeOptions(scale="auto"), "numeric", Context())
    assert encoder.encode(table, Context()).dtype == np.float32
    result = send("cluster?k=3&algorithm=kmeans", content)
    assert (result["labels"], result["used"]) == (expected["labels"], expected["used"])
    assert result["objective"] == pytest.approx(expected["objective"], rel=1e-6)
    stored = send("datasets", content)["id"]
    assert send(f"cluster?k=3&algorithm=kmeans&dataset={stored}", b"") == result
    columns = written(pl.DataFrame(VECTORS).write_parquet)
    assert load(columns).values.tobytes() == VECTORS.tobytes()


@pytest.mark.parametrize("content", [FILES["parquet"], FILES["csv"]], ids=["float32", "float64"])
def test_a_model_of_vectors_survives_export_and_import(client, send, content):
    fitted = send("cluster?k=3&algorithm=kmeans&scale=standard&save=true", content)
    file = client.get(f"/v1/models/{fitted['model']['id']}/file").content
    copy = send("models", file)["id"]
    assert send(f"models/{copy}/predict", content)["labels"] == fitted["labels"]


@pytest.mark.parametrize(
    ("names", "separator"), [(["embedding"], ","), (["id", "embedding"], "\t")]
)
def test_vectors_without_a_header_lose_no_row(load, names, separator):
    texts = pl.Series([str(row) for row in VECTORS.tolist()])
    frame = FRAME.with_columns(embedding=texts).select(names)
    table = load(frame.write_csv(include_header=False, separator=separator))
    assert np.array_equal(table.features[0].vectors, VECTORS)


def test_a_vector_that_numpy_printed_in_part_is_refused(load):
    with pytest.raises(UnusableError, match="Row 1, column `v` holds something other"):
        load("id,v\n1,[0.1 0.2 ... 0.3]\n2,[0.2 0.2 ... 0.3]\n")


def test_times_of_day_are_not_svmlight(load):
    assert load("1 10:30\n2 11:45\n3 9:00\n").raw.reading.format == "csv"


def test_a_sparse_model_is_exported_and_labels_a_dense_query(client, send):
    fitted = send("classify?target=label&k=1&save=true", SPARSE_FILES["svmlight"])
    copy = send("models", client.get(f"/v1/models/{fitted['model']['id']}/file").content)["id"]
    rows = json.dumps(SPARSE.toarray().tolist())
    assert send(f"models/{copy}/predict", rows)["predictions"] == TOPICS.tolist()
