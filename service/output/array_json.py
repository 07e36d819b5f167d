"""Arrays as JSON, and a large matrix piece by piece so that its whole text is never in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from service.core.arrays import Floats
from service.core.context import Context
from service.core.messages import Buffer

PIECE_CELLS = 200_000


def array_text(array: NDArray[Any]) -> bytes:
    numbers = np.ascontiguousarray(array) if _fits_orjson(array) else array.tolist()
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)


def matrix_pieces(matrix: Floats, context: Context) -> Iterator[Buffer]:
    """What goes between the outer brackets."""
    step = max(1, len(matrix) * PIECE_CELLS // matrix.size)
    for first in range(0, len(matrix), step):
        context.checkpoint()
        if first:
            yield b","
        yield memoryview(array_text(matrix[first : first + step]))[1:-1]


def _fits_orjson(array: NDArray[Any]) -> bool:
    """orjson 3.13 reserves 24 bytes for each float of an array, and a minus sign can overrun it.

    Negative floats may pass once every orjson allowed survives the test of the longest numbers.
    """
    kind = array.dtype.kind
    return kind in "biu" or (kind == "f" and np.fmin.reduce(array, None, initial=0) >= 0)
