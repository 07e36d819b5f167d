"""Refusals, and the rows that messages name."""

import numpy as np
import pytest

from service.tasks.partitioned.report import renumbered
from tests.tasks.partitioned.rig import blobs


@pytest.mark.parametrize("rows", [[23_004], range(9000, 9500)], ids=["in a pass", "in the pilot"])
def test_a_bad_cell_is_named_by_its_row_in_the_dataset(service, rows):
    values, known = blobs()[0], blobs(50)[0].tolist()
    values[rows, 2] = np.nan
    data = service.store(values)
    for reply in (
        service.send("cluster", data=data, k=4, missing="error"),
        service.send("neighbors", data=known, query=data, missing="error"),
    ):
        named = reply.json()["detail"].removeprefix("Row ").partition(", column")[0]
        assert int(named.replace(",", "")) - 1 in rows


def test_a_bad_cell_of_data_is_not_blamed_on_a_large_query(service):
    known = blobs(50)[0].tolist()
    known[6][0] = None
    reply = service.send("neighbors", data=known, query=service.store(blobs()[0]), missing="error")
    assert reply.json()["detail"].startswith("Row 7, ")


def test_only_row_numbers_are_renumbered():
    message = "3 rows got -1: rows 1, 2 and 1 more; row 1,001, column `row 2` is `5`."
    assert renumbered(message, range(5000, 7000)) == (
        "3 rows got -1: rows 5001, 5002 and 1 more; row 6,001, column `row 2` is `5`."
    )


@pytest.mark.parametrize(
    ("path", "options", "remedy"),
    [
        ("distances", {}, "/v1/cluster"),
        ("neighbors", {}, "`query`"),
        ("compare", {}, "/v1/cluster"),
        ("cluster", {"sample": 20_000}, "Lower `sample`"),
        ("cluster", {"format": "csv"}, "store=true"),
        ("cluster", {"metric": "precomputed"}, "rows themselves"),
    ],
)
def test_what_cannot_be_done_is_refused_unread(service, monkeypatch, path, options, remedy):
    data = service.store(blobs()[0])
    monkeypatch.delattr("service.tables.partitions._StoredCells")
    reply = service.send(path, data=data, **options)
    assert (reply.status_code, remedy in reply.json()["detail"]) == (413, True)
