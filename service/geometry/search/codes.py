"""A table as 16-bit codes in its own order, so that any of its rows can be scanned.

Unlike the leaves of the exact search, codes are made from blocks of rows and are held only once:
they take half the memory of float32 rows.
"""

from dataclasses import dataclass

import numpy as np

from service.core.arrays import Floats, Ints, Words
from service.core.context import Context
from service.geometry.quantized.keys import ROW_BITS
from service.geometry.quantized.quantizer import (
    LONGEST,
    Quantizer,
    half_squared_length,
    quantize_row,
)
from service.geometry.rows import Rows
from service.simd.jit import compiled

_SAMPLE_ROWS = 256
# The range reaches this far past the rows seen, for the other rows and for queries.
_MARGIN = 1.5
# Outliers that stretch the range further than this leave too few digits for typical rows.
_WIDEST_RANGE = 50
_FEWEST_STEPS_AWAY = 300


@dataclass(frozen=True, eq=False)
class Codes:
    quantizer: Quantizer
    words: Words
    """A line per row, in the form of `tiles`."""

    @staticmethod
    def of(rows: Rows, context: Context) -> "Codes | None":
        """None when 16 bits can't tell the rows apart."""
        sample = rows.read(slice(0, None, max(1, len(rows) // _SAMPLE_ROWS)))
        center = sample.mean(axis=0)
        lengths = _lengths(sample, center)
        longest, typical = float(lengths.max()), float(np.median(lengths))
        while 1e-130 < longest < min(_WIDEST_RANGE * typical, 1e130):
            quantizer = Quantizer(center, _MARGIN * longest / LONGEST, rows.width**0.5 + 1e-6)
            words, outside = _encode(rows, quantizer, context)
            if not len(outside):
                return Codes(quantizer, words)
            far = rows.take(outside)
            longest = max(_lengths(far.read(part), center).max() for part in far.slices())
        return None

    def like(self, rows: Rows, context: Context) -> "Codes":
        """A row out of range is moved nearer to every row, so its distances stay lower bounds."""
        return Codes(self.quantizer, _encode(rows, self.quantizer, context)[0])

    def squares(self, keys: Ints) -> Floats:
        """The squared distances that the keys stand for."""
        return np.asarray(np.maximum(keys >> ROW_BITS, 0) * (2 * self.quantizer.step**2))

    @property
    def blur(self) -> float:
        """Below this squared distance, the codes are too coarse to tell which row is nearer."""
        return (_FEWEST_STEPS_AWAY * self.quantizer.step) ** 2


def _lengths(rows: Floats, center: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(np.linalg.norm(rows - center, axis=1))


def _encode(rows: Rows, quantizer: Quantizer, context: Context) -> tuple[Words, Ints]:
    """The codes, and the rows that are out of range."""
    words = np.zeros((len(rows), 1 + (rows.width + 1) // 2), np.int32)
    outside = np.zeros(len(rows), np.int64)
    context.unmetered().each(
        lambda part: _quantize(rows.read(part), quantizer, words[part], outside[part]),
        rows.slices(),
    )
    return words, np.flatnonzero(outside)


@compiled
def _quantize(rows: Floats, quantizer: Quantizer, words: Words, outside: Ints) -> None:
    shorts = words.view(np.int16)
    for row in range(len(rows)):
        outside[row] = not quantize_row(rows[row], quantizer, shorts[row, 2:])
        words[row, 0] = half_squared_length(shorts[row, 2:])
