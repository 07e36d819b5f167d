"""How much a request may take."""

from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt

GIB = 2**30

Seconds = Annotated[float, Field(gt=0, le=10**9)]
"""Bounded, so that now plus so many seconds is still a date."""


class Limits(BaseModel, use_attribute_docstrings=True):
    max_body_bytes: PositiveInt = 2 * GIB
    """The largest request body, before and after decompression."""
    max_cells: PositiveInt = 400_000_000
    """The most cells in a table, before and after one-hot encoding. Each stored number of a
    vector is a cell."""
    max_columns: PositiveInt = 25_000
    """The most columns in a table, or components in a dense vector."""
    max_sparse_columns: PositiveInt = 2**22
    """The most columns in a sparse matrix."""
    max_partition_cells: PositiveInt = 2**22
    """About the most cells in one partition of a stored dataset."""
    max_partitions: PositiveInt = 20_000
    """The most partitions in a dataset. Each part takes at least one."""
    max_json_depth: PositiveInt = 16
    """The deepest nesting in a JSON body."""
    max_result_cells: PositiveInt = 50_000_000
    """The most numbers in a result."""
    max_memory_bytes: PositiveInt = 4 * GIB
    """The most working memory that one request may use, reading included."""
    max_storage_bytes: PositiveInt | None = None
    """The most that one key or account may store; by default there is no quota."""
    time_limit_seconds: Seconds = 3600
    """How long one request or job may read and compute."""
