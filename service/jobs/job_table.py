"""The durable record of jobs: a DBOS workflow each, in SQLite or PostgreSQL. Every call blocks.

A workflow holds a few plain JSON values; the request and the reply are in the spool.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from time import time
from typing import Any, Self
from urllib.parse import quote
from uuid import uuid4

import sqlalchemy
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID, WorkflowStatus
from dbos import error as dbos_errors

from service.core.errors import SHUTTING_DOWN, BusyError, StorageFullError
from service.core.settings import Settings
from service.jobs.record import Failure, Record

# DBOS resumes only workflows of its own version, so this stays the same across releases.
_WORKFLOW_VERSION = "1"
_MAX_RESTARTS = 20
_LIVE = ["ENQUEUED", "PENDING"]

_lock = RLock()
_open: "JobTable | None" = None
"""DBOS is one a process. Where a process has several apps, the last to use its table has it."""


@DBOS.step(name="perform")
def _perform(entry: dict[str, Any]) -> Failure | None:
    assert _open is not None
    return _open.perform(str(DBOS.workflow_id), entry)


@DBOS.workflow(name="job", max_recovery_attempts=_MAX_RESTARTS)
def _job(entry: dict[str, Any]) -> dict[str, Any]:
    failure = _perform(entry)
    if _open is not None:
        _open.tidy(entry["ticket"])
    return {"failure": failure, "finished": time()}


class JobTable:
    def __init__(
        self,
        settings: Settings,
        perform: Callable[[str, dict[str, Any]], Failure | None],
        tidy: Callable[[str], None],
    ) -> None:
        """`perform` does a job's work, and `tidy` follows once its outcome is on record."""
        self.perform, self.tidy = perform, tidy
        self._settings, self._closed = settings, False
        self._presence: sqlalchemy.Engine | None = None
        self.replica = "local"
        if settings.database_url:
            from service.jobs import postgres  # Its driver is large.

            self.replica = f"nearkin-{uuid4().hex}"
            self._presence = postgres.presence(settings.database_url, self.replica)

    @property
    def is_displaced(self) -> bool:
        return _open not in (None, self)

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Launch DBOS if need be, and turn a database's failures into ones a caller can act on."""
        try:
            with _lock:
                if self._closed:
                    raise BusyError(SHUTTING_DOWN)
                if _open is not self:
                    self._launch()
            # Once launched, DBOS retries for ever, so find out first whether PostgreSQL is there.
            if self._presence is not None:
                self._presence.connect().close()
            yield self
        except (sqlalchemy.exc.DBAPIError, dbos_errors.DBOSInitializationError, OSError) as error:
            if any(sign in str(error) for sign in ("disk is full", "No space left")):
                raise StorageFullError from error
            raise BusyError("The database of jobs can't be used. Try again shortly.") from error

    def _launch(self) -> None:
        global _open
        DBOS.destroy()
        url = self._settings.database_url
        if url is None:
            path = self._settings.database_file
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            url = f"sqlite:///{quote(str(path))}"
        DBOS(
            config={
                "name": "nearkin",
                "system_database_url": url,
                "application_version": _WORKFLOW_VERSION,
                "executor_id": self.replica,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
                "use_listen_notify": False,
                "sys_db_pool_size": 10,
                # A failed statement is logged, and a job's failure may quote a cell.
                "db_engine_kwargs": {"hide_parameters": True},
                # Nothing here waits on a notification, but shutting down waits for one poll.
                "notification_listener_polling_interval_sec": 0.25,
            }
        )
        logger = logging.getLogger("dbos")
        logger.handlers.clear()
        logger.propagate = True
        _open = self
        try:
            DBOS.launch()
        except BaseException:
            _open = None
            raise

    def close(self) -> None:
        global _open
        with _lock:
            self._closed = True
            if _open is self:
                DBOS.destroy()
                _open = None
        if self._presence is not None:
            self._presence.dispose()

    def start(self, key: str, entry: dict[str, Any]) -> Record:
        """The job under `key`, which is an earlier one if there was one."""
        with SetWorkflowID(key):
            # Times of our own, as older SQLite gives DBOS only whole seconds.
            DBOS.start_workflow(_job, entry | {"created": time()})
        [record] = self.find(workflow_ids=[key])
        return record

    def find(self, **filters: Any) -> list[Record]:
        """Newest first."""
        return [_record(status) for status in DBOS.list_workflows(sort_desc=True, **filters)]

    def live(self) -> list[Record]:
        return self.find(status=_LIVE)

    def cancel(self, key: str) -> None:
        DBOS.cancel_workflow(key)

    def delete(self, keys: list[str]) -> None:
        DBOS.delete_workflows(keys)

    def replicas(self) -> set[str]:
        """The API processes that are alive."""
        if self._presence is None:
            return {self.replica}
        with self._presence.connect() as connection:
            query = sqlalchemy.text("SELECT application_name FROM pg_stat_activity")
            return set(connection.scalars(query))

    def restart(self, record: Record) -> None:
        """Have some replica run a job that none is running."""
        if record.replica == self.replica:
            DBOS.resume_workflow(record.key)
        else:
            DBOS.recover_workflows([str(record.replica)])


def _record(status: WorkflowStatus) -> Record:
    assert status.input is not None
    entry, failure = status.input["args"][0], None
    if status.status == "ERROR":
        failure = {"status": 500, "detail": "This is a fault in Nearkin. The server's log has it."}
    elif status.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
        detail = f"The server stopped {_MAX_RESTARTS} times during this job. Send it again."
        failure = {"status": 409, "detail": detail}
    stopped = max(entry["created"], (status.completed_at or status.updated_at or 0) / 1000)
    outcome: dict[str, Any] = status.output or {
        "failure": failure,
        "finished": None if status.status in _LIVE else stopped,
    }
    return Record(
        key=status.workflow_id,
        cancelled=status.status == "CANCELLED",
        replica=status.executor_id if status.status == "PENDING" else None,
        **entry,
        **outcome,
    )
