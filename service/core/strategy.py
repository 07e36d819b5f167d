"""Every threshold that picks between ways of computing the same answer.

    neighbours ── scans_few: the nearest of a few centres, by measuring each; or else
                  scans_in_place: 16-bit codes of float32 rows or of a saved index; or else
                  search ─┬─ quantized  Euclidean space, many columns ─┬─ re-rank exactly; a query
                          ├─ bounds     a tight lower bound (view) ────┘  in doubt goes to `tree`
                          └─ tree       boxes prune, under any metric
    new rows ──── scales_when_read: a block at a time from the table's own columns, or as a copy
    a matrix ──── multiplies_matrix ─┬─ one matrix product
                                     └─ the kernel ── mirrors_matrix: half of the pairs, or all
    k-means ───── assigner ─┬─ elkan      a costly metric: a bound per row and centre
                            ├─ quantized  Euclidean: Hamerly's bounds, then 16-bit distances
                            └─ hamerly    two bounds per row
    k-medoids, linkages ── stores_distances: look them up in a matrix, or measure them again
    eigenvectors ─ eigensolver ─┬─ direct        a small graph
                                ├─ shift_invert  a thin one, as from two columns
                                └─ subspace      any other
    any of these ── spreads: over other workers;  threads_*: over this process's threads

A path earns its place by making some whole request both a third and 20 ms faster. Paths agree to
rounding, or for eigenvectors to the solvers' tolerance. A threshold that changes an answer, such
as the size of a sample, belongs to its algorithm and its page of the manual.

Call these as `strategy.name(...)`, so that a test can force a path by replacing one.
`pair_seconds` is a metric's rough time for one distance.
"""

from collections.abc import Callable
from typing import Literal

from schemas.metrics import Laws

# Compiled code reads these four, so a test reaches both sides of each by its sizes.
SORTED_LIST_UP_TO = 64
"""A longer list of nearest rows is kept as a heap."""
SORTED_KEYS_UP_TO = 48
"""The same for the quantised search, whose insertion passes over the whole list."""
FEWEST_QUERIES_IN_PANELS = 5
"""Fewer queries would leave most lanes idle, so they are measured one pair at a time."""
GATHERING_IN_CENTERS = 16
"""Gathering a quantised row takes as long as measuring it against this many centres."""

LONGEST_KEPT_LIST = 64
"""Core distances that need more neighbours than this search a block of rows at a time."""
VIEW_LINEAR_FROM = 22
"""The number of columns from which view-distance's integral is faster than its sum."""


# Kernels


def view_is_linear(columns: int) -> bool:
    return columns >= VIEW_LINEAR_FROM


def view_bounds_boxes(columns: int) -> bool:
    """Whether view-distance's lower bound is enough cheaper than the distance to use on boxes."""
    return columns > 3


def view_shortlists(columns: int) -> bool:
    """Whether that bound is enough cheaper to shortlist rows with, too."""
    return columns >= 8


def cubes_bound_balls(columns: int) -> bool:
    """In few columns the square root is most of a Euclidean distance, and Chebyshev's is close."""
    return columns <= 3


def is_costly(pair_seconds: float) -> bool:
    """Whether a distance takes much longer than the bookkeeping that could spare it."""
    return pair_seconds > 1e-7


# Neighbours


def search(
    laws: Laws, tightly_bounded: bool, rows: int, columns: int, queries: int, k: int
) -> Literal["quantized", "bounds", "tree"]:
    # The tree prunes better, and copes with one more column for each doubling of the rows.
    wide = columns >= max(9, rows.bit_length() - 6)
    # With less work than this, quantising and re-ranking take longer than they save.
    many_queries = queries >= max(32, 4000 / columns)
    many_rows = rows >= 4 * (k + 4) and rows * columns >= 20_000 + 250 * k
    if laws.euclidean_space and wide and many_queries and many_rows:
        return "quantized"
    return "bounds" if tightly_bounded and rows >= 6 * shortlist_length(k, columns) else "tree"


def scans_few(laws: Laws, rows: int, columns: int, queries: int) -> bool:
    """Whether measuring every row for the one nearest beats ordering the queries for a search."""
    return laws.coordinates and rows <= 64 and rows * columns <= 4096 and queries >= 4096


def scales_when_read(rows: int) -> bool:
    """Whether new rows outgrow the cache, so that a scaled copy of them is worth sparing."""
    return rows >= 50_000


def scans_in_place(
    laws: Laws, singles: bool, rows: int, columns: int, queries: int, own: bool, reused: bool
) -> bool:
    """Whether to scan the rows' codes, which needs no float64 copy and little preparing.

    Among themselves, rows are searched in half the time by `search`, while that copy is small.
    """
    if not laws.euclidean_space or columns < 32:
        return False
    if singles and max(rows, queries) * columns > 40_000_000:
        return True
    return not own and rows * columns >= 1_000_000 and (singles or (reused and queries < 32))


def shortlist_length(k: int, columns: int) -> int:
    """For the `bounds` search: longer in many columns, where distances crowd together.

    It is rounded up to whole panels of 32, which cost the same to measure as one row.
    """
    return 32 * -(-(k + 8 + k // 2) * (1 + columns // 100) // 32)


def spanning_tree_neighbors(columns: int) -> int:
    """Lists this long hold nearly all of the tree's edges. In few columns the rest are cheap."""
    return 6 if columns <= 3 else 10


def keeps_neighbor_lists(k: int) -> bool:
    """Whether every row's k neighbours are held at once, for the spanning tree to reuse."""
    return k <= LONGEST_KEPT_LIST


# Matrices


def multiplies_matrix(laws: Laws, queries: int, rows: int, columns: int) -> bool:
    return laws.euclidean_space and columns >= 200 and min(queries, rows) >= 200


def mirrors_matrix(pair_seconds: float) -> bool:
    """Copying a distance across the diagonal costs about as much as computing the cheapest."""
    return pair_seconds >= 2e-9


def stores_distances(pair_seconds: float, rows: int, passes: float = 1) -> bool:
    """Measuring a cheap distance again beats fetching it from a matrix that outgrows the cache."""
    if pair_seconds > 5e-9:
        return rows <= 10_000
    read_often = passes >= 4 and pair_seconds > 1.7e-9
    return rows <= (1500 if read_often else 64)


# Clustering


def assigner(
    laws: Laws, pair_seconds: float, rows: int, k: int
) -> Literal["elkan", "quantized", "hamerly"]:
    if laws.triangle and is_costly(pair_seconds) and rows >= 256 and rows * k <= 4_000_000:
        return "elkan"
    euclidean = laws.euclidean_space and laws.center == "mean"
    return "quantized" if euclidean and rows * k >= 2000 else "hamerly"


def eigensolver(
    rows: int, count: int, dense: bool, is_thin: Callable[[], bool]
) -> Literal["direct", "shift_invert", "subspace"]:
    if rows <= max(600 if dense else 200, 6 * count):
        return "direct"
    return "shift_invert" if not dense and is_thin() else "subspace"


def is_thin(rows: int, three_hops: float, widest_front: Callable[[], int]) -> bool:
    """Whether a sparse graph factorises with little fill-in.

    In `three_hops` a row reaches about 75 others on a surface, 160 in a solid and 1,000 in ten
    columns. `widest_front` is the largest level of a breadth-first search.
    """
    return three_hops <= 100 and widest_front() <= 12 * rows**0.5


def reorders_graph(rows: int) -> bool:
    """Whether the graph outgrows the cache, so that neighbours should be close in memory."""
    return rows >= 10_000


# Threads and workers


def spreads(seconds: float, workers: int) -> bool:
    """Whether work of this many seconds on one core repays sending it to other workers."""
    return seconds > 1 and workers > 1


def threads_restarts(restart_seconds: float, restarts: int, threads: int) -> bool:
    """Whether threads take a k-means start each. If not, they share the rows of each in turn.

    A very short start spends its time in Python, where threads only get in each other's way.
    """
    return restart_seconds > 1e-3 and restarts >= threads


def threads_columns(rows: int) -> bool:
    """Whether work on each column of a table repays handing the columns to other threads."""
    return rows >= 20_000
