"""NumPy's .npy files."""

import io

import numpy as np
from numpy.lib import format as npy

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
    return array_table(None, array, Reading(format="npy"))
