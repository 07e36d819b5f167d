"""Requests and replies under their tickets: those of jobs, and large ones in transit."""

from collections.abc import Container
from contextlib import suppress

from service.core.errors import ConflictError
from service.core.messages import Reply, Submission, Upload
from service.storage.store import Store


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
            raise ConflictError("The request is no longer in the storage. Send it again.") from None
        uploads = [
            Upload(**label | {"content": content})
            for label, content in zip(info.pop("files"), parts, strict=True)
        ]
        body = uploads.pop(0) if info.pop("body") else None
        params = tuple(map(tuple, info.pop("params")))
        return Submission(body=body, files=tuple(uploads), params=params, **info)

    def put_reply(self, ticket: str, reply: Reply, *, durable: bool) -> None:
        info = {"media_type": reply.media_type, "headers": reply.headers}
        self._store.write(
            f"replies/{ticket}", info, [reply.content], rest=reply.rest, durable=durable
        )

    def reply(self, ticket: str) -> Reply:
        info, content = self._store.view(f"replies/{ticket}")
        return Reply(content, info["media_type"], tuple(map(tuple, info["headers"])))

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
        entries = self._store.entries("requests", "replies")
        return sum(entry.size for entry in entries if entry.name in tickets)

    def drop_request(self, ticket: str) -> None:
        self._store.delete(f"requests/{ticket}")
        self._store.delete_folder(f"steps/{ticket}")

    def drop(self, ticket: str) -> None:
        self.drop_request(ticket)
        self._store.delete(f"replies/{ticket}")

    def sweep(self, min_age: float, keep: Container[str]) -> None:
        """Remove what a crash left behind: all that is old, bar the tickets to `keep`."""
        self._store.drop_partial(min_age=min_age)
        for ticket in {entry.key.split("/")[1] for entry in self._store.find("steps")}:
            if not self._store.exists(f"requests/{ticket}"):
                self._store.delete_folder(f"steps/{ticket}")
        for folder in ("requests", "replies"):
            for ticket in self._store.names(folder, min_age):
                if ticket not in keep:
                    self._store.delete(f"{folder}/{ticket}")
