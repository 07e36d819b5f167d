"""The limits on a table's size. Readers check them from headers, before they allocate."""

from schemas.limits import Limits
from service.core.cost import Cost
from service.core.errors import TooLargeError


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        raise TooLargeError(
            f"The table has {columns:,} columns, and the limit is {limits.max_columns:,} "
            "(NEARKIN_MAX_COLUMNS). Send fewer columns."
        )
    check_cells(rows * max(columns, 1), limits)


def check_vectors(rows: int, length: int, stored: int | None, limits: Limits) -> None:
    """`stored` is the number of values in a sparse matrix, and None for a dense one."""
    setting = "max_columns" if stored is None else "max_sparse_columns"
    if length > (most := getattr(limits, setting)):
        raise TooLargeError(
            f"The vectors have {length:,} components, and the limit is {most:,} "
            f"(NEARKIN_{setting.upper()}). Send shorter ones."
        )
    check_cells(rows * length if stored is None else max(rows, stored), limits)


def check_cells(
    cells: int, limits: Limits, subject: str = "The table", remedy: str = "Send fewer rows"
) -> None:
    if cells > limits.max_cells:
        raise TooLargeError(
            f"{subject} has {cells:,} cells, and the limit is {limits.max_cells:,} "
            f"(NEARKIN_MAX_CELLS). {remedy}."
        )


def check_part(cells: int, limits: Limits) -> None:
    """A small file can stand for any number of cells, and would fill the storage."""
    if cells > limits.max_body_bytes:
        raise TooLargeError(
            f"The upload has over {limits.max_body_bytes:,} cells, one for each byte that a body "
            "may have (NEARKIN_MAX_BODY_BYTES). Send it in several parts."
        )


def check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.max_body_bytes:
        raise TooLargeError(
            f"The file unpacks to {size:,} bytes, and the limit is {limits.max_body_bytes:,} "
            "(NEARKIN_MAX_BODY_BYTES). Send a smaller table."
        )


def check_one_hot(rows: int, columns: int, widest: str, levels: int, limits: Limits) -> None:
    remedy = f"Leave {widest} out with `ignore`, or use metric=gower"
    subject = f"With a column for each of the {levels:,} categories of {widest}, the table"
    check_cells(rows * columns, limits, subject, remedy)
    # The matrix is built while planning, and every operation makes at least one copy of it.
    Cost(memory=2 * 8 * rows * columns, remedy=remedy).check(limits)
