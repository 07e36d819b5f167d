"""Callers' datasets and models as stored files. Each owner has folders of its own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from schemas.limits import Limits
from schemas.resources import DatasetInfo, ModelInfo, Page, Paging
from service.core.errors import ConflictError, NotFoundError, StorageFullError
from service.storage import model_file
from service.storage.accounts import digest, visible_owners
from service.storage.parts import Part, drop_parts, list_parts
from service.storage.store import Entry, Store

Info = TypeVar("Info", DatasetInfo, ModelInfo)

_KINDS: dict[type, str] = {DatasetInfo: "dataset", ModelInfo: "model"}


class Resources:
    """What the API process does with them. `Library` adds reading and writing their contents."""

    def __init__(self, url: str) -> None:
        self.store = Store(url)

    def describe(self, kind: type[Info], owner: str, id: str) -> Info:
        with self._located(kind, owner, id) as key:
            return self._describe(kind, key)

    def page(self, kind: type[Info], owner: str, paging: Paging) -> Page[Info]:
        entries, end = self._entries([kind], owner), paging.offset + paging.limit
        items = []
        for entry in entries[paging.offset : end]:
            # Deleted since the listing, or unreadable, which must not hide the others.
            with suppress(FileNotFoundError, ConflictError):
                items.append(self._describe(kind, entry.key))
        return Page(items=items, next_offset=end if end < len(entries) else None)

    def delete(self, kind: type[Info], owner: str, id: str) -> None:
        with self._located(kind, owner, id) as key:
            self.store.delete(key)
        if kind is DatasetInfo:
            drop_parts(self.store, key)

    def export_model(self, owner: str, id: str) -> bytes:
        with self._located(ModelInfo, owner, id) as key:
            _, (spec, arrays) = self.store.read(key)
        return model_file.pack(spec, arrays)

    def added_parts(self, owner: str) -> tuple[str, ...]:
        """The tickets of all that has been added to the owner's datasets since they were made."""
        return tuple(part.ticket for part in self._parts(owner) if part.number)

    def check_quota(self, owner: str, more: int, limits: Limits, replacing: str = "") -> None:
        """Refuse `more` bytes if the owner's datasets and models leave no room for them."""
        if (quota := limits.max_storage_bytes) is None:
            return
        entries = self._entries(list(_KINDS), owner)
        needed = more + sum(entry.size for entry in entries if entry.name != replacing)
        needed += sum(part.size for part in self._parts(owner) if part.ticket != replacing)
        if needed > quota:
            raise StorageFullError(
                f"This key would hold {needed:,} bytes, and its quota is {quota:,} "
                "(NEARKIN_MAX_STORAGE_BYTES). Delete datasets, models or finished jobs."
            )

    def _describe(self, kind: type[Info], key: str) -> Info:
        info = self.store.info(key)
        if kind is DatasetInfo and (parts := list_parts(self.store, key)):
            info["parts"] = info.get("parts", 1) + len(parts)
            info["rows"] += sum(part.rows for part in parts)
            if info.get("size") is not None:
                info["size"] += sum(part.size for part in parts)
        return kind.model_validate(info)

    def _parts(self, owner: str) -> list[Part]:
        folders = (folder_of(DatasetInfo, each) for each in visible_owners(self.store, owner))
        return [part for folder in folders for part in list_parts(self.store, folder)]

    def _entries(self, kinds: Sequence[type], owner: str) -> list[Entry]:
        owners = visible_owners(self.store, owner)
        return self.store.entries(*(folder_of(kind, each) for kind in kinds for each in owners))

    @contextmanager
    def _located(self, kind: type, owner: str, id: str) -> Iterator[str]:
        """Give an object's key, and turn its absence into a 404."""
        owners = visible_owners(self.store, owner) if is_id(id) else []
        keys = (f"{folder_of(kind, each)}/{id}" for each in owners)
        try:
            if (key := next(filter(self.store.exists, keys), None)) is None:
                raise FileNotFoundError
            yield key
        except FileNotFoundError:
            raise not_found(_KINDS[kind], id) from None


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def not_found(kind: str, id: str) -> NotFoundError:
    return NotFoundError(f"There is no {kind} {id[:64]!r}. GET /v1/{kind}s lists yours.")


def folder_of(kind: type, owner: str) -> str:
    return f"{_KINDS[kind]}s/{digest(owner)}"
