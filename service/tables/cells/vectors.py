"""Vectors as cells: lists of numbers, their text, or the `indices` and `values` of sparse ones.

A column of them becomes one matrix. Nothing here handles a component at a time, unless the cells
are Python lists already.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from service.core.arrays import Flags, Ints
from service.core.errors import UnusableError
from service.core.phrases import counted, quoted

Dense = NDArray[np.floating[Any]]
Vectors = Dense | csr_array
"""A row for each cell, in float32 if that holds the file's numbers exactly, or else float64."""

LONG_VECTOR = 16
"""From this length, a list of numbers is hardly anything but an embedding."""
SAMPLED_CELLS = 20
"""How many cells tell whether a column holds vectors."""

VECTOR_TEXT = re.compile(r"[\[{](?:[-+.\deE]++(?:, ?| ++|(?=[\]}]))){3,}+[\]}]")
"""One line's vector of three or more numbers, which can't be a name or an interval."""

_AnyCells = pl.Series | list[Any]
_TEXT_BATCH_BYTES = 1 << 24
_FLOATS = (pl.Float32, pl.Float64)
_FIT_FLOAT32 = (pl.Float32, pl.Float16, pl.Int8, pl.UInt8, pl.Int16, pl.UInt16, pl.Boolean)
# JSON and pgvector write [1,2], PostgreSQL's arrays {1,2}, and NumPy [1. 2.].
_LIST_TEXT = re.compile(r"\s*[\[{](?:[-+.,\d\s]|e|nan|inf)*[\]}]\s*", re.IGNORECASE)
# As {1:0.5,3:2}/5, with indices from 1.
_PGVECTOR_SPARSE = re.compile(r"\{([-+.:,\deE]*)\}/(\d+)")


def vector_length(cells: _AnyCells) -> int:
    """The usual length of the first cells if they look like vectors, or else 0.

    Sparse vectors count as 1, so that a dense column beside them is the longer.
    """
    sample = _first_cells(cells)
    if sample and _is_sparse_cell(sample[0]):
        return 1
    vectors = [found for found in map(_components, sample) if found]
    if not vectors or len(vectors) < len(sample) / 2:
        return 0
    length, count = Counter(map(len, vectors)).most_common(1)[0]
    has_fractions = any(number and number % 1 for number in chain.from_iterable(vectors))
    # Short text that keeps coming back is a category: an interval, or a set of ticked answers.
    repeats = isinstance(sample[0], str) and len(set(map(str, sample))) <= len(sample) / 2
    if length < 2 or (repeats and length < (3 if has_fractions else LONG_VECTOR)):
        return 0
    # Whole numbers in lists of many lengths are tags or tokens.
    return length if has_fractions or count >= 0.9 * len(vectors) else 0


def _first_cells(cells: _AnyCells) -> list[Any]:
    if isinstance(cells, list):
        return list(islice((cell for cell in cells if cell is not None), SAMPLED_CELLS))
    if cells.dtype != pl.String and not cells.dtype.is_nested():
        return []
    return cells.head(50 * SAMPLED_CELLS).drop_nulls().head(SAMPLED_CELLS).to_list()


def _components(cell: object) -> list[Any] | None:
    if isinstance(cell, str):
        if not _LIST_TEXT.fullmatch(cell):
            return None
        with suppress(ValueError):
            # NumPy prints a long array with ... for its middle. Reading will name that row.
            words = cell.strip()[1:-1].replace(",", " ").split()
            return [float(word) for word in words if word != "..."]
    if isinstance(cell, list) and set(map(type, cell)) <= {int, float, type(None)}:
        return cell
    return None


def _is_object_text(text: str) -> bool:
    return text.startswith('{"') or bool(_PGVECTOR_SPARSE.fullmatch(text))


def _parsed(text: str) -> object:
    if found := _PGVECTOR_SPARSE.fullmatch(text):
        with suppress(ValueError):
            numbers = np.array(re.findall("[^:,]+", found[1]), float).reshape(-1, 2)
            indices, values = (numbers - [1, 0]).T.tolist()
            return {"indices": indices, "values": values, "size": float(found[2])}
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return None


def _is_sparse_cell(cell: object) -> bool:
    if isinstance(cell, str) and _is_object_text(cell):
        cell = _parsed(cell)
    return isinstance(cell, dict) and cell.keys() >= {"indices", "values"}


def read_vectors(cells: _AnyCells, name: str) -> Vectors:
    """Raises, naming the row, unless every cell holds a vector like the others."""
    cells = _in_one_form(cells)
    if _field(cells, "indices") is not None:
        return _sparse(cells, name)
    lengths, values = _flatten(cells)
    _refuse(lengths == 0, name, "holds no vector")
    if lengths.min() < lengths.max():
        usual = int(np.bincount(lengths).argmax())
        found = counted(int(lengths[(lengths != usual).argmax()]), "number")
        _refuse(lengths != usual, name, f"holds {found}, but other vectors have {usual:,}")
    _refuse_non_finite(values, lengths, name)
    return values.reshape(len(lengths), -1)


def lengths_of(cells: _AnyCells) -> Ints:
    """Of each dense vector, and 0 for any other cell."""
    return _flatten(_in_one_form(cells))[0]


def states_size(cells: _AnyCells) -> bool:
    """False for sparse vectors without a `size`, whose largest index is all that shows of it."""
    cells = _in_one_form(cells)
    return _field(cells, "indices") is None or _field(cells, "size") is not None


def _in_one_form(cells: _AnyCells) -> _AnyCells:
    """Text of lists as a Series, and text of objects parsed."""
    if isinstance(cells, pl.Series) and cells.dtype != pl.String:
        return cells
    if not isinstance(first := next(iter(_first_cells(cells)), None), str):
        return cells
    if _is_object_text(first):
        return [_parsed(cell) if isinstance(cell, str) else cell for cell in cells]
    if isinstance(cells, list):
        return pl.Series([cell and str(cell) for cell in cells], dtype=pl.String, strict=False)
    return cells


def _field(cells: _AnyCells, key: str) -> _AnyCells | None:
    if isinstance(cells, list):
        values = [cell.get(key) if isinstance(cell, dict) else None for cell in cells]
        return values if any(value is not None for value in values) else None
    has_key = cells.dtype == pl.Struct and key in cells.struct.fields
    return cells.struct.field(key) if has_key else None


def _flatten(cells: _AnyCells) -> tuple[Ints, Dense]:
    """Each cell's length, and all their numbers in a row, with NaN for anything else."""
    if isinstance(cells, list):
        lists = [cell if isinstance(cell, list) else () for cell in cells]
        return np.array(list(map(len, lists)), np.int64), _numbers(lists)
    if cells.dtype == pl.String:
        step = max(1, int(_TEXT_BATCH_BYTES * len(cells) // (cells.estimated_size() + 1)))
        parts = [_flatten(_split(cells[at : at + step])) for at in range(0, len(cells), step)]
        return np.concatenate([n for n, _ in parts]), np.concatenate([v for _, v in parts])
    dtype = cells.dtype
    if not isinstance(dtype, pl.List | pl.Array) or not (
        dtype.inner.is_numeric() or dtype.inner in (pl.String, pl.Boolean, pl.Null)
    ):
        return np.zeros(len(cells), np.int64), np.empty(0)
    if isinstance(dtype, pl.Array) and dtype.inner in _FLOATS and not cells.has_nulls():
        return np.full(len(cells), dtype.size), cells.to_numpy().ravel()
    lengths = cells.list.len() if isinstance(dtype, pl.List) else cells.arr.len()
    values = cells.explode(empty_as_null=False, keep_nulls=False)
    values = values.cast(pl.Float32 if dtype.inner in _FIT_FLOAT32 else pl.Float64, strict=False)
    return lengths.fill_null(0).to_numpy().astype(np.int64), values.to_numpy()


def _numbers(lists: list[Any]) -> Dense:
    values: Iterable[Any] = chain.from_iterable(lists)
    with suppress(TypeError, ValueError):
        return np.fromiter(values, np.float64)
    values = chain.from_iterable(lists)
    return np.array([value if isinstance(value, int | float) else np.nan for value in values])


def _split(texts: pl.Series) -> pl.Series:
    inside = texts.str.strip_chars("[]{} \t\r\n")
    inside = inside.set(inside.is_in(["", "null"]), None)
    if not inside.str.contains(",", literal=True).all():
        return inside.str.extract_all(r"[^\s,]+")
    return inside.str.split(",").list.eval(pl.element().str.strip_chars())


def _sparse(cells: _AnyCells, name: str) -> csr_array:
    places, numbers = _field(cells, "indices"), _field(cells, "values")
    if places is None or numbers is None:
        raise UnusableError(f"The sparse vectors in {quoted(name)} need `indices` and `values`.")
    _refuse(gaps_in(places), name, "holds no vector")
    (counts, indices), (lengths, values) = _flatten(places), _flatten(numbers)
    _refuse(counts != lengths, name, "has more or fewer `indices` than `values`")
    _refuse_non_finite(values, lengths, name)
    starts, size = np.append(0, lengths.cumsum()), 2.0**53
    if (sizes := _field(cells, "size")) is not None:
        stated = _numbers([sizes if isinstance(sizes, list) else sizes.to_list()])
        fits = (stated == stated[0]) & (stated >= 1) & (stated <= size)
        _refuse(~fits, name, "needs a positive `size`, the same as in every other row")
        size = stated[0]
    if not (valid := (indices >= 0) & (indices < size) & (np.floor(indices) == indices)).all():
        problem = "has an index that is not a whole number from 0 to below its `size`"
        _refuse(starts[1:] > valid.argmin(), name, problem)
    width = int(indices.max(initial=0) + 1 if sizes is None else size)
    index_type = np.int32 if max(width, len(values)) < 2**31 else np.int64
    matrix = csr_array(
        (values.copy(), indices.astype(index_type), starts.astype(index_type)), (len(cells), width)
    )
    matrix.sum_duplicates()
    return matrix


def gaps_in(cells: _AnyCells) -> Flags:
    if isinstance(cells, list):
        return np.array([cell is None for cell in cells])
    return cells.is_null().to_numpy()


def _refuse_non_finite(values: Dense, lengths: Ints, name: str) -> None:
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        first = np.isfinite(values).argmin()
        _refuse(lengths.cumsum() > first, name, "holds something other than finite numbers")


def _refuse(rows: Flags, name: str, problem: str) -> None:
    if rows.any():
        raise UnusableError(
            f"Row {rows.argmax() + 1:,}, column {quoted(name)} {problem}. Mend or remove the row, "
            "or leave the column out with `ignore`."
        )


def cells_of(vectors: Vectors, *, sized: bool = True) -> pl.Series:
    """The column that `read_vectors` reads back as this matrix. A dense one is not copied."""
    if isinstance(vectors, np.ndarray):
        return pl.Series(np.ascontiguousarray(vectors))
    count, width = vectors.shape
    rows = np.repeat(np.arange(count, dtype=np.uint32), np.diff(vectors.indptr))
    stored = pl.DataFrame({"row": rows, "indices": vectors.indices, "values": vectors.data})
    lists = stored.set_sorted("row").group_by("row").all()
    every = pl.DataFrame({"row": np.arange(count, dtype=np.uint32)})
    frame = every.join(lists, on="row", how="left", maintain_order="left")
    size = [pl.lit(width, pl.Int64).alias("size")] if sized else []
    return frame.select(*size, pl.col("indices", "values").fill_null([])).to_struct()


def as_text(cells: pl.Series) -> pl.Series | None:
    """Lists of numbers as `[0.1,0.2]`, in their own precision. None for any other column."""
    dtype = cells.dtype
    if not isinstance(dtype, pl.List | pl.Array) or not dtype.inner.is_numeric():
        return None
    texts = cells.cast(pl.List(dtype.inner)).list.eval(pl.element().cast(str).fill_null("null"))
    return "[" + texts.list.join(",") + "]"
