import datetime
import io
from decimal import Decimal
from uuid import UUID

import polars as pl
import pytest

from service.core.errors import UnusableError
from service.tables.write import csv_of
from tests.support import through_storage

ID = UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")


def saved(column, writer="parquet"):
    file = io.BytesIO()
    getattr(pl.DataFrame({"x": [1.5, 2.5], "c": column}), f"write_{writer}")(file)
    return file.getvalue()


def extension(name, cells, metadata=""):
    column = pl.Series(cells)
    return column.ext.to(pl.Extension(name, column.dtype, metadata))


@pytest.mark.parametrize("writer", ["parquet", "ipc", "ipc_stream"])
@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (extension("pandas.period", [648, None], '{"freq": "M"}'), ["2024-01-01", None]),
        (extension("pandas.period", [217, -1], '{"freq": "Q-DEC"}'), ["2024-04-01", "1969-10-01"]),
        (extension("arrow.json", ['{"a": 1}', "[]"]), ['{"a": 1}', "[]"]),
        ([ID.bytes, None], [str(ID), None]),
        ([b"text", b"\xc3\xa9"], ["text", "é"]),
        ([b"\xff", b"\0"], ["ff", "00"]),
    ],
)
def test_other_types_become_text(load, writer, column, cells):
    assert load(saved(column, writer)).raw.values(1) == cells


def test_a_time_zone_may_be_an_offset(load, shown):
    times = pl.Series([datetime.datetime(2024, 1, 1, 12)] * 2).dt.replace_time_zone("UTC")
    content = saved(times.dt.convert_time_zone("Israel"), "ipc").replace(b"Israel", b"+05:30")
    assert shown(load(content))["c"] == ["2024-01-01T12:00:00"] * 2


def test_a_column_that_the_library_cannot_read_is_named(load, left_out):
    content = saved(pl.Series([Decimal(1), Decimal(2)], dtype=pl.Decimal(37, 5)), "ipc")
    precision = (37).to_bytes(4, "little")
    content = content.replace(precision, (50).to_bytes(4, "little"))
    assert "`c` (its type, 256-bit decimal" in left_out(content)
    stored = through_storage(load(content).raw)
    assert (list(stored.unreadable), stored.values(0)) == ([1], [1.5, 2.5])


@pytest.mark.parametrize("writer", ["parquet", "ipc", "ndjson", "json"])
@pytest.mark.parametrize(
    ("cells", "text"), [([[0.5], None], "[0.5]"), ([{"a": 1}, None], '"{""a"":1}"')]
)
def test_an_unused_column_of_lists_passes_unharmed(load, left_out, writer, cells, text):
    content = saved(cells, writer)
    table = load(content)
    assert [(c.role, c.missing) for c in table.report()] == [("feature", 0), ("ignored", 1)]
    assert "`c` (it holds lists" in left_out(content)
    assert not left_out(content, ignore=["c"])
    stored = through_storage(table.raw)
    assert pl.Series(stored.cells[1]).to_list() == cells
    assert csv_of({"k": [0, 1]}, stored).decode() == f"x,c,k\n1.5,{text},0\n2.5,,1\n"
    for option in ({"columns": ["c"]}, {"target": "c"}):
        with pytest.raises(UnusableError, match="Row 1, column `c` holds a list"):
            load(content, **option)
