"""Encoding vector columns, each as a whole. A vector has no gaps, categories or transforms."""

import numpy as np
from scipy.sparse import csr_array

from schemas.base import Schema
from schemas.limits import Limits
from schemas.metrics import Encoding
from schemas.tables import Scale
from service.core.arrays import Floats
from service.core.errors import UnusableError
from service.core.phrases import quoted
from service.numerics.scaling import fit_columns, to_unit_length
from service.tables.cells.vectors import Dense, Vectors
from service.tables.size_limits import check_vectors
from service.tables.table import Column

_BLOCK_CELLS = 1 << 17


class VectorScaling(Schema):
    offsets: list[float]
    divisors: list[float]
    """0 for a constant component, which is mapped to 0."""


def fit_vectors(features: list[Column], scale: Scale, limits: Limits) -> dict[str, VectorScaling]:
    """For the vector columns whose components are scaled. Refuses those that can't be measured."""
    scalings = {}
    for column in features:
        if (vectors := column.vectors) is None:
            continue
        stored = vectors.nnz if isinstance(vectors, csr_array) else None
        check_vectors(vectors.shape[0], column.width, stored, limits)
        alone = len(features) == 1
        keeps_components = scale in ("none", "l2") or (scale == "auto" and alone)
        if keeps_components and (alone or stored is None):
            continue
        if isinstance(vectors, csr_array):
            raise UnusableError(
                f"Column {quoted(column.name)} is sparse, so it can only be measured alone, with "
                "scale=none or scale=l2. Anything else would make it dense."
            )
        _, offsets, divisors = fit_columns(vectors, "standard" if scale == "auto" else scale)
        if scale == "auto":
            # The components share a unit, and together weigh as much as one other column.
            divisors[:] = np.hypot.reduce(divisors)
        scalings[column.name] = VectorScaling(offsets=offsets.tolist(), divisors=divisors.tolist())
    return scalings


def encode_vectors(
    column: Column, encoding: Encoding, scale: Scale, scaling: VectorScaling | None, weight: float
) -> Vectors:
    vectors = column.vectors
    assert vectors is not None, "the column is a feature"
    if encoding == "flags" and isinstance(vectors, np.ndarray):
        _refuse_other_than_flags(vectors, column.name)
    if scaling is None and scale != "l2" and weight == 1:
        return vectors
    # An overflow gives infinity, which the metric refuses with the row.
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(vectors, csr_array):
            return _scaled_sparse(vectors, scale, weight)
        return _scaled(vectors, scale, scaling, weight)


def _scaled(vectors: Dense, scale: Scale, scaling: VectorScaling | None, weight: float) -> Dense:
    offsets = np.array(scaling.offsets if scaling else 0.0)
    divisors = np.array(scaling.divisors if scaling else 1.0)
    divisors[divisors == 0] = np.inf
    scaled, step = np.empty(vectors.shape, vectors.dtype), 1 + _BLOCK_CELLS // vectors.shape[1]
    for start in range(0, len(vectors), step):
        block = (vectors[start : start + step].astype(np.float64) - offsets) / divisors
        if scale == "l2":
            to_unit_length(block)
        scaled[start : start + step] = block * weight
    return scaled


def _scaled_sparse(vectors: csr_array, scale: Scale, weight: float) -> csr_array:
    scaled: csr_array = vectors.astype(np.float64)
    if scale == "l2":
        counts = np.diff(scaled.indptr)
        lengths = np.hypot.reduceat(np.abs(scaled.data), scaled.indptr[:-1][counts > 0])
        scaled.data /= np.repeat(np.where(lengths > 0, lengths, 1), counts[counts > 0])
    scaled.data *= weight
    return scaled


def _refuse_other_than_flags(vectors: Dense, name: str) -> None:
    if (odd := ((vectors != 0) & (vectors != 1)).any(axis=1)).any():
        raise UnusableError(
            f"metric=jaccard needs vectors of 0 and 1, but row {odd.argmax() + 1:,}, column "
            f"{quoted(name)} holds other numbers. Use metric=cosine."
        )


def spliced(values: Floats, widths: list[int], vectors: dict[int, Vectors]) -> Floats:
    """The encoded features, of these widths, with the vectors in the place of their stand-ins."""
    parts = np.split(values, np.cumsum(widths)[:-1], axis=1)
    return np.hstack([np.asarray(vectors.get(at, part)) for at, part in enumerate(parts)])
