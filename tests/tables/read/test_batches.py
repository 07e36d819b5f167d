"""A file read in batches is the same table, or the same refusal, as the file read whole."""

import io
import random
from dataclasses import replace

import numpy as np
import orjson
import polars as pl
import pytest

from schemas.limits import Limits
from schemas.tables import ReadOptions
from service.core.errors import NearkinError
from service.core.messages import Upload
from service.tables.partitions import joined
from service.tables.read.batches import read_batches
from service.tables.read.files import read_file
from service.tables.settling import widening

ROWS = 6000
LIMITS = Limits(max_partition_cells=2000)
FRAME = pl.DataFrame({"x": np.arange(ROWS) / 8, "n": np.arange(ROWS)}).with_columns(
    word=pl.format("w{}", pl.col("n") % 7), vector=pl.concat_list("x", "x", "n")
)


def lines(row, top="id,x,word", bottom=(), end="\n"):
    return end.join([top, *map(row, range(ROWS)), *bottom, ""])


def plain(at):
    return f"{at:05},{at / 8},w{at % 7}"


def odd(at):
    cells = ['"a\nb"', '5" nail', '"say ""hi"",\n\n"', "", '""', '"x,y"', "plain"]
    return f"{at},{random.Random(at).choice(cells)},{random.Random(-at).choice(cells)}"


def saved(write, *arguments):
    write(file := io.BytesIO(), *arguments)
    return file.getvalue()


SUM = sum(range(ROWS))
FILES = {
    "plain": lines(plain),
    "windows": lines(plain, end="\r\n"),
    "old mac": lines(plain, end="\r"),
    "no header": lines(lambda at: f"{at},{at / 3}", "1,2.5"),
    "title": lines(plain, "Sales by shop\n\nid,x,word"),
    "quotes": lines(odd),
    "one column with gaps": lines(lambda at: ["", '""', "", f"{at}.123456789012345"][at % 4], "x"),
    "late fractions": lines(lambda at: f"{at};{at}{',5' * (at > 5000)}", "a;b"),
    "late doubt": lines(lambda at: f"{at};{'1.500' if at == 5000 else at}", "a;b"),
    "two marks": lines(lambda at: f'"{at},5",{at}.5', "a,b"),
    "late words": lines(lambda at: f"{at},{at if at < 5000 else 'many'}", "a,b"),
    "empty at first": lines(lambda at: f"{at}.25,{'' if at < 5000 else 'word'}", "a,b"),
    "margins": lines(lambda at: f",{at},{at / 2},,", ",a,b,,"),
    "no margin after all": lines(lambda at: f"{at},{at / 2},{'7' * (at == 5900)}", "a,b,"),
    "blank tail": lines(plain, bottom=[",,"] * 20_000),
    "ragged": lines(lambda at: plain(at) + ",more" * (at == 5000)),
    "open quote": lines(lambda at: plain(at) if at != 5000 else '1,2,"three'),
    "totals": lines(lambda at: f"w{at},{at}", "shop,sales", [f"Total sales,{SUM}"]),
    "late accent": lines(lambda at: f"{at},{at},{'Привет мир' * (at > 5000)}").encode("cp1251"),
    "utf-16": lines(lambda at: plain(at) + "é").encode("utf-16"),
    "utf-8": lines(lambda at: plain(at) + "日本語").encode("utf-8-sig"),
    "late key": b"\n".join(
        orjson.dumps({"x": at} | ({"y": "a"} if 3000 < at < 4000 else {})) for at in range(ROWS)
    ),
    "bad line": lines(lambda at: '{"x": 1}' if at != 5000 else '{"x": }', '{"x": 0}'),
    **{kind: saved(getattr(FRAME, f"write_{kind}")) for kind in ("parquet", "ipc", "ndjson")},
    **{order: saved(np.save, FRAME["x", "n"].to_numpy().astype(">f4", order)) for order in "CF"},
}


def outcome(read):
    try:
        raw = read()
    except NearkinError as error:
        return str(error)
    numbers = np.nan_to_num(raw.numbers[:, raw.plain], nan=-1).tolist()
    # An empty cell is a gap, whether a reader gives it as "" or as None.
    cells = [[None if c == "" else c for c in raw.values(at)] for at in range(len(raw.names))]
    return raw.names, raw.reading, numbers, cells


def compare(content, **options):
    upload, options = Upload(content), ReadOptions(**options)

    def in_batches():
        batches = list(widening(read_batches(upload, io.BytesIO(content), options, LIMITS)))
        assert len(batches) > 1
        # The last batch knows every column, and how the file was read.
        last, *batches = widening([batches[-1], *batches])
        return replace(joined(batches), reading=last.reading)

    assert outcome(in_batches) == outcome(lambda: read_file(upload, options, LIMITS))


@pytest.mark.parametrize("name", FILES)
def test_batches_add_up_to_the_whole_file(name):
    compare(FILES[name].encode() if isinstance(FILES[name], str) else FILES[name])


def test_only_the_last_batch_has_a_footer():
    compare(lines(plain, bottom=["Source: a survey", "Printed today"]).encode(), footer=2)
