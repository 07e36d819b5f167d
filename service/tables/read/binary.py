"""Typed binary formats: .npy, Parquet and Arrow."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from schemas.limits import Limits
from schemas.tables import Reading
from service.core.errors import NearkinError, UnreadableError, UnusableError
from service.core.phrases import quoted
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.read.packed import check_arrow, check_parquet
from service.tables.size_limits import check_shape, check_unpacked


@contextmanager
def damaged(kind: str) -> Iterator[None]:
    """Parsers fail on damaged files in every way, Rust panics included."""
    try:
        yield
    except (NearkinError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise UnreadableError(
            f"The {kind} file is unreadable: it is damaged or cut short. Save it again, and send "
            "it unchanged (with curl, `--data-binary`)."
        ) from error


@dataclass(frozen=True)
class _Columns:
    array: NDArray[Any]

    def __getitem__(self, position: int) -> pl.Series:
        return pl.Series(self.array[:, position], nan_to_null=True)


def read_npy(content: bytes, limits: Limits) -> RawTable:
    file, reading = io.BytesIO(content), Reading(format="npy")
    with damaged(".npy"):
        old = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
        if len(shape) not in (1, 2) or dtype.kind not in "biuf":
            raise UnusableError(
                f"The array has {len(shape)} dimensions and the type {quoted(dtype)}. Send one of "
                "numbers or booleans, with a row for each item; for text, use CSV or Parquet."
            )
        rows, width = (*shape, 1)[:2]
        # A view of all that follows the header, so a byte too few or too many fails here.
        array = np.frombuffer(content, dtype, offset=file.tell())
        array = array.reshape(rows, width, order="F" if fortran else "C")
        check_shape(len(array), array.shape[1], limits)
    with np.errstate(all="ignore"):
        numbers = array.astype(np.float64)
    typed = numbers if dtype.kind in "bf" else array.astype(dtype.newbyteorder("="), copy=False)
    return RawTable(None, _Columns(typed), numbers, np.ones(array.shape[1], dtype=bool), reading)


def read_parquet(content: bytes, limits: Limits) -> RawTable:
    with damaged("Parquet"):
        check_parquet(content, limits)
        return _sheet(pl.read_parquet(content), "parquet", limits)


def read_arrow(content: bytes, limits: Limits) -> RawTable:
    with damaged("Arrow"):
        check_arrow(content, limits)
        read = pl.read_ipc if content.startswith(b"ARROW1") else pl.read_ipc_stream
        return _sheet(read(io.BytesIO(content)), "arrow", limits)


def _sheet(frame: pl.DataFrame, kind: str, limits: Limits) -> RawTable:
    check_shape(*frame.shape, limits)
    # A dictionary stores a text once, however many rows repeat it.
    sizes = frame.select(
        pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum(),
        (pl.selectors.categorical() | pl.selectors.enum()).cat.len_bytes().cast(pl.Int64).sum(),
    )
    check_unpacked(int(sizes.to_numpy().sum()), limits)
    return raw_table_of(frame.columns, list(map(_as_cells, frame)), Reading(format=kind))


def _as_cells(column: pl.Series) -> pl.Series:
    """The column as numbers, booleans or text, which is how dates are read from any format."""
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise UnusableError(
            f"Column {quoted(column.name)} has the type {quoted(dtype)}. A cell is a number, text, "
            "a boolean or a date: give each value its own column, or drop this one."
        )
    if dtype.is_float():
        return column.fill_nan(None) if column.is_nan().any() else column
    if dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128):
        return column.cast(pl.String)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    return column if dtype.is_integer() or dtype == pl.Boolean else column.cast(pl.String)
