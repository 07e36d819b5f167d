"""Quantised rows in leaves of 32, with a bounding ball around each leaf."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints, Shorts, Words, aligned_zeros
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.quantized.quantizer import (
    Quantizer,
    half_squared_length,
    quantize_row,
)
from service.geometry.quantized.tiles import TILE_LANES, TILE_ROWS, half_squares
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH


class Leaves(NamedTuple):
    """In the forms of `tiles`, padded to whole leaves and panels."""

    ids: Ints
    """The row at each place, or -1."""
    rows: Words
    panels: Words
    centers: Words
    center_panels: Words
    radii: Floats


def quantize_leaves(rows: Floats, order: Ints, quantizer: Quantizer, context: Context) -> Leaves:
    leaves, words = -(-len(order) // WIDTH), 1 + (rows.shape[1] + 1) // 2
    groups = -(-leaves // TILE_LANES)
    out = Leaves(
        np.append(order, np.full(leaves * WIDTH - len(order), -1)),
        np.zeros((leaves * WIDTH, words), np.int32),
        aligned_zeros((leaves * WIDTH // TILE_LANES, words, TILE_LANES), np.int32),
        np.zeros((leaves + TILE_ROWS, words), np.int32),
        aligned_zeros((groups, words, TILE_LANES), np.int32),
        np.zeros(groups * TILE_LANES),
    )
    context.each(
        lambda block: _quantize(rows, order, quantizer, out, *block),
        blocks(len(order), 1e-9 * rows.shape[1]),
    )
    return out


@compiled
def _quantize(
    rows: Floats, order: Ints, quantizer: Quantizer, out: Leaves, start: int, stop: int
) -> None:
    m, words = rows.shape[1], out.rows.shape[1]
    shorts, center_shorts = out.rows.view(np.int16), out.centers.view(np.int16)
    sums, tile = np.empty(m, np.int32), np.empty((TILE_ROWS, TILE_LANES), np.int32)
    for leaf in range(start // WIDTH, -(-stop // WIDTH)):
        sums[:] = 0
        for place in range(leaf * WIDTH, (leaf + 1) * WIDTH):
            row, whole = rows[order[min(place, len(order) - 1)]], shorts[place, 2:]
            # A query out of range is moved nearer to every row, so its bounds stay lower bounds.
            quantize_row(row, quantizer, whole)
            for column in range(m):
                sums[column] += whole[column]
            _enter(out.rows[place], whole, out.panels, place)
        middle = center_shorts[leaf, 2:]
        for column in range(m):
            middle[column] = sums[column] // WIDTH
        _enter(out.centers[leaf], middle, out.center_panels, leaf)
        farthest = 0
        for panel in range(leaf * WIDTH // TILE_LANES, (leaf + 1) * WIDTH // TILE_LANES):
            half_squares(out.centers[leaf], out.panels[panel], words, tile)
            farthest = max(farthest, tile[0].max())
        out.radii[leaf] = np.sqrt(2.0 * farthest + 2)


@inlined
def _enter(row: Words, coordinates: Shorts, panels: Words, place: int) -> None:
    """Give a row its first word, and copy it into its panel."""
    row[0] = half_squared_length(coordinates)
    panel, lane = panels[place // TILE_LANES], np.uint64(place % TILE_LANES)
    for word in range(len(row)):
        panel[word, lane] = row[word]
