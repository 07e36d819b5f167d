import csv
import io
import zipfile
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from python_calamine import load_workbook

from service.output import xlsx
from service.tasks import cluster

TWO = "/v1/cluster?algorithm=kmeans&k=2&columns=x&explain=false&format="
TEXTS = ["@user0", "=1+1", "{=A1}", "00123", "http://a.b", "<r>&</r>", " a\x01", "_x0041_", "é😀"]
POINTS = [[0, 0.5], [1, 0.5], [2, 0], [10, 9], [11, 9.5], [12, 9]]
CLASSES = ["a", "a", "a", "b", "b", "b"]


def send(client, format, content):
    reply = client.post(TWO + format, files={"data": content})
    assert reply.status_code == 200, reply.text
    return reply.content


def sheet_rows(content):
    book = load_workbook(io.BytesIO(content))
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python()


def column_sent(client, format, cells, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["x", "c"], *enumerate(cells)])
    content = send(client, format, file.getvalue())
    if format == "parquet":
        return pl.read_parquet(content)["c"].to_list()
    return [None if row[1] == "" else row[1] for row in sheet_rows(content)[1:]]


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
@pytest.mark.parametrize(
    "cells",
    [
        TEXTS,
        ["00123", "95693"],
        ["+4420", "+4421"],
        ["12345678901234567", "1"],
        ["1.1", "1.10"],
        ["$1,200", "$5"],
        ["2024-02-30", "2024-01-01"],
    ],
)
def test_text_and_codes_come_back_unchanged(client, format, cells):
    assert column_sent(client, format, cells) == cells


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,50", "NA", "-0,25"], [1.5, None, -0.25]),
        (["0", "-7", ""], [0, -7, None]),
        (["2024-02-29", "1999-12-31"], [date(2024, 2, 29), date(1999, 12, 31)]),
        (["2024-02-29T10:30:00"] * 2, [datetime(2024, 2, 29, 10, 30)] * 2),
    ],
)
def test_numbers_and_dates_get_their_types(client, format, cells, values):
    assert column_sent(client, format, cells, ";") == values


def test_vectors_are_lists_in_parquet_and_text_in_a_sheet(client):
    cells = ["[0.5, 1.25]", "[2.5, 0.75]"]
    assert column_sent(client, "parquet", cells) == [[0.5, 1.25], [2.5, 0.75]]
    assert column_sent(client, "xlsx", cells) == cells


def test_a_sheet_has_no_formula_or_link_and_repeats_itself(client):
    table = "x,=c\n" + "".join(f"{at},{text}\n" for at, text in enumerate(TEXTS))
    content = send(client, "xlsx", table)
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet
    assert sheet_rows(content)[0] == ["x", "=c", "cluster"]
    assert send(client, "xlsx", table) == content


def test_a_typed_file_keeps_its_types(client):
    frame = pl.DataFrame(
        {
            "x": pl.Series([0.1, 9], dtype=pl.Float32),
            "cluster": ["1", "2"],
            "id": [2**62, 1],
            "day": [date(1850, 1, 1), None],
            "at": [datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 1, 500_000)],
            "flag": [True, None],
            "tags": [["a"], []],
        }
    )
    frame.write_parquet(file := io.BytesIO())
    answer = pl.read_parquet(send(client, "parquet", file.getvalue()))
    assert answer.drop("cluster_2").schema == frame.schema
    assert answer.drop("cluster_2").equals(frame)
    first = sheet_rows(send(client, "xlsx", file.getvalue()))[1]
    assert first[:7] == [0.1, "1", str(2**62), "1850-01-01", date(2024, 1, 1), True, '["a"]']


@pytest.mark.parametrize(
    ("operation", "options"),
    [
        ("cluster", {"k": 2, "algorithm": "kmeans", "details": True}),
        ("classify", {"target": CLASSES, "k": 1, "details": True}),
        ("neighbors", {"k": 2}),
        ("neighbors", {"radius": 0.01}),
        ("distances", {}),
        ("distances", {"form": "condensed"}),
        ("evaluate", {"labels": CLASSES}),
        ("significance", {}),
        ("diagnose", {}),
    ],
)
def test_the_three_formats_hold_one_table(client, operation, options):
    def ask(format):
        reply = client.post(f"/v1/{operation}?format={format}", json={"data": POINTS, **options})
        assert reply.status_code == 200, reply.text
        return reply.content

    frame, headed = pl.read_parquet(ask("parquet")), operation != "distances"
    assert frame.equals(pl.read_csv(ask("csv"), has_header=headed, schema=frame.schema))
    rows = sheet_rows(ask("xlsx"))
    assert rows[:headed] == [frame.columns][:headed]
    for row, expected in zip(rows[headed:], frame.rows(), strict=True):
        assert row == pytest.approx(["" if cell is None else cell for cell in expected])


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("_MOST_ROWS", "4 rows"),
        ("_MOST_COLUMNS", "4 columns"),
        ("_MOST_CHARACTERS", "Row 2 of `c`"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused_before_the_work(client, monkeypatch, limit, cause):
    monkeypatch.setattr(xlsx, limit, 3)
    monkeypatch.setattr(cluster, "labelled", lambda *_: pytest.fail("The work was done."))
    reply = client.post(TWO + "xlsx", files={"data": "x,y,c\n1,1,a\n2,1,😀😀\n8,1,b\n9,1,b"})
    assert reply.status_code == 413
    assert cause in reply.json()["detail"]
    assert "format=parquet" in reply.json()["detail"]


def test_a_million_pairs_are_refused_as_a_sheet(client):
    body = {"data": np.arange(1500).tolist(), "form": "condensed", "format": "xlsx"}
    assert "1,124,250 rows" in client.post("/v1/distances", json=body).json()["detail"]
