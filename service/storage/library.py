"""Callers' datasets and models. Each owner has folders of its own, and sees no other."""

import io
import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from datetime import UTC, datetime
from hashlib import sha256
from threading import Lock
from typing import Any, Self, TypeVar
from uuid import uuid4

import numpy as np

from schemas.resources import DatasetInfo, ModelInfo, Page, Paging
from service.core.errors import ConflictError, NotFoundError, TooLargeError
from service.storage.store import Store
from service.tables.raw_table import RawTable
from service.tasks.model import Model, ModelSpec

Info = TypeVar("Info", DatasetInfo, ModelInfo)

_KINDS: dict[type, str] = {DatasetInfo: "dataset", ModelInfo: "model"}
_CACHED_MODELS = 64
_CACHED_BYTES = 2**29


class Library:
    def __init__(self, url: str) -> None:
        self.store = Store(url)
        self._models: OrderedDict[str, tuple[Model, int]] = OrderedDict()
        self._lock = Lock()
        self._new_id: str | None = None
        self._max_cells = float("inf")

    def for_request(self, new_id: str, max_cells: float = float("inf")) -> Self:
        """This library as one request sees it.

        What it saves gets `new_id`, so that a rerun after a crash replaces it rather than adding a
        second. A dataset of more than `max_cells` is refused unread.
        """
        view = copy(self)
        view._new_id, view._max_cells = new_id, max_cells
        return view

    def save_dataset(self, owner: str, raw: RawTable) -> DatasetInfo:
        info = DatasetInfo(
            id=self._new_id or uuid4().hex,
            created=datetime.now(UTC),
            rows=len(raw),
            columns=list(raw.names),
        )
        self._save(owner, info, [raw.to_parquet()])
        return info

    def load_dataset(self, owner: str, id: str) -> RawTable:
        info = self.describe(DatasetInfo, owner, id)
        if info.rows * len(info.columns) > self._max_cells:
            raise TooLargeError(f"Dataset {id} has more than {self._max_cells:,} cells.")
        with _located(DatasetInfo, owner, id) as key:
            _, (parquet,) = self.store.read(key)
        return RawTable.from_parquet(parquet)

    def save_model(self, owner: str, model: Model) -> str:
        spec, arrays = model.spec, io.BytesIO()
        np.savez(arrays, allow_pickle=False, **model.arrays)
        info = ModelInfo(
            id=self._new_id or uuid4().hex,
            created=datetime.now(UTC),
            kind=spec.kind,
            rows=spec.rows,
            columns=list(dict.fromkeys(spec.encoder.layout.names)),
            used=spec.used,
        )
        self._save(owner, info, [spec.model_dump_json().encode(), arrays.getvalue()])
        return info.id

    def load_model(self, owner: str, id: str) -> Model:
        with _located(ModelInfo, owner, id) as key:
            # Models never change, but another replica may have deleted this one.
            if not self.store.exists(key):
                raise FileNotFoundError(key)
            with self._lock:
                if key in self._models:
                    self._models.move_to_end(key)
                    return self._models[key][0]
            _, (spec, packed) = self.store.read(key)
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            model = Model(ModelSpec.model_validate_json(spec), dict(arrays))
        with self._lock:
            model, _ = self._models.setdefault(key, (model, len(spec) + len(packed)))
            while len(self._models) > 1 and (
                len(self._models) > _CACHED_MODELS
                or sum(size for _, size in self._models.values()) > _CACHED_BYTES
            ):
                self._models.popitem(last=False)
        return model

    def describe(self, kind: type[Info], owner: str, id: str) -> Info:
        with _located(kind, owner, id) as key:
            return kind.model_validate(self.store.info(key))

    def page(self, kind: type[Info], owner: str, paging: Paging) -> Page[Info]:
        ids, end = self.store.names(_folder(kind, owner)), paging.offset + paging.limit
        items = []
        for id in ids[paging.offset : end]:
            # Deleted since the listing, or unreadable, which must not hide the others.
            with suppress(NotFoundError, ConflictError):
                items.append(self.describe(kind, owner, id))
        return Page(items=items, next_offset=end if end < len(ids) else None)

    def delete(self, kind: type[Info], owner: str, id: str) -> None:
        with _located(kind, owner, id) as key:
            if not self.store.exists(key):
                raise FileNotFoundError(key)
            self.store.delete(key)
        with self._lock:
            self._models.pop(key, None)

    def _save(self, owner: str, info: DatasetInfo | ModelInfo, parts: list[bytes]) -> None:
        fields: dict[str, Any] = info.model_dump(mode="json")
        self.store.write(f"{_folder(type(info), owner)}/{info.id}", fields, parts)


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def not_found(kind: str, id: str) -> NotFoundError:
    return NotFoundError(f"There is no {kind} {id[:64]!r}. GET /v1/{kind}s lists yours.")


def _folder(kind: type, owner: str) -> str:
    return f"{_KINDS[kind]}s/{sha256(owner.encode()).hexdigest()[:32]}"


@contextmanager
def _located(kind: type, owner: str, id: str) -> Iterator[str]:
    """Give an object's key, and turn its absence into a 404."""
    if not is_id(id):
        raise not_found(_KINDS[kind], id)
    try:
        yield f"{_folder(kind, owner)}/{id}"
    except FileNotFoundError:
        raise not_found(_KINDS[kind], id) from None
