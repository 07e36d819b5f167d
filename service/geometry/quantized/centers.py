"""Finds rows' nearest centres from quantised rows, wherever the error can't change the answer."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints, Words
from service.geometry.quantized.quantizer import Quantizer, half_squared_length, quantize_row
from service.geometry.quantized.tiles import TILE_LANES, TILE_ROWS, two_nearest, word_pointer
from service.simd.jit import compiled

# As the first word of a row of zeros, this puts it beyond every real centre, and can't overflow.
_FAR = 1_600_000_000
# Covers square roots in single precision, in steps.
_ROOT_ERROR = 0.02


class QuantizedRows(NamedTuple):
    """In the forms of `tiles`. Both arrays are empty when the rows are not quantised."""

    quantizer: Quantizer
    rows: Words
    panels: Words


@compiled
def quantize_centers(quantized: QuantizedRows, centers: Floats) -> Words:
    """Padded to whole tiles. Empty without quantised rows, or with a centre out of range."""
    count = -(-len(centers) // TILE_ROWS) * TILE_ROWS if len(quantized.rows) else 0
    out = np.zeros((count, quantized.rows.shape[1]), np.int32)
    shorts = out.view(np.int16)
    for center in range(count):
        if center >= len(centers):
            out[center, 0] = _FAR
        elif quantize_row(centers[center], quantized.quantizer, shorts[center, 2:]):
            out[center, 0] = half_squared_length(shorts[center, 2:])
        else:
            return out[:0]
    return out


@compiled
def assign_clear(
    quantized: QuantizedRows,
    centers: Words,
    chosen: Ints,
    labels: Ints,
    upper: Floats,
    lower: Floats,
) -> tuple[int, int]:
    """Label and bound those of the rising `chosen` rows whose nearest centre is clear.

    The others move to the front of `chosen`. Returns their number, and how many labels changed.
    """
    words, step = quantized.rows.shape[1], quantized.quantizer.step
    margin, unclear, moved = quantized.quantizer.error + _ROOT_ERROR, 0, 0
    gathered, found = np.empty((words, TILE_LANES), np.int32), np.empty((3, TILE_LANES), np.float32)
    for first in range(0, len(chosen), TILE_LANES):
        lanes, lead = min(TILE_LANES, len(chosen) - first), chosen[first]
        if lead % TILE_LANES == 0 and chosen[first + lanes - 1] == lead + lanes - 1:
            panel = word_pointer(quantized.panels, lead * words)
        else:
            panel = word_pointer(gathered, 0)
            for lane in range(lanes):
                source = word_pointer(quantized.rows, chosen[np.uint64(first + lane)] * words)
                for word in range(words):
                    panel[word * TILE_LANES + lane] = source[word]
        two_nearest(centers, len(centers), panel, words, found)
        for lane in range(lanes):
            row, near, far = chosen[np.uint64(first + lane)], found[1, lane], found[2, lane]
            if near + margin < far - margin:
                at, label = np.uint64(row), int(found[0, lane])
                moved += labels[at] != label
                labels[at], upper[at], lower[at] = (
                    label,
                    (near + margin) * step,
                    (far - margin) * step,
                )
            else:
                chosen[np.uint64(unclear)] = row
                unclear += 1
    return unclear, moved
