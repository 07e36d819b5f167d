"""A table as 16-bit codes in its own order, and the scan of any of its rows for any queries.

Unlike the leaves of the exact search, codes are made from blocks of rows and are held only once:
they take half the memory of float32 rows.
"""

from dataclasses import dataclass

import numpy as np

from service.core.arrays import Floats, Ints, Words
from service.core.context import Context
from service.geometry.quantized.quantizer import (
    LONGEST,
    Quantizer,
    half_squared_length,
    quantize_row,
)
from service.geometry.quantized.scan import NO_ROW
from service.geometry.quantized.tiles import TILE_LANES, TILE_ROWS, half_squares, within
from service.geometry.rows import Rows
from service.geometry.search.top_k import sift_down
from service.simd.jit import compiled, inlined
from service.simd.lanes import lowest_bit

ROW_BITS = 32

_NEVER, _ALWAYS = -(2**31), 2**31 - 1
_SAMPLE_ROWS = 256
# The range reaches this far past the rows seen, for the other rows and for queries.
_MARGIN = 1.5
# Outliers that stretch the range further than this leave too few digits for typical rows.
_WIDEST_RANGE = 50
# So many rows stay in the second-level cache while every query passes over them.
_CHUNK_ROWS = 128
_PART_WORDS = 1 << 21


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


def nearest_keys(
    queries: Codes, asking: Ints, rows: Codes, among: Ints, k: int, context: Context
) -> Ints:
    """Each query's k lowest keys, rising: d²/2 in steps above `ROW_BITS`, and the row below."""

    def scan(part: Ints) -> Ints:
        keys = np.full((len(asking), k), _ALWAYS << ROW_BITS | NO_ROW)
        _scan(queries.words, asking, rows.words, part, keys)
        return keys

    parts = min(context.threads, 1 + len(among) * rows.words.shape[1] // _PART_WORDS)
    keys = np.hstack(context.each(scan, np.array_split(among, parts))) if parts > 1 else scan(among)
    keys.sort()
    return np.ascontiguousarray(keys[:, :k])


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


@compiled
def _scan(queries: Words, asking: Ints, rows: Words, among: Ints, keys: Ints) -> None:
    """The queries lie in the lanes of panels, and each line of `keys` is a max-heap."""
    words, groups = rows.shape[1], -(-len(asking) // TILE_LANES)
    panels = np.empty((groups, words, TILE_LANES), np.int32)
    for group in range(groups):
        _fill_panel(queries, asking[group * TILE_LANES :], panels[group])
    ceilings = np.full(groups * TILE_LANES, _NEVER, np.int32)
    ceilings[: len(asking)] = _ALWAYS
    never, tile = np.full(TILE_ROWS, _NEVER, np.int32), np.empty((TILE_ROWS, TILE_LANES), np.int32)
    gathered = np.zeros((_CHUNK_ROWS, words), np.int32)
    for first in range(0, len(among), _CHUNK_ROWS):
        ids = among[first : first + _CHUNK_ROWS]
        chunk = rows[ids[0] :] if _gather_unless_in_place(rows, ids, gathered) else gathered
        for group in range(groups):
            lanes = slice(group * TILE_LANES, None)
            _scan_chunk(chunk, ids, panels[group], ceilings[lanes], never, tile, keys[lanes])


@inlined
def _fill_panel(queries: Words, asking: Ints, panel: Words) -> None:
    for lane in range(TILE_LANES):
        source = queries[asking[min(lane, len(asking) - 1)]]
        for word in range(len(source)):
            panel[word, lane] = source[word]


@inlined
def _gather_unless_in_place(rows: Words, ids: Ints, gathered: Words) -> bool:
    """Returns whether the rows already lie one after another, in whole tiles."""
    in_place = len(ids) % TILE_ROWS == 0
    for place in range(len(ids)):
        in_place &= ids[place] == ids[0] + place
    for place in range(0 if in_place else len(ids)):
        source, target = rows[ids[place]], gathered[place]
        for word in range(len(source)):
            target[word] = source[word]
    return in_place


@inlined
def _scan_chunk(
    chunk: Words, ids: Ints, panel: Words, ceilings: Words, never: Words, tile: Words, keys: Ints
) -> None:
    for top in range(0, len(ids), TILE_ROWS):
        half_squares(chunk[top], panel, len(panel), tile)
        pairs = within(tile, never, ceilings)
        while pairs:
            down, lane = divmod(lowest_bit(pairs), TILE_LANES)
            pairs &= pairs - 1
            if top + down < len(ids) and lane < len(keys):
                heap, key = keys[lane], np.int64(tile[down, lane]) << ROW_BITS | ids[top + down]
                if key < heap[0]:
                    sift_down(heap, heap, len(heap), key, key)
                    ceilings[lane] = heap[0] >> ROW_BITS
