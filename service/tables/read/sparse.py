"""Sparse matrices: SciPy's .npz, MatrixMarket and svmlight. Each becomes one vector column."""

import io
import re
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, load_npz

from schemas.limits import Limits
from schemas.tables import Reading
from service.core.errors import UnreadableError, UnusableError
from service.tables.cells.vectors import cells_of
from service.tables.raw_table import VECTOR, RawTable, raw_table_of
from service.tables.read.library_errors import parsing
from service.tables.size_limits import check_vectors

_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 20, 20
_NUMBER = rb"[-+]?[\d.]++(?:[eE][-+]?\d++)?"
_SVMLIGHT_LINE = re.compile(rb"%b(?:\s++qid:\d++)?(?:\s++\d++:%b)*+" % (_NUMBER, _NUMBER))
_TIME_OF_DAY = re.compile(rb"\s[0-2]?\d:[0-5]\d(?!\S)")


def read_npz(content: bytes, limits: Limits) -> RawTable:
    with parsing(".npz"):
        matrix: Any = load_npz(io.BytesIO(content))
        # SciPy's compiled code trusts the indices, and loading doesn't check them.
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    return raw_table_of([VECTOR], [_cells(matrix, limits)], Reading(format="npz"))


def read_matrix_market(content: bytes, limits: Limits) -> RawTable:
    from scipy.io import mminfo, mmread

    with parsing("MatrixMarket"):
        rows, length, stored, layout, *_ = mminfo(io.BytesIO(content))
        check_vectors(rows, length, stored if layout == "coordinate" else None, limits)
        matrix = mmread(io.BytesIO(content), spmatrix=False)
    return raw_table_of([VECTOR], [_cells(matrix, limits)], Reading(format="mtx"))


def is_svmlight(content: bytes) -> bool:
    """Whether the first lines are each a label and `index:value` pairs."""
    head = content[:_SAMPLE_BYTES]
    lines = (line.partition(b"#")[0].strip() for line in io.BytesIO(head))
    sample = list(islice(filter(None, lines), _SAMPLE_LINES))
    whole = sample[:-1] if len(content) > len(head) else sample
    has_pairs = any(b":" in _TIME_OF_DAY.sub(b"", line) for line in whole)
    return has_pairs and all(map(_SVMLIGHT_LINE.fullmatch, whole))


def read_svmlight(content: bytes, limits: Limits) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    check_vectors(content.count(b"\n"), 1, content.count(b":"), limits)
    try:
        # Guessing where the indices start could shift a query's columns against those of `data`.
        matrix, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise UnreadableError(
            f"The svmlight file can't be read: {str(error)[:200].rstrip('.')}. Each line is a "
            "label, and then `index:value` pairs in rising order."
        ) from error
    label = pl.Series(labels)
    label = label.cast(pl.Int64) if (label.cast(pl.Int64, strict=False) == label).all() else label
    columns = [label, _cells(matrix, limits, sized=False)]
    return raw_table_of(["label", VECTOR], columns, Reading(format="svmlight"))


def _cells(matrix: Any, limits: Limits, *, sized: bool = True) -> pl.Series:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not all(matrix.shape):
        raise UnusableError(
            f"The matrix has the shape {matrix.shape} and the type {matrix.dtype}. Send rows and "
            "columns of real numbers."
        )
    precision = np.float32 if matrix.dtype == np.float32 else np.float64
    if isinstance(matrix, np.ndarray):
        return cells_of(matrix.astype(precision))
    check_vectors(matrix.shape[0], matrix.shape[1], matrix.nnz, limits)
    return cells_of(csr_array(matrix, dtype=precision), sized=sized)
