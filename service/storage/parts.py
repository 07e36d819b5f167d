"""Where a dataset's objects are kept. The API process may use this.

    datasets/OWNER/ID         The head. The dataset exists as long as this does.
    manifests/OWNER/ID/NAME   One for each upload or part: the list of its partitions.
    partitions/TICKET/FILE    The Parquet files that one request wrote.

Nothing is ever changed, and each writer has names of its own, so replicas need no lock. Files
count only once a part lists them. The folders are written from the last to the first, so a backup
that copies them by name is whole. In formats 1 and 2 the head holds the first rows itself.
"""

from collections.abc import Container, Iterable
from time import time
from typing import NamedTuple

from service.storage.store import Store


class Part(NamedTuple):
    """All this is in the part's key, so that one listing describes a dataset."""

    head: str
    number: int
    """0 for the one that made the dataset, and then rising. Parts sent together may share one."""
    ticket: str
    rows: int
    size: int

    @property
    def key(self) -> str:
        return f"{_below(self.head)}/{self.number:06}-{self.ticket}-{self.rows}-{self.size}"


def list_parts(store: Store, below: str = "datasets") -> list[Part]:
    """In order, the parts of a dataset (by its head's key) or of a folder of datasets."""
    parts = []
    for entry in store.find(_below(below)):
        head = "datasets" + entry.key.removeprefix("manifests").rpartition("/")[0]
        number, ticket, rows, size = entry.name.split("-")
        parts.append(Part(head, int(number), ticket, int(rows), int(size)))
    return sorted(parts)


def files_of(ticket: str) -> str:
    return f"partitions/{ticket}"


def drop_parts(store: Store, head: str) -> None:
    """Remove what a deleted dataset leaves."""
    parts = list_parts(store, head)
    # These first, since the quota counts them, and the sweep finds any files that a crash leaves.
    store.delete_folder(_below(head))
    for part in parts:
        store.delete_folder(files_of(part.ticket))


def drop_unfinished(store: Store, tickets: Iterable[str]) -> None:
    """Remove the files that these requests wrote, unless they are in a dataset."""
    if not (tickets := {ticket for ticket in tickets if store.find(files_of(ticket))}):
        return
    heads = {part.ticket: part.head for part in list_parts(store) if part.ticket in tickets}
    tickets -= {ticket for ticket, head in heads.items() if store.exists(head)}
    for ticket in tickets:
        store.delete_folder(files_of(ticket))
    # Listed again, as a writer that has not stopped yet may have added its part meanwhile.
    for part in list_parts(store) if tickets else ():
        if part.ticket in tickets:
            withdraw(store, part)


def withdraw(store: Store, part: Part) -> None:
    if part.head.endswith(part.ticket):
        store.delete(part.head)
    store.delete(part.key)
    store.delete_folder(files_of(part.ticket))


def sweep_unfinished(store: Store, min_age: float, keep: Container[str]) -> None:
    """Remove the files that a crash left behind, bar those of the tickets to `keep`."""
    # Oldest first, so that each ticket ends up with the time of its latest file.
    latest = {entry.key.split("/")[1]: entry.modified for entry in sorted(store.find("partitions"))}
    heads = {entry.key for entry in store.find("datasets")}
    in_use = {part.ticket for part in list_parts(store) if part.head in heads}
    old = (ticket for ticket, modified in latest.items() if time() - modified >= min_age)
    drop_unfinished(store, (each for each in old if each not in in_use and each not in keep))


def _below(key: str) -> str:
    return "manifests" + key.removeprefix("datasets")
