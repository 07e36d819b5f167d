"""Requests and replies under their tickets: those of jobs, and large ones in transit."""

from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import IO

from service.core.errors import BusyError, ConflictError
from service.core.messages import Reply, Sources, Submission, Upload
from service.storage.parts import drop_unfinished, sweep_unfinished
from service.storage.store import Store, Write

_GONE = "The request is no longer in the storage. Send it again."
_FOLDERS = "requests", "bodies", "replies", "downloads"


class Spool:
    def __init__(self, store: Store) -> None:
        self._store = store

    def put_request(self, ticket: str, submission: Submission, *, durable: bool) -> None:
        uploads = [upload for upload in (submission.body, *submission.files) if upload]
        labels = [vars(upload) | {"content": None} for upload in uploads]
        info = vars(submission) | {"body": submission.body is not None, "files": labels}
        parts = [upload.content for upload in uploads]
        self._store.write(f"requests/{ticket}", info, parts, durable=durable)

    def request(self, ticket: str) -> Submission:
        try:
            info, parts = self._store.read(f"requests/{ticket}")
        except FileNotFoundError:
            raise ConflictError(_GONE) from None
        uploads = [
            Upload(**label | {"content": content})
            for label, content in zip(info.pop("files"), parts, strict=True)
        ]
        body = uploads.pop(0) if info.pop("body") else None
        params = tuple(map(tuple, info.pop("params")))
        if sources := info.pop("sources", None):
            info["sources"] = Sources(tuple(sources["allowed"]), sources["data_dir"])
        if info.get("added_parts") is not None:
            info["added_parts"] = tuple(info["added_parts"])
        return Submission(body=body, files=tuple(uploads), params=params, **info)

    def new_body(self, ticket: str, *, durable: bool) -> AbstractContextManager[Write]:
        """For a body that is never held whole."""
        return self._store.create(f"bodies/{ticket}", durable=durable, block=2**23)

    def open_body(self, ticket: str, fetch: Callable[[Iterator[bytes]], IO[bytes]]) -> IO[bytes]:
        """`fetch` makes a local file of one that is in S3."""
        store, key = self._store, f"bodies/{ticket}"
        try:
            return store.open(key) if store.is_folder else fetch(store.chunks(key))
        except FileNotFoundError:
            raise ConflictError(_GONE) from None

    def new_download(self, ticket: str) -> AbstractContextManager[Write]:
        """For the content of a reply that `is_download`."""
        return self._store.create(f"downloads/{ticket}", durable=True, block=2**26)

    def with_download(self, ticket: str, reply: Reply, *, once: bool) -> Reply:
        """The reply with its content to come in `rest`. With `once`, closing that removes it."""
        key = f"downloads/{ticket}"

        def chunks() -> Iterator[bytes]:
            try:
                yield b""
                yield from self._store.chunks(key)
            finally:
                if once:
                    with suppress(BusyError):
                        self._store.delete(key)

        headers, rest = (*reply.headers, ("Content-Length", str(self._store.size(key)))), chunks()
        return replace(reply, content=next(rest), headers=headers, rest=rest)

    def put_reply(self, ticket: str, reply: Reply, *, durable: bool) -> None:
        info: dict[str, object] = {"media_type": reply.media_type, "headers": reply.headers}
        info |= {"is_download": True} if reply.is_download else {}
        self._store.write(
            f"replies/{ticket}", info, [reply.content], rest=reply.rest, durable=durable
        )

    def reply(self, ticket: str) -> Reply:
        info, content = self._store.view(f"replies/{ticket}")
        reply = Reply(content, info["media_type"], tuple(map(tuple, info["headers"])))
        return self.with_download(ticket, reply, once=False) if "is_download" in info else reply

    def has_request(self, ticket: str) -> bool:
        return self._store.exists(f"requests/{ticket}")

    def put_step(self, ticket: str, name: str, answer: bytes) -> None:
        self._store.put(f"steps/{ticket}/{name}", answer)

    def step(self, ticket: str, name: str) -> bytes | None:
        """What an earlier run of the job computed, if it got this far."""
        with suppress(FileNotFoundError), self._store.open(f"steps/{ticket}/{name}") as file:
            return file.read()
        return None

    def has_reply(self, ticket: str) -> bool:
        return self._store.exists(f"replies/{ticket}")

    def size(self, tickets: Container[str]) -> int:
        """The bytes that these tickets take."""
        entries = self._store.entries(*_FOLDERS)
        return sum(entry.size for entry in entries if entry.name in tickets)

    def drop_request(self, ticket: str) -> None:
        self._store.delete(f"bodies/{ticket}")
        self._store.delete(f"requests/{ticket}")
        self._store.delete_folder(f"steps/{ticket}")

    def drop(self, ticket: str) -> None:
        self.drop_request(ticket)
        self._store.delete(f"replies/{ticket}")
        self._store.delete(f"downloads/{ticket}")

    def abandon(self, ticket: str) -> None:
        """Remove all that a request wrote before it failed or was stopped."""
        drop_unfinished(self._store, [ticket])
        self._store.delete_folder(f"steps/{ticket}")
        self._store.delete(f"downloads/{ticket}")

    def sweep(self, min_age: float, keep: Container[str]) -> None:
        """Remove what a crash left behind: all that is old, bar the tickets to `keep`."""
        self._store.drop_partial(min_age=min_age)
        for ticket in {entry.key.split("/")[1] for entry in self._store.find("steps")}:
            if not self._store.exists(f"requests/{ticket}"):
                self._store.delete_folder(f"steps/{ticket}")
        for folder in _FOLDERS:
            for ticket in self._store.names(folder, min_age):
                if ticket not in keep:
                    self._store.delete(f"{folder}/{ticket}")
        sweep_unfinished(self._store, min_age, keep)
