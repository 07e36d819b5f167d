"""Rows of a Euclidean space rounded to 16-bit integers, with a ball around each leaf of 32."""

from typing import NamedTuple

import numpy as np

from service.core.arrays import Floats, Ints, Shorts, Words, aligned_zeros
from service.core.context import Context
from service.geometry.blocks import blocks
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH
from service.simd.rounding import LONGEST, Grid, first_word, round_row, squared_distance
from service.simd.tiles import TILE_LANES, TILE_ROWS, half_squares


class Rounded(NamedTuple):
    """In the forms of `service.compiled.tiles`, padded to whole leaves and panels."""

    ids: Ints
    """The row at each place, or -1."""
    rows: Words
    panels: Words
    centers: Words
    center_panels: Words
    radii: Floats


def grid_for(rows: Floats, queries: Floats) -> Grid | None:
    """The finest grid that holds the rows and all but far-off queries; None for extreme sizes."""
    center = rows[:: max(1, len(rows) // 64)].mean(axis=0)
    longest = _longest(rows, center)
    farthest = longest if queries is rows else _longest(queries, center)
    if not (1e-130 < longest < 1e130 and farthest < 1e130):
        return None
    step = min(max(longest, farthest), 2 * longest) / LONGEST
    return Grid(center, step, len(center) ** 0.5 + 1e-6)


def round_rows(rows: Floats, order: Ints, grid: Grid, context: Context) -> Rounded:
    leaves, words = -(-len(order) // WIDTH), 1 + (rows.shape[1] + 1) // 2
    groups = -(-leaves // TILE_LANES)
    rounded = Rounded(
        np.append(order, np.full(leaves * WIDTH - len(order), -1)),
        np.zeros((leaves * WIDTH, words), np.int32),
        aligned_zeros((leaves * WIDTH // TILE_LANES, words, TILE_LANES), np.int32),
        np.zeros((leaves + TILE_ROWS, words), np.int32),
        aligned_zeros((groups, words, TILE_LANES), np.int32),
        np.zeros(groups * TILE_LANES),
    )
    context.each(
        lambda block: _round(rows, order, grid, rounded, *block),
        blocks(len(order), 1e-9 * rows.shape[1]),
    )
    return rounded


@compiled
def _longest(rows: Floats, center: Floats) -> float:
    longest = 0.0
    for row in range(len(rows)):
        longest = max(longest, squared_distance(rows[row], center))
    return float(np.sqrt(longest))


@compiled
def _round(rows: Floats, order: Ints, grid: Grid, out: Rounded, start: int, stop: int) -> None:
    m, words = rows.shape[1], out.rows.shape[1]
    shorts, center_shorts = out.rows.view(np.int16), out.centers.view(np.int16)
    sums, tile = np.empty(m, np.int32), np.empty((TILE_ROWS, TILE_LANES), np.int32)
    for leaf in range(start // WIDTH, -(-stop // WIDTH)):
        sums[:] = 0
        for place in range(leaf * WIDTH, (leaf + 1) * WIDTH):
            row, whole = rows[order[min(place, len(order) - 1)]], shorts[place, 2:]
            # A query that is drawn in comes nearer to every row, which a lower bound allows.
            round_row(row, grid, whole)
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
    row[0] = first_word(coordinates)
    panel, lane = panels[place // TILE_LANES], np.uint64(place % TILE_LANES)
    for word in range(len(row)):
        panel[word, lane] = row[word]
