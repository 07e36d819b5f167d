"""NumPy's .npy files."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from schemas.limits import Limits
from schemas.tables import Reading
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.raw_table import RawTable, number_type
from service.tables.read.library_errors import parsing
from service.tables.size_limits import check_shape


@dataclass(frozen=True)
class _Columns:
    array: NDArray[Any]

    def __getitem__(self, position: int) -> pl.Series:
        return pl.Series(self.array[:, position], nan_to_null=True)


def read_npy(content: bytes, limits: Limits) -> RawTable:
    file = io.BytesIO(content)
    with parsing(".npy"):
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
    is_float32 = dtype == np.float32
    with np.errstate(all="ignore"):
        # Where the type is right already, the table is a view of the request's own bytes.
        numbers = array.astype(number_type(is_float32, array.size), copy=not is_float32)
    is_widened = dtype.kind in "bf" and not is_float32
    typed = numbers if is_widened else array.astype(dtype.newbyteorder("="), copy=False)
    return RawTable(
        None, _Columns(typed), numbers, np.ones(array.shape[1], dtype=bool), Reading(format="npy")
    )
