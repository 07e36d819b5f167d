"""The contents of datasets and models, which only compute processes read and write."""

import io
from collections import OrderedDict
from copy import copy
from datetime import UTC, datetime
from typing import Self

import numpy as np

from schemas.limits import Limits
from schemas.resources import DatasetInfo, ModelInfo
from service.storage.resources import Resources
from service.tables.raw_table import RawTable
from service.tasks.model import Model, ModelSpec

_CACHED_MODELS = 64
_CACHED_BYTES = 2**29


class LargeDatasetError(Exception):
    """The dataset has more cells than this request was allowed to load."""


class Library(Resources):
    _new_id: str
    _limits: Limits
    _max_cells: int | None

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._models: OrderedDict[str, tuple[Model, int]] = OrderedDict()

    def for_request(self, new_id: str, limits: Limits, max_cells: int | None = None) -> Self:
        """This library as one request sees it.

        What it saves gets `new_id`, so that a rerun after a crash replaces it rather than adding a
        second. A dataset of more than `max_cells` is refused unread.
        """
        view = copy(self)
        view._new_id, view._limits, view._max_cells = new_id, limits, max_cells
        return view

    def save_dataset(self, owner: str, raw: RawTable) -> DatasetInfo:
        parquet = raw.to_parquet()
        info = DatasetInfo(
            id=self._new_id,
            created=datetime.now(UTC),
            rows=len(raw),
            columns=list(raw.names),
            size=len(parquet),
        )
        self._save(owner, info, [parquet], self._limits)
        return info

    def load_dataset(self, owner: str, id: str) -> RawTable:
        with self._located(DatasetInfo, owner, id) as key:
            info = DatasetInfo.model_validate(self.store.info(key))
            # A vector column has many numbers in a cell, which only the size shows.
            cells = max(info.rows * len(info.columns), (info.size or 0) // 8)
            if self._max_cells and cells > self._max_cells:
                raise LargeDatasetError
            _, (parquet,) = self.store.read(key)
        return RawTable.from_parquet(parquet)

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
        self._save(owner, info, [spec.model_dump_json().encode(), arrays.getvalue()], self._limits)
        return info

    def load_model(self, owner: str, id: str) -> Model:
        # Models never change, so the cache needs only to know that this one still exists.
        with self._located(ModelInfo, owner, id) as key:
            if key in self._models:
                self._models.move_to_end(key)
                return self._models[key][0]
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
