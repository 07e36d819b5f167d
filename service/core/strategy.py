"""Every threshold that picks between two ways of computing the same answer."""

LONGEST_KEPT_LIST = 64
"""Core distances that need more neighbours than this search a block of rows at a time."""

_THREADED_ROWS = 20_000


def keeps_neighbor_lists(k: int) -> bool:
    """Whether every row's k neighbours are held at once, for the spanning tree to reuse."""
    return k <= LONGEST_KEPT_LIST


def threads_columns(rows: int) -> bool:
    """Whether work on each column of a table repays handing the columns to other threads."""
    return rows >= _THREADED_ROWS
