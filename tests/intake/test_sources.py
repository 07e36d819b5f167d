"""Tables sent as the whole body, as a file and as a stored dataset."""

import io

import orjson
import polars as pl
import pytest

ROWS = [[1.5, 2], [2.5, 4], [9.5, 7]]
RECORDS = [{"a": a, "b": b} for a, b in ROWS]
LAYOUTS = {
    "lists": {"a": [1.5, 2.5, 9.5], "b": [2, 4, 7]},
    "columns": {"a": {"0": 1.5, "1": 2.5, "2": 9.5}, "b": {"0": 2, "1": 4, "2": 7}},
    "index": {str(at): record for at, record in enumerate(RECORDS)},
    "split": {"columns": ["a", "b"], "index": [0, 1, 2], "data": ROWS},
    "split without index": {"columns": ["a", "b"], "data": ROWS},
    "table": {"schema": {"fields": []}, "data": RECORDS},
}


def answer(client, path="distances", **request):
    response = client.post(f"/v1/{path}", **request)
    assert response.is_success, response.text
    return response.json()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_each_json_layout_however_it_is_sent(client, layout):
    expected = answer(client, json=RECORDS)
    for request in (
        {"json": layout},
        {"json": {"data": layout}},
        {"files": {"data": ("t.json", orjson.dumps(layout))}},
    ):
        result = answer(client, **request)
        assert (result["matrix"], result["columns"]) == (expected["matrix"], expected["columns"])


def test_row_labels_become_ids(client):
    by_columns = {"a": {"x": 1, "y": 2, "z": 4}, "b": {"x": 0, "y": 0, "z": 0}}
    by_rows = {name: {"a": 1, "kind": "k"} for name in "xyz"}
    split = {"columns": ["a", "b"], "index": list("xyz"), "data": ROWS}
    keyed = {"schema": {"primaryKey": ["index"]}, "data": [{"index": n, "a": 1} for n in "xyz"]}
    for layout in (by_columns, by_rows, split, keyed):
        assert answer(client, json=layout)["ids"] == ["x", "y", "z"]


def test_a_request_is_not_taken_for_a_table(client):
    chosen = answer(client, json={"data": [[0, 1], [3, 5]], "columns": ["1", "0"]})
    assert [column["name"] for column in chosen["columns"]] == ["0", "1"]
    assert answer(client, json={"data": [1, 2], "ignore": []})["rows"] == 2
    assert answer(client, json={"x": [1, 2], "tags": [["a"], []]})["rows"] == 2
    assert "unknown option" in client.post("/v1/cluster", json={"points": ROWS}).text
    assert "use `data`" in client.post("/v1/cluster", json={"X": ROWS, "y": [0, 0, 1]}).text


@pytest.mark.parametrize("form", ["[{}]", "{}"], ids=["json", "lines"])
def test_long_integers_stay_apart(client, form):
    long = [10**22 + at for at in range(4)]
    records = [f'{{"id":{id},"x":{at},"c":{long[at // 2]}}}' for at, id in enumerate(long)]
    content = form.format(("\n" if form == "{}" else ",").join(records))
    result = answer(client, "classify?target=c&k=1&folds=loo", content=content)
    assert result["ids"] == list(map(str, long))
    assert result["classes"] == list(map(str, long[:2]))


def parquet_with_lists():
    file = io.BytesIO()
    pl.DataFrame({"x": [1, 2, 9], "tags": [["a"], [], None]}).write_parquet(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"{row},{row % 5}\n" for row in range(30)),
        "@relation r\n@attribute x real\n@attribute c {1,2,7}\n@data\n1,1\n2,2\n3,7\n",
        "zip,x\n02134,1\n95838,2\n",
        '[{"x": 1, "v": [1, 2]}, {"x": 2, "v": [3, 4]}]',
        parquet_with_lists(),
    ],
    ids=["counter", "arff", "postcode", "json lists", "parquet lists"],
)
def test_a_stored_dataset_answers_as_its_file(client, content):
    id = answer(client, "datasets", content=content)["id"]
    assert answer(client, json={"dataset": id}) == answer(client, content=content)


def test_a_tick_box_that_is_left_out_is_named(client):
    rows = "".join(f"{row / 7},{'Car' * (row % 2)},same\n" for row in range(30))
    [warning] = answer(client, "distances", content=f"x,owns,fixed\n{rows}")["warnings"]
    assert warning["code"] == "unused_column"
    assert ("`owns`" in warning["message"], "`fixed`" in warning["message"]) == (True, False)
