"""What vector stores export: records in an envelope, with their other fields in nested objects."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from schemas.limits import Limits
from service.core.errors import UnusableError
from service.tables.cells.vectors import LONG_VECTOR, cells_of, read_vectors, vector_length
from service.tables.raw_table import Cells
from service.tables.size_limits import check_shape

_CHROMA_NAMES = {"ids": "id", "embeddings": "embedding", "documents": "document"}
_CHROMA_NAMES |= {"metadatas": "metadata", "uris": "uri"}


def unwrapped(value: Any) -> Any:
    """The table inside a store's answer, or else the value itself."""
    match value:
        case (
            {"object": "list", "data": [dict(), *_] as records}  # OpenAI
            | {"result": {"points": [dict(), *_] as records}}  # Qdrant
            | {"points": [{"vector": _}, *_] as records}
            | {"vectors": [{"id": _}, *_] as records}  # Pinecone
            | {"matches": [{"id": _, "values": _}, *_] as records}
            | {"objects": [{"vector": _} | {"vectors": _}, *_] as records}  # Weaviate
            | {"code": 0, "data": [dict(), *_] as records}  # Milvus
            | {"hits": {"hits": [{"_source": _}, *_] as records}}  # Elasticsearch
        ):
            return records
        case {"vectors": dict(by_id), "namespace": _}:
            return list(by_id.values())
        case {"ids": list(), "embeddings": list(), "included": _}:
            return {name: value[key] for key, name in _CHROMA_NAMES.items() if value.get(key)}
        case {"model": str(), "embeddings": [list(), *_] as vectors}:  # Ollama
            return {"embedding": vectors}
    return value


def flattened(
    names: Sequence[str], columns: Sequence[Cells], limits: Limits
) -> tuple[Sequence[str], Sequence[Cells]]:
    """In a table with vectors, each field of an object becomes a column, such as `metadata.title`.

    Other tables stay as they are, since there the new columns would become features.
    """
    if not any(map(_holds_vectors, columns)):
        return names, columns
    flat: list[tuple[str, Cells]] = []
    waiting = list(zip(names, columns, strict=True))[::-1]
    while waiting:
        name, cells = waiting.pop()
        length = vector_length(cells) if _is_nested(cells) else 0
        if not length and (keys := _keys(cells)):
            check_shape(len(cells), len(flat) + len(waiting) + len(keys), limits)
            waiting += [(f"{name}.{key}", _field(cells, key)) for key in reversed(keys)]
            continue
        if isinstance(cells, list) and length >= LONG_VECTOR and not _keys(cells):
            # As Python's floats they take four times the memory, and would be stored as text.
            with suppress(UnusableError):  # If the column is used, typing will name the row.
                cells = cells_of(read_vectors(cells, name))
        flat.append((name, cells))
    return [name for name, _ in flat], [cells for _, cells in flat]


def _is_nested(cells: Cells) -> bool:
    return isinstance(cells, list) or cells.dtype.is_nested()


def _holds_vectors(cells: Cells) -> bool:
    if isinstance(cells, pl.Series) and cells.dtype.is_numeric():
        return False
    first = cells[:1]
    return bool(vector_length(cells)) or any(_holds_vectors(_field(first, k)) for k in _keys(first))


def _keys(cells: Cells) -> list[str]:
    """Of a column that holds nothing but objects and gaps."""
    if isinstance(cells, pl.Series):
        return cells.struct.fields if cells.dtype == pl.Struct else []
    objects: list[Any] = [cell for cell in cells if cell is not None]
    is_objects = set(map(type, objects)) == {dict}
    return list(dict.fromkeys(chain.from_iterable(objects))) if is_objects else []


def _field(cells: Cells, key: str) -> Cells:
    if isinstance(cells, pl.Series):
        return cells.struct.unnest()[key]
    objects: list[Any] = cells
    return [cell.get(key) if cell else None for cell in objects]
