"""Writing and reading partitions, below HTTP."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from schemas.limits import Limits
from schemas.resources import DatasetInfo
from service.core.errors import ConflictError, NotFoundError
from service.storage.library import Library
from service.tables.partitions import joined, split
from service.tables.raw_table import array_table, raw_table_of
from tests.fixtures.make import DATASET

COLUMNS = {
    "float": pl.Series([0.0, None, -1.5, 0.0, 1e300, 0.1]),
    "single": pl.Series([0.1] * 6, dtype=pl.Float32),
    "whole": pl.Series([1, None, 2**24 + 1, 4, 2**60 + 1, 6]),
    "padded": pl.Series(["001", "002", None, "4.50", "x", "6"]),
    "words": pl.Series([None, None, "a long text, kept out of line", "b", "c", "d"]),
    "json": [1, 2.5, None, "a", True, [1]],
    "vector": pl.Series([[1.5, 2, 3]] * 6),
}


def columns_of(raw):
    return {name: raw.values(at) for at, name in enumerate(raw.names)}


def stored(folder, raw, cells):
    library = Library(str(folder)).for_request("a" * 32, Limits())
    writer = pickle.loads(pickle.dumps(library.new_dataset("local")))
    written = [writer.write(*piece) for piece in enumerate(split(raw, cells))]
    writer.commit(written[::-1])
    return pickle.loads(pickle.dumps(library.open_dataset("local", "a" * 32)))


def test_partitions_give_the_table_back(tmp_path):
    raw = raw_table_of(list(COLUMNS), list(COLUMNS.values()))
    dataset = stored(tmp_path, raw, 18)
    assert (dataset.rows, len(dataset), dataset.cells) == ((2, 2, 2), 6, 6 * 9)
    for again in (dataset.whole(), joined([dataset.read(index) for index in range(3)])):
        assert columns_of(again) == columns_of(raw)
        assert again.plain.tolist() == raw.plain.tolist()
        np.testing.assert_array_equal(again.numbers[:, raw.plain], raw.numbers[:, raw.plain])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_keep_their_precision_in_a_file_that_any_reader_opens(tmp_path, dtype):
    array = np.random.default_rng(0).normal(size=(70_000, 3)).astype(dtype)
    numbers = stored(tmp_path, array_table(None, array, None), 10**6).read(0).numbers
    assert (numbers.dtype, numbers.flags.f_contiguous) == (dtype, True)
    [file] = tmp_path.glob("partitions/*/*")
    assert (numbers == array).all()
    assert (pl.read_parquet(file).to_numpy() == array).all()


@pytest.mark.parametrize("format", [1, 2, 3])
def test_an_extended_dataset_outlives_its_source(tmp_path, format):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / f"format-{format}", tmp_path / "s")
    library = Library(str(tmp_path / "s")).for_request("b" * 32, Limits())
    source, writer = library.open_dataset("local", DATASET), library.new_dataset("local")
    added = {"group": np.arange(9), "said": pl.Series(list("abcdefghi"))}
    expected = columns_of(source.whole()) | {"group_2": list(range(9)), "said": list("abcdefghi")}
    *_, written = (writer.extend(0, source, added) for _ in "twice")
    assert writer.commit([written]).columns == list(expected)
    library.delete(DatasetInfo, "local", DATASET)
    assert columns_of(library.open_dataset("local", "b" * 32).whole()) == expected
    with pytest.raises(NotFoundError, match="deleted while"):
        source.read(0)
    library.delete(DatasetInfo, "local", "b" * 32)
    assert not [*tmp_path.glob("s/manifests/*/*"), *tmp_path.glob("s/partitions/*")]


def test_a_file_cut_short_is_called_damaged(tmp_path):
    dataset = stored(tmp_path, array_table(None, np.eye(30), None), 10**6)
    [file] = tmp_path.glob("partitions/*/*")
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(ConflictError, match="damaged"):
        dataset.read(0)
