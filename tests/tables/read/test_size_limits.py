import cProfile
import io
import pstats
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl
import pytest

from schemas.limits import Limits
from schemas.options import TableOptions
from service.core.context import Context
from service.core.errors import TooLargeError, UnreadableError
from service.tables.features.encoder import Encoder

WRITERS = {
    "csv": {},
    "ndjson": {},
    "excel": {},
    "parquet": {},
    "ipc": {"compression": "zstd"},
    "ipc_stream": {"compression": "lz4"},
}


def saved(frame, writer):
    file = io.BytesIO()
    getattr(frame, f"write_{writer}")(file, **WRITERS[writer])
    return file.getvalue()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_table_at_the_limits_is_read(load, writer):
    content = saved(pl.DataFrame(np.ones((10, 4))), writer)
    assert len(load(content, Limits(max_cells=40, max_columns=4))) == 10


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("limit", [{"max_cells": 39}, {"max_columns": 3}])
def test_a_table_past_a_limit_is_not(load, writer, limit):
    with pytest.raises(TooLargeError, match=f"NEARKIN_{next(iter(limit)).upper()}"):
        load(saved(pl.DataFrame(np.ones((10, 4))), writer), Limits(**limit))


@pytest.mark.parametrize("writer", ["parquet", "ipc", "ipc_stream", "excel"])
def test_text_that_unpacks_past_the_body_limit(load, writer):
    content = saved(pl.DataFrame({"x": [f"{row}" + "a" * 30_000 for row in range(40)]}), writer)
    assert len(content) < 100_000
    with pytest.raises(TooLargeError, match="unpacks"):
        load(content, Limits(max_body_bytes=100_000))


@pytest.mark.parametrize("writer", ["parquet", "ipc", "excel"])
def test_one_long_text_repeated_through_a_dictionary(load, writer):
    frame = pl.DataFrame({"x": pl.Series(["a" * 20_000] * 100, dtype=pl.Categorical)})
    with pytest.raises(TooLargeError, match="unpacks"):
        load(saved(frame, writer), Limits(max_body_bytes=100_000))


def test_a_worksheet_with_two_far_corners(load, xlsx):
    with pytest.raises(TooLargeError, match="cells"):
        load(xlsx(data={0: [1], 1_000_000: [None] * 16_000 + [2]}))


def test_a_workbook_that_understates_its_size(load):
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 1_000_000)
        archive.infolist()[0].file_size = 10
    with pytest.raises(UnreadableError):
        load(file.getvalue())


@pytest.mark.parametrize("shape", [(10**9, 10), (11, 4), (9, 4)])
def test_an_npy_header_that_misstates_its_array(load, shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(UnreadableError, match="unreadable"):
        load(file.getvalue() + np.ones((10, 4)).tobytes())


def test_an_npy_array_past_a_limit(load):
    np.save(file := io.BytesIO(), np.ones((10, 4)))
    with pytest.raises(TooLargeError, match="40 cells"):
        load(file.getvalue(), Limits(max_cells=39))


@pytest.mark.parametrize("writer", ["parquet", "ipc"])
def test_a_file_with_metadata_is_refused_unread(load, writer, monkeypatch):
    collect = pl.LazyFrame.collect

    def only_counts(query, **options):
        frame = collect(query, **options)
        assert frame.shape == (1, 1)
        return frame

    content = saved(pl.DataFrame(np.ones((10, 4))), writer)
    monkeypatch.setattr(pl.LazyFrame, "collect", only_counts)
    with pytest.raises(TooLargeError):
        load(content, Limits(max_cells=39))


def test_records_that_each_bring_a_new_name(load):
    with pytest.raises(TooLargeError, match="NEARKIN_MAX_MEMORY_BYTES"):
        load([{f"k{row}": 1} for row in range(20_000)])


def test_json_lines_nested_too_deeply(load):
    with pytest.raises(TooLargeError, match="DEPTH"):
        load(2 * f'{{"x": 1, "v": {"[" * 300}{"]" * 300}}}\n')


def test_one_endless_line(load):
    with pytest.raises(TooLargeError, match="curl -d"):
        load("1," * 200_000)


@pytest.mark.parametrize(
    "dialect", [{}, {"separator": ";", "decimal_comma": True, "null_value": "NA"}]
)
def test_a_regular_file_is_read_without_python_work_for_each_row(load, dialect):
    def calls(rows):
        rng = np.random.default_rng(0)
        frame = pl.DataFrame(rng.normal(size=(rows, 4))).with_columns(
            kind=rng.choice(["a", "b", "c"], rows), gaps=pl.when(pl.first() > 0).then(1.5)
        )
        content, context = frame.write_csv(**dialect), Context()
        with cProfile.Profile() as profile:
            table = load(content)
            Encoder.fit(table, TableOptions(), "numeric", context).encode(table, context)
        np.testing.assert_array_equal(table.values[:, :4], frame[:, :4])
        return pstats.Stats(profile).total_calls

    assert calls(3000) + 2000 > calls(30_000)


def test_one_hot_columns_count_as_cells(load):
    table = load([f"c{row % 50}" for row in range(200)])
    context = Context(limits=Limits(max_cells=5000))
    with pytest.raises(TooLargeError, match=r"50 categories of `0`.*gower"):
        Encoder.fit(table, TableOptions(), "numeric", context)
    little = Context(limits=Limits(max_memory_bytes=100_000))
    with pytest.raises(TooLargeError, match=r"MEMORY.*Leave `0` out"):
        Encoder.fit(table, TableOptions(), "numeric", little)
    assert Encoder.fit(table, TableOptions(), "mixed", context).layout.names == ("0",)
