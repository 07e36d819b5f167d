"""Arrays as JSON, and a large matrix piece by piece.

Spelling distances takes far longer than computing them, so those of a symmetric matrix are spelt
once, and their text is copied across the diagonal.
"""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy.linalg import issymmetric

from service.core.arrays import Bytes, Floats, Ints
from service.core.context import Context
from service.core.messages import Buffer
from service.simd.jit import compiled
from service.simd.text import RUN, copy_run

Pieces = Generator[memoryview, None, None]

PIECE_CELLS = 200_000

# The longest distance, as in 2.2250738585072014e-308, and a comma.
_CELL_BYTES = 24
_COMMA, _OPEN, _CLOSE = b",[]"


def array_text(array: NDArray[Any]) -> bytes:
    numbers = np.ascontiguousarray(array) if _fits_orjson(array) else array.tolist()
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)


def matrix_pieces(matrix: Floats, context: Context) -> Iterator[Buffer]:
    """What goes between the outer brackets."""
    step = max(1, len(matrix) * PIECE_CELLS // matrix.size)
    spans = [range(len(matrix))[first : first + step] for first in range(0, len(matrix), step)]
    pieces: Pieces
    if matrix.shape == (len(matrix),) * 2 and _fits_orjson(matrix) and issymmetric(matrix):
        pieces = _mirrored(np.ascontiguousarray(matrix), spans)
    else:
        pieces = (memoryview(array_text(matrix[span.start : span.stop]))[1:-1] for span in spans)
    # Closed here, or a cancelled reply's threads and text would wait for the garbage collector.
    with closing(pieces), closing(_ahead(pieces)) as ahead:
        for span, piece in zip(spans, ahead, strict=True):
            context.checkpoint()
            yield from (piece, b",") if span.stop < len(matrix) else (piece,)


def _fits_orjson(array: NDArray[Any]) -> bool:
    """orjson 3.13 reserves 24 bytes for each float of an array, and a minus sign can overrun it.

    Negative floats may pass once every orjson allowed survives the test of the longest numbers.
    """
    kind = array.dtype.kind
    return kind in "biu" or (kind == "f" and np.fmin.reduce(array, None, initial=0) >= 0)


def _ahead(pieces: Iterator[memoryview]) -> Pieces:
    """Another thread makes each piece while the one before it is in use."""
    with ThreadPoolExecutor(1) as helper:
        piece = next(pieces, None)
        while piece is not None:
            following = helper.submit(next, pieces, None)
            yield piece
            piece = following.result()


def _mirrored(matrix: Floats, spans: list[range]) -> Pieces:
    def from_diagonal(span: range) -> memoryview:
        rows = [matrix[row, row:] for row in span]
        return memoryview(orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY))[1:-1]

    count, end = len(matrix), 0
    # Only the pages that get text take memory.
    upper = np.empty(count * (count + 3) // 2 * _CELL_BYTES + RUN, np.uint8)
    cursors = np.empty(count, np.int64)
    for span, text in zip(spans, _ahead(map(from_diagonal, spans)), strict=True):
        # NumPy's own copy would give up the interpreter lock, and wait a whole piece to regain it.
        upper.data[end : end + len(text)] = text
        piece = np.empty(len(span) * (count + 1) * _CELL_BYTES + RUN, np.uint8)
        yield piece.data[: _whole_rows(upper, end, cursors, span.start, span.stop, piece)]
        end += len(text)


@compiled
def _whole_rows(upper: Bytes, at: int, cursors: Ints, first: int, last: int, out: Bytes) -> int:
    """Write rows `first` to `last`, whose text from the diagonal on is at `at`. Returns the size.

    Each earlier row's cursor is at the number that it has for the row being written.
    """
    size = 0
    for row in range(first, last):
        out[size] = _OPEN
        size, at = size + 1, at + 1
        for earlier in range(row):
            length = copy_run(out, size, upper, cursors[earlier], _COMMA) + 1
            cursors[earlier] += length
            size += length
        cursors[row] = at + copy_run(out, size, upper, at, _COMMA) + 1
        while upper[at] != _CLOSE:
            length = copy_run(out, size, upper, at, _CLOSE)
            size, at = size + length, at + length
        # The row's last number now ends in a comma, as the others do.
        out[size], out[size + 1], upper[at] = _CLOSE, _COMMA, _COMMA
        size, at = size + 2, at + 2
    return size - 1
