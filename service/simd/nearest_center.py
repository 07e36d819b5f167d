"""Finds rows' nearest centres from rounded rows, wherever rounding can't have decided."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints, Words
from service.simd.jit import compiled
from service.simd.rounding import Grid, first_word, round_row
from service.simd.tiles import TILE_LANES, TILE_ROWS, two_nearest, word_pointer

# As the first word of a row of zeros, this puts it beyond every real centre, and can't overflow.
_FAR = 1_600_000_000
# Covers square roots in single precision, in steps.
_ROOT_ERROR = 0.02


class Coarse(NamedTuple):
    """Rounded rows, or none."""

    grid: Grid
    rows: Words
    panels: Words


@compiled
def round_centers(coarse: Coarse, centers: Floats) -> Words:
    """Padded to whole tiles. Empty without rounded rows, or with a centre outside the grid."""
    count = -(-len(centers) // TILE_ROWS) * TILE_ROWS if len(coarse.rows) else 0
    rounded = np.zeros((count, coarse.rows.shape[1]), np.int32)
    shorts = rounded.view(np.int16)
    for center in range(count):
        if center >= len(centers):
            rounded[center, 0] = _FAR
        elif round_row(centers[center], coarse.grid, shorts[center, 2:]):
            rounded[center, 0] = first_word(shorts[center, 2:])
        else:
            return rounded[:0]
    return rounded


@compiled
def assign_clear(
    coarse: Coarse, centers: Words, chosen: Ints, labels: Ints, upper: Floats, lower: Floats
) -> tuple[int, int]:
    """Label and bound those of the rising `chosen` rows whose nearest centre is clear.

    The others move to the front of `chosen`. Returns their number, and how many labels changed.
    """
    words, step = coarse.rows.shape[1], coarse.grid.step
    margin, unclear, moved = coarse.grid.rounding + _ROOT_ERROR, 0, 0
    gathered, found = np.empty((words, TILE_LANES), np.int32), np.empty((3, TILE_LANES), np.float32)
    for first in range(0, len(chosen), TILE_LANES):
        lanes, lead = min(TILE_LANES, len(chosen) - first), chosen[first]
        if lead % TILE_LANES == 0 and chosen[first + lanes - 1] == lead + lanes - 1:
            panel = word_pointer(coarse.panels, lead * words)
        else:
            panel = word_pointer(gathered, 0)
            for lane in range(lanes):
                source = word_pointer(coarse.rows, chosen[np.uint64(first + lane)] * words)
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
