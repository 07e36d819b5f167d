"""NumPy's .npy files."""

import io
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from schemas.limits import Limits
from schemas.tables import Reading
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.tables.raw_table import RawTable, array_table
from service.tables.read.library_errors import parsing
from service.tables.size_limits import check_shape


def read_npy(content: bytes, limits: Limits) -> RawTable:
    file = io.BytesIO(content)
    with parsing(".npy"):
        rows, width, fortran, dtype = _read_header(file)
        array = np.frombuffer(content, dtype, offset=file.tell())
        array = array.reshape(rows, width, order="F" if fortran else "C")
        check_shape(len(array), array.shape[1], limits)
    return array_table(None, array, Reading(format="npy"))


def npy_batches(file: IO[bytes], cells: int, limits: Limits) -> Iterator[RawTable]:
    with parsing(".npy"):
        rows, width, fortran, dtype = _read_header(file)
    check_shape(0, width, limits)
    origin, step = file.tell(), max(1, cells // max(width, 1))

    def values(start: int, count: int) -> NDArray[Any]:
        file.seek(origin + start * dtype.itemsize)
        return np.frombuffer(file.read(count * dtype.itemsize), dtype)

    for start in range(0, rows, step):
        count = min(step, rows - start)
        if fortran and width:
            array = np.stack([values(at * rows + start, count) for at in range(width)]).T
        else:
            array = values(start * width, count * width).reshape(count, width)
        yield array_table(None, array, Reading(format="npy"))


def _read_header(file: IO[bytes]) -> tuple[int, int, bool, np.dtype[Any]]:
    """Rows, columns, whether the order is Fortran's, and the type."""
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if len(shape) not in (1, 2) or dtype.kind not in "biuf":
        raise UnusableError(
            f"The array has {len(shape)} dimensions and the type {quoted(dtype)}. Send one of "
            "numbers or booleans, with a row for each item; for text, use CSV or Parquet."
        )
    rows, width = (*shape, 1)[:2]
    origin = file.tell()
    if min(shape) < 0 or file.seek(0, io.SEEK_END) - origin != rows * width * dtype.itemsize:
        raise EOFError
    file.seek(origin)
    return rows, width, fortran, dtype
