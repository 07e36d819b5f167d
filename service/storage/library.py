"""The contents of datasets and models, which only compute processes read and write."""

import io
from collections import OrderedDict
from contextlib import AbstractContextManager
from copy import copy
from datetime import UTC, datetime
from typing import Self

import numpy as np

from schemas.limits import Limits
from schemas.resources import DatasetInfo, ModelInfo
from service.storage.datasets import PartWriter, open_partitions
from service.storage.parts import list_parts
from service.storage.resources import Resources, folder_of
from service.storage.spool import Spool
from service.storage.store import Write
from service.tables.partitions import Partitions
from service.tables.raw_table import RawTable
from service.tasks.model import Model, ModelSpec

_CACHED_MODELS = 64
_CACHED_BYTES = 2**29
_QUICK_MODEL_BYTES = 2**27
"""Loading a larger model could pass the quick lane's memory, and so be stopped on every request."""


class LargeDatasetError(Exception):
    """The dataset or model is larger than this request was allowed to load."""


class Library(Resources):
    _new_id: str
    _limits: Limits
    _max_cells: int | None = None
    _pinned: frozenset[str] | None = None

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._models: OrderedDict[str, tuple[Model, int]] = OrderedDict()

    def for_request(self, new_id: str, limits: Limits, max_cells: int | None = None) -> Self:
        """This library as one request sees it.

        What it saves gets `new_id`, so that a rerun after a crash replaces it rather than adding a
        second. A dataset of more than `max_cells` is refused unread, and so is a large model.
        """
        view = copy(self)
        view._new_id, view._limits, view._max_cells = new_id, limits, max_cells
        return view

    def as_of(self, added_parts: tuple[str, ...] | None) -> Self:
        """This library without the parts that came after a job was accepted."""
        view = copy(self)
        view._pinned = None if added_parts is None else frozenset(added_parts)
        return view

    def new_download(self) -> AbstractContextManager[Write]:
        return Spool(self.store).new_download(self._new_id)

    def new_dataset(self, owner: str) -> PartWriter:
        head = f"{folder_of(DatasetInfo, owner)}/{self._new_id}"
        return PartWriter(self.store.url, owner, head, self._new_id, self._limits)

    def add_to_dataset(self, owner: str, id: str) -> PartWriter:
        with self._located(DatasetInfo, owner, id) as head:
            return PartWriter(self.store.url, owner, head, self._new_id, self._limits)

    def open_dataset(self, owner: str, id: str) -> Partitions:
        with self._located(DatasetInfo, owner, id) as head:
            parts = list_parts(self.store, head)
            if self._pinned is not None:
                parts = [part for part in parts if not part.number or part.ticket in self._pinned]
            return open_partitions(self.store, head, parts)

    def load_whole(self, dataset: Partitions) -> RawTable:
        if self._max_cells and dataset.cells > self._max_cells:
            raise LargeDatasetError
        return dataset.whole()

    def save_model(self, owner: str, model: Model) -> ModelInfo:
        spec, arrays = model.spec, io.BytesIO()
        np.savez(arrays, allow_pickle=False, **model.arrays)
        info = ModelInfo(
            id=self._new_id,
            created=datetime.now(UTC),
            kind=spec.kind,
            rows=spec.rows,
            columns=list(dict.fromkeys(spec.encoder.layout.names)),
            used=spec.used,
        )
        parts = [spec.model_dump_json().encode(), arrays.getvalue()]
        self.check_quota(owner, sum(map(len, parts)), self._limits, replacing=info.id)
        key = f"{folder_of(ModelInfo, owner)}/{info.id}"
        self.store.write(key, info.model_dump(mode="json"), parts)
        return info

    def load_model(self, owner: str, id: str) -> Model:
        # Models never change, so the cache needs only to know that this one still exists.
        with self._located(ModelInfo, owner, id) as key:
            if key in self._models:
                self._models.move_to_end(key)
                return self._models[key][0]
            if self._max_cells and self.store.size(key) > _QUICK_MODEL_BYTES:
                raise LargeDatasetError
            _, (spec, packed) = self.store.read(key)
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            model = Model(ModelSpec.model_validate_json(spec), dict(arrays))
        self._models[key] = model, len(spec) + len(packed)
        while len(self._models) > 1 and (
            len(self._models) > _CACHED_MODELS
            or sum(size for _, size in self._models.values()) > _CACHED_BYTES
        ):
            self._models.popitem(last=False)
        return model
