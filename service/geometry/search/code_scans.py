"""Scans of `codes`, which give each query a list of `keys` for its nearest rows."""

from threading import Lock

import numpy as np

from service.core.arrays import Ints, Words
from service.core.context import Context
from service.core.strategy import FEWEST_QUERIES_IN_PANELS
from service.geometry.quantized.keys import ALWAYS, EMPTY, NEVER, NO_ROW, ROW_BITS, offer
from service.geometry.quantized.tiles import (
    TILE_LANES,
    TILE_ROWS,
    half_square,
    half_squares,
    within,
)
from service.geometry.search.codes import Codes
from service.simd.jit import compiled, inlined
from service.simd.lanes import lowest_bit, prefetch

# So many rows stay in the second-level cache while every query passes over them.
_CHUNK_ROWS = 128
_PART_WORDS = 1 << 21


def nearest_keys(
    queries: Codes, asking: Ints, rows: Codes, among: Ints, k: int, context: Context
) -> Ints:
    """Each query's k lowest keys, rising."""

    def scan(part: Ints) -> Ints:
        keys = np.full((len(asking), k), EMPTY)
        _scan(queries.words, asking, rows.words, part, keys)
        return keys

    parts = min(context.threads, 1 + len(among) * rows.words.shape[1] // _PART_WORDS)
    keys = np.hstack(context.each(scan, np.array_split(among, parts))) if parts > 1 else scan(among)
    keys.sort()
    return np.ascontiguousarray(keys[:, :k])


def paired_keys(codes: Codes, cells: list[tuple[Ints, Ints]], k: int, context: Context) -> Ints:
    """Each row's k lowest keys, rising, where a distance goes into the lists of both its rows.

    A cell is a run of rows, and the rising places of its members in that run. Each member is
    measured against the rows after it. No two cells may share such a pair.
    """
    keys, merging = np.full((len(codes.words), k), EMPTY), Lock()

    def scan(cell: tuple[Ints, Ints]) -> None:
        run, members = cell
        owners = np.concatenate([run[members], run])
        # Another thread may be lowering these ceilings. A stale one only admits more keys.
        ceilings = (keys[owners, 0] >> ROW_BITS).astype(np.int32)
        found = _scan_pairs(codes.words, run, members, ceilings, k)
        with merging:
            _merge(found, owners, keys)

    context.each(scan, cells)
    keys.sort()
    return keys


@compiled
def _scan(queries: Words, asking: Ints, rows: Words, among: Ints, keys: Ints) -> None:
    if len(asking) < FEWEST_QUERIES_IN_PANELS:
        for row in among:
            for slot, query in enumerate(asking):
                offer(keys[slot], half_square(queries[query], rows[row]) << ROW_BITS | row)
        return
    panels, ceilings = _panels(queries, asking), _padded(np.full(len(asking), ALWAYS, np.int32))
    never, tile = np.full(TILE_ROWS, NEVER, np.int32), np.empty((TILE_ROWS, TILE_LANES), np.int32)
    gathered = np.zeros((_CHUNK_ROWS, rows.shape[1]), np.int32)
    for first in range(0, len(among), _CHUNK_ROWS):
        ids = among[first : first + _CHUNK_ROWS]
        chunk = rows[ids[0] :] if _gather_unless_in_place(rows, ids, gathered) else gathered
        for group in range(len(panels)):
            lanes = slice(group * TILE_LANES, None)
            _scan_chunk(chunk, ids, panels[group], ceilings[lanes], never, tile, keys[lanes])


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
                key = np.int64(tile[down, lane]) << ROW_BITS | ids[top + down]
                ceilings[lane] = offer(keys[lane], key)


@compiled
def _scan_pairs(words: Words, run: Ints, members: Ints, ceilings: Words, k: int) -> Ints:
    """The keys within the `ceilings`: a list for each member, and then for each row of the run."""
    keys = np.empty((len(ceilings), k), np.int64)
    for line in range(len(keys)):
        keys[line] = np.int64(ceilings[line]) << ROW_BITS | NO_ROW
    count = len(members)
    across = keys[:count], _padded(ceilings[:count])
    down = keys[count:], _padded(ceilings[count:])
    panels, tile = _panels(words, run[members]), np.empty((TILE_ROWS, TILE_LANES), np.int32)
    gathered = np.zeros((_CHUNK_ROWS, words.shape[1]), np.int32)
    for first in range(0, len(run), _CHUNK_ROWS):
        ids = run[first : first + _CHUNK_ROWS]
        chunk = words[ids[0] :] if _gather_unless_in_place(words, ids, gathered) else gathered
        for group in range(len(panels)):
            left = group * TILE_LANES
            start = max(first, members[left] // TILE_ROWS * TILE_ROWS)
            for top in range(start, first + len(ids), TILE_ROWS):
                _pair_tile(chunk, first, panels[group], tile, run, members, across, down, left, top)
    return keys


@inlined
def _pair_tile(
    chunk: Words,
    first: int,
    panel: Words,
    tile: Words,
    run: Ints,
    members: Ints,
    across: tuple[Ints, Words],
    down: tuple[Ints, Words],
    left: int,
    top: int,
) -> None:
    """Members from `left` against the run from `top`. Each side has its keys and ceilings."""
    half_squares(chunk[top - first], panel, len(panel), tile)
    pairs = within(tile, down[1][top:], across[1][left:])
    while pairs:
        line, lane = divmod(np.uint64(lowest_bit(pairs)), np.uint64(TILE_LANES))
        pairs &= pairs - 1
        member, place = np.uint64(left) + lane, np.uint64(top) + line
        if member < len(members) and members[member] < place < len(run):
            half = np.int64(tile[line, lane]) << ROW_BITS
            across[1][member] = offer(across[0][member], half | run[place])
            down[1][place] = offer(down[0][place], half | run[np.uint64(members[member])])


@compiled
def _merge(found: Ints, owners: Ints, keys: Ints) -> None:
    for line, owner in enumerate(owners):
        heap = keys[owner]
        for place in range(found.shape[1] - 1, -1, -1):
            if found[line, place] & NO_ROW != NO_ROW:
                offer(heap, found[line, place])


@compiled
def _padded(ceilings: Words) -> Words:
    """With spare ones that admit nothing, for the last tile."""
    return np.append(ceilings, np.full(TILE_LANES, NEVER, np.int32))


@compiled
def _panels(words: Words, rows: Ints) -> Words:
    panels = np.empty((-(-len(rows) // TILE_LANES), words.shape[1], TILE_LANES), np.int32)
    for place in range(len(panels) * TILE_LANES):
        source, panel = words[rows[min(place, len(rows) - 1)]], panels[place // TILE_LANES]
        lane = np.uint64(place % TILE_LANES)
        for word in range(len(source)):
            panel[word, lane] = source[word]
    return panels


@inlined
def _gather_unless_in_place(rows: Words, ids: Ints, gathered: Words) -> bool:
    """Returns whether the rows already lie one after another, in whole tiles."""
    in_place = len(ids) % TILE_ROWS == 0
    for place in range(len(ids)):
        in_place &= ids[place] == ids[0] + place
    for place in range(0 if in_place else len(ids)):
        prefetch(rows[ids[min(place + 2, len(ids) - 1)]], rows.strides[0])
        source, target = rows[ids[place]], gathered[place]
        for word in range(len(source)):
            target[word] = source[word]
    return in_place
