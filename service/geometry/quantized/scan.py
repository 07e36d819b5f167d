"""Each query's nearest quantised rows, from every pair of leaves whose balls are near enough.

When rows are their own queries, a distance goes into the lists of both its rows. Blocks of rows
are then paired in rounds, each block at most once in a round, so that no two threads write to one
list.
"""

from typing import NamedTuple

import numpy as np

from service.core import strategy
from service.core.arrays import Floats, Ints, Words
from service.core.context import Context
from service.geometry.blocks import blocks
from service.geometry.quantized.keys import ALWAYS, NEVER, NO_ROW, ROW_BITS, offer
from service.geometry.quantized.leaves import Leaves
from service.geometry.quantized.tiles import TILE_LANES, TILE_ROWS, half_squares, within
from service.simd.jit import compiled, inlined
from service.simd.lanes import WIDTH, lowest_bit

_FIRST_LANES = sum(1 << row * TILE_LANES for row in range(TILE_ROWS))
_QUADS = WIDTH // TILE_ROWS
# The leaves whose centres share a panel are a *group*.
_GROUP_ROWS = TILE_LANES * WIDTH
_BLOCKS_WANTED, _LONGEST_SECONDS = 16, 0.002

Span = tuple[int, int]
Rounds = list[list[tuple[Span, Span]]]


class _Job(NamedTuple):
    queries: Leaves
    rows: Leaves
    k: int
    empty: int
    """The key of an empty place, just above all that are within the radius."""


class _Lists(NamedTuple):
    keys: Ints
    ceilings: Words
    own: bool
    """The rows are the queries: each pair of leaves is measured once, for the lists of both."""


def scan(queries: Leaves, rows: Leaves, k: int, radius: float, context: Context) -> Ints:
    """The sorted keys for each place of `queries`, up to `radius` steps away.

    When `queries` is `rows`, none is its own neighbour.
    """
    ceiling, count = int(min(min(radius, ALWAYS) ** 2 / 2, ALWAYS)), len(rows.ids)
    job = _Job(queries, rows, k, ceiling << ROW_BITS | NO_ROW)
    pair_seconds = 1e-10 + 1e-11 * rows.rows.shape[1]
    if queries is not rows:
        spans = blocks(len(queries.ids), count * pair_seconds)
        return _run(job, [[(span, (0, count)) for span in spans]], context)
    rounds = _rounds(count, pair_seconds)
    if not strategy.spreads(count**2 * pair_seconds, context.workers):
        return _run(job, rounds, context)
    # Every worker runs the first round, which gives it tight ceilings, so some keys come twice.
    shares = min(context.workers, len(rounds))
    parts = [[rounds[0], *rounds[1 + share :: shares]] for share in range(shares)]
    keys = np.sort(np.hstack(context.spread(_run, job, parts)))
    keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = job.empty
    return np.sort(keys)[:, :k].copy()


def _run(job: _Job, rounds: Rounds, context: Context) -> Ints:
    queries, rows = job.queries, job.rows
    ceilings = np.where(queries.ids < 0, NEVER, job.empty >> ROW_BITS).astype(np.int32)
    lists = _Lists(np.full((len(ceilings), job.k), job.empty), ceilings, queries is rows)

    def scan_pair(pair: tuple[Span, Span]) -> None:
        _scan_pair(queries, rows, lists, *pair[0], *pair[1])

    for done, pairs in enumerate(rounds):
        context.stage(done / len(rounds), (done + 1) / len(rounds)).each(scan_pair, pairs)
    lists.keys.sort()
    return lists.keys


def _rounds(count: int, pair_seconds: float) -> Rounds:
    """Block i is paired with i xor the round's number, which in k-d order takes near ones first."""
    size = min(count / _BLOCKS_WANTED, (_LONGEST_SECONDS / pair_seconds) ** 0.5)
    size = _GROUP_ROWS * int(np.ceil(size / _GROUP_ROWS))
    spans = [(start, min(start + size, count)) for start in range(0, count, size)]
    return [
        [(spans[i ^ turn], span) for i, span in enumerate(spans) if i <= i ^ turn < len(spans)]
        for turn in range(_power_of_two(len(spans)))
    ]


@compiled
def _power_of_two(least: int) -> int:
    power = 1
    while power < least:
        power *= 2
    return power


class _Scratch(NamedTuple):
    """One thread's working space."""

    tile: Words
    limits: Words
    never: Words
    wanted: Ints
    """Per four queries, the bits of the group's leaves that they may need."""
    gaps: Words
    """d²/2 from the centre of the queries' leaf to that of each leaf of rows."""
    reaches: Floats
    """How far the lists of each leaf of rows look, when those are being filled too."""


@compiled
def _scan_pair(
    queries: Leaves, rows: Leaves, lists: _Lists, start: int, stop: int, first: int, last: int
) -> None:
    """Offer the places from `first` to `last` to the queries from `start` to `stop`."""
    base, groups, words = first // _GROUP_ROWS, -((first - last) // _GROUP_ROWS), rows.rows.shape[1]
    scratch = _Scratch(
        np.empty((TILE_ROWS, TILE_LANES), np.int32),
        np.empty(TILE_LANES, np.int32),
        np.full(TILE_LANES, NEVER, np.int32),
        np.empty(_QUADS, np.int64),
        np.empty((groups, TILE_LANES), np.int32),
        np.zeros((groups, TILE_LANES)),
    )
    for leaf in range(first // WIDTH, last // WIDTH if lists.own else 0):
        scratch.reaches[leaf // TILE_LANES - base, leaf % TILE_LANES] = _reach(lists, leaf)
    for query_leaf in range(start // WIDTH, stop // WIDTH):
        for group in range(groups):
            half_squares(
                queries.centers[query_leaf], rows.center_panels[base + group], words, scratch[0]
            )
            for lane in range(TILE_LANES):
                scratch.gaps[group, lane] = scratch.tile[0, lane]
        # Starting from the nearest leaf lowers the ceilings soonest.
        nearest = int(scratch.gaps.ravel()[: (last - first) // WIDTH].argmin())
        for turn in range(_power_of_two(groups)):
            group = nearest // TILE_LANES ^ turn
            if group < groups and not (lists.own and base + group > query_leaf // TILE_LANES):
                _visit(queries, rows, lists, scratch, query_leaf, base, group, nearest % TILE_LANES)
        if lists.own and start == first:
            scratch.reaches[query_leaf // TILE_LANES - base, query_leaf % TILE_LANES] = _reach(
                lists, query_leaf
            )


@inlined
def _reach(lists: _Lists, leaf: int) -> float:
    ceiling = np.int32(0)
    for place in range(leaf * WIDTH, (leaf + 1) * WIDTH):
        ceiling = max(ceiling, lists.ceilings[np.uint64(place)])
    return float(np.sqrt(2.0 * ceiling + 2))


@inlined
def _visit(
    queries: Leaves,
    rows: Leaves,
    lists: _Lists,
    scratch: _Scratch,
    query_leaf: int,
    base: int,
    group: int,
    first_lane: int,
) -> None:
    """Measure a leaf of queries against those leaves of a group whose balls are near enough."""
    tile, limits, never, wanted, gaps, reaches = scratch
    words, reach, near = rows.rows.shape[1], _reach(lists, query_leaf), False
    first_leaf = (base + group) * TILE_LANES
    for lane in range(TILE_LANES):
        far = rows.radii[np.uint64(first_leaf + lane)] + max(reach, reaches[group, lane])
        limits[lane] = min(far * far / 2 + 1, ALWAYS)
        near |= gaps[group, lane] <= (far + queries.radii[query_leaf]) ** 2 / 2 + 1
    if not near:
        return
    needed, last_leaf = 0, query_leaf if lists.own else len(rows.ids) // WIDTH - 1
    for quad in range(_QUADS):
        place = np.uint64(query_leaf * WIDTH + quad * TILE_ROWS)
        half_squares(queries.rows[place], rows.center_panels[base + group], words, tile)
        wanted[quad] = within(tile, never, limits)
        needed |= wanted[quad]
    for turn in range(TILE_LANES):
        lane = first_lane ^ turn
        leaf = first_leaf + lane
        if not needed >> lane & _FIRST_LANES or leaf > last_leaf:
            continue
        both = lists.own and leaf != query_leaf
        for left in range(leaf * WIDTH, (leaf + 1) * WIDTH, TILE_LANES):
            panel = rows.panels[np.uint64(left // TILE_LANES)]
            theirs = lists.ceilings[left:] if both else never
            for quad in range(_QUADS):
                if wanted[quad] >> lane & _FIRST_LANES:
                    top = query_leaf * WIDTH + quad * TILE_ROWS
                    half_squares(queries.rows[np.uint64(top)], panel, words, tile)
                    pairs = within(tile, lists.ceilings[top:], theirs)
                    if pairs:
                        _keep(queries.ids, rows.ids, lists, tile, pairs, top, left, both)


@inlined
def _keep(
    query_ids: Ints,
    row_ids: Ints,
    lists: _Lists,
    tile: Words,
    pairs: int,
    top: int,
    left: int,
    both: bool,
) -> None:
    while pairs:
        pair = lowest_bit(pairs)
        pairs &= pairs - 1
        down, across = np.uint64(pair // TILE_LANES), np.uint64(pair % TILE_LANES)
        one, other = np.uint64(top) + down, np.uint64(left) + across
        query, row, half = query_ids[one], row_ids[other], np.int64(tile[down, across]) << ROW_BITS
        if min(query, row) >= 0 and not (lists.own and query == row):
            lists.ceilings[one] = offer(lists.keys[one], half | row)
            if both:
                lists.ceilings[other] = offer(lists.keys[other], half | query)
