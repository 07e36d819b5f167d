"""Giving a query's vectors the length and the storage that those of `data` have."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from schemas.base import Schema
from service.core.context import Context
from service.core.errors import UnusableError
from service.core.phrases import counted, quoted
from service.tables.cells.vectors import Vectors, states_size
from service.tables.raw_table import Cells, RawTable
from service.tables.size_limits import check_vectors
from service.tables.table import Column


class VectorForm(Schema):
    length: int
    sparse: bool
    float32: bool
    """A query is then rounded too, so that a copy of a row in text is at distance 0 from it."""

    @classmethod
    def of(cls, vectors: Vectors) -> Self:
        sparse = isinstance(vectors, csr_array)
        return cls(length=vectors.shape[1], sparse=sparse, float32=vectors.dtype == np.float32)

    def conform(self, column: Column, cells: Cells, context: Context) -> Column:
        vectors = column.vectors
        assert vectors is not None, "the column was typed as a vector"
        if column.width != self.length:
            if isinstance(vectors, np.ndarray) or states_size(cells):
                raise UnusableError(
                    f"The new vectors in {quoted(column.name)} have "
                    f"{counted(column.width, 'component')}, but those of `data` have "
                    f"{self.length:,}. Make both in the same way."
                )
            stored = vectors.nnz
            kept = vectors[:, : self.length]
            vectors = csr_array((kept.data, kept.indices, kept.indptr), (len(cells), self.length))
            if dropped := stored - vectors.nnz:
                context.warn(
                    "unseen_category",
                    f"Left out of {quoted(column.name)}: {counted(dropped, 'value')} beyond the "
                    "last index that `data` has.",
                )
        if self.sparse:
            vectors = csr_array(vectors)
        else:
            check_vectors(vectors.shape[0], self.length, None, context.limits)
            vectors = vectors.toarray() if isinstance(vectors, csr_array) else vectors
        with np.errstate(over="ignore"):
            vectors = vectors.astype(np.float32 if self.float32 else np.float64, copy=False)
        return replace(column, vectors=vectors)


def as_one_vector_column(raw: RawTable) -> RawTable:
    """Bare numbers sent for a vector: a vector in each row, or a flat list that is a single one."""
    if len(raw.plain) == 1:
        raw = replace(raw, numbers=raw.numbers.T)
    return replace(raw.as_vector(), headers=None)
