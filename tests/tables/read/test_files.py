import datetime
import io

import numpy as np
import polars as pl
import pytest

from service.core.errors import UnreadableError, UnsupportedError, UnusableError
from service.core.messages import Upload
from tests.support import through_storage

FRAME = pl.DataFrame(
    {
        "x": [0.1234567890123456, None, 1e-12],
        "kind": pl.Series(["b", "a", "b"], dtype=pl.Categorical),
        "day": [datetime.date(2024, 2, 29), datetime.date(1969, 12, 31), None],
        "ok": [True, False, True],
    }
)
CELLS = {
    "x": [0.1234567890123456, None, 1e-12],
    "kind": ["b", "a", "b"],
    "day": ["2024-02-29", "1969-12-31", None],
}
WRITERS = ["csv", "parquet", "ipc", "ipc_stream", "ndjson", "json", "excel"]


def saved(save, *arguments):
    file = io.BytesIO()
    save(file, *arguments)
    return file.getvalue()


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_table_and_survives_storage(load, shown, writer):
    table = load(saved(getattr(FRAME, f"write_{writer}")))
    assert {name: cells for name, cells in shown(table).items() if name != "ok"} == CELLS
    assert table.column("ok").values.tolist() == [1, 0, 1]
    raw, stored = table.raw, through_storage(table.raw)
    assert (stored.names, stored.reading) == (raw.names, raw.reading)
    assert [stored.values(at) for at in range(4)] == [raw.values(at) for at in range(4)]


@pytest.mark.parametrize("writer", ["parquet", "ipc", "ipc_stream", "excel"])
def test_a_file_cut_short_is_unreadable(load, writer):
    content = saved(getattr(FRAME, f"write_{writer}"))
    with pytest.raises(UnreadableError, match="damaged"):
        load(content[: len(content) // 3])


def test_an_arrow_stream_loses_no_rows_after_an_early_end(load):
    with pytest.raises(UnsupportedError, match="several Arrow streams"):
        load(2 * saved(FRAME.write_ipc_stream))


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "i1", ">u8", "bool"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_numeric_type(load, dtype, order):
    array = np.array([[0, 1, 5], [2, 0, 1]]).astype(dtype, order=order)
    table = load(saved(np.save, array))
    assert table.values.tolist() == array.tolist()
    assert through_storage(table.raw).numbers.tolist() == array.tolist()


def test_nan_is_a_gap_and_infinity_is_refused(load):
    assert load(saved(np.save, np.array([1, np.nan]))).report()[0].missing == 1
    with pytest.raises(UnusableError, match=r"Row 2, column `0`: `-inf` is infinite"):
        load(saved(np.save, np.array([1, -np.inf])))


@pytest.mark.parametrize("array", [np.zeros((2, 2, 2)), np.array(["a"]), np.array([{}]), 1j])
def test_npy_must_be_a_table_of_numbers(load, array):
    with pytest.raises(UnusableError, match="numbers or booleans"):
        load(saved(np.save, array))


def test_a_wrong_label_is_named(load):
    with pytest.raises(UnreadableError, match="labelled as npy"):
        load(Upload(b"1,2\n", "application/x-npy"))


def test_a_worksheet_is_laid_out_and_typed_as_text_is(load, shown, xlsx):
    rows = [["Flats"], [], [None, "id", "area", "n"], [None, "007", 1.234, "1.200"], []]
    content = xlsx(about=[["Read me"]], data=[*rows, [None, 7, "2,5", "#N/A"]], more=[["z"], [1]])
    table = load(content)
    assert shown(table) == {"id": [7, 7], "area": [1.234, 2.5], "n": [1200, None]}
    assert (table.ids(), table.raw.reading.sheet) == (["007", "7"], "data")
    again = load(content, **table.raw.reading.model_dump(exclude={"format"}))
    assert shown(again) == shown(table)
    assert shown(load(xlsx(low={99: ["z"], 100: [1]}))) == {"z": [1]}
    with pytest.raises(UnusableError, match="no table"):
        load(xlsx(empty=[]))
    assert shown(load(content, sheet="More")) == {"z": [1]}
    with pytest.raises(UnusableError, match="`about`, `data`, `more`"):
        load(content, sheet="other")


@pytest.mark.parametrize(
    ("value", "cells"),
    [
        ([[1, 2.5], [None, 4]], {"0": [1, None], "1": [2.5, 4]}),
        ([1, "2", None], {"0": [1, 2, None]}),
        ([{"a": 1}, {"b": "x", "a": 2}], {"a": [1, 2], "b": [None, "x"]}),
        (
            {"columns": ["a", "b"], "rows": [[True, 1], [False, 0]]},
            {"a": [True, False], "b": [1, 0]},
        ),
    ],
)
def test_json_shapes(load, shown, value, cells):
    assert shown(load(value)) == cells


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[1, 2], [3]], "Row 2 has 1"),
        ([[1], 2], "Row 2 is not a list"),
        ([{"a": 1}, {"a": [2]}], "Row 2, column `a`"),
        ({"columns": ["a"], "rows": [[1, 2]]}, "Row 1 has 2"),
        ({"columns": "a", "rows": []}, "`columns`"),
        ({"a": 1}, "A table is"),
        ({"a": [1, 2], "b": [1]}, "`b` has 1 cells"),
        ({"a": {"x": 1}, "b": {"x": 2}}, "either could be its rows"),
        ([], "no rows"),
        ([[]], "no columns"),
        ([1, True, 3], "Row 2, column `0`: `True`"),
    ],
)
def test_json_that_is_no_table(load, value, message):
    with pytest.raises(UnusableError, match=message):
        load(value)


@pytest.mark.parametrize(
    ("text", "line"),
    [('{"a":1}\n{"a":2}\n{"a":}\n', 3), ('// note\n{"a":1}\n', 1), ("[[1],\n[2,]]", 2)],
)
def test_faulty_json_names_its_line(load, text, line):
    with pytest.raises(UnreadableError, match=f"Line {line} "):
        load(text)
