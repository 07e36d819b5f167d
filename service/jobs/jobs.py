"""What a caller can do with jobs. Any replica answers for any job."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from time import monotonic
from uuid import uuid4

from schemas.resources import Job, Page, Paging
from service.core.errors import BusyError, ConflictError, NearkinError
from service.core.messages import Reply, Submission
from service.core.settings import Settings
from service.jobs.keeper import Keeper
from service.jobs.record import Record
from service.storage.library import is_id, not_found
from service.storage.spool import Spool


class Jobs:
    def __init__(
        self,
        settings: Settings,
        spool: Spool,
        keeper: Keeper,
        check: Callable[[Submission], Awaitable[object]],
        progress: Callable[[list[str]], Awaitable[dict[str, float]]],
    ) -> None:
        """`check` raises what can be refused at once; `progress` tells of running tickets."""
        self._settings, self._spool, self._keeper = settings, spool, keeper
        self._check, self._progress = check, progress
        self._arriving = 0

    async def submit(self, submission: Submission, idempotency_key: str | None = None) -> Job:
        """Once this returns, the job is on record and will be finished whatever stops."""
        id, fingerprint, record = uuid4().hex, None, None
        if idempotency_key is not None:
            id = _digest(submission.owner, idempotency_key)
            fingerprint = await asyncio.to_thread(_fingerprint, submission)
            record = await self._find(submission.owner, id)
        record = record or await self._accept(submission, _key(submission.owner, id), fingerprint)
        if record.fingerprint != fingerprint:
            raise ConflictError(
                f"This Idempotency-Key made job {id} from a different request. "
                "Use a new key for each new request."
            )
        return await self._describe(record)

    async def _accept(self, submission: Submission, key: str, fingerprint: str | None) -> Record:
        await self._check(submission)
        ticket, most = uuid4().hex, self._settings.max_pending_jobs
        entry = {
            "ticket": ticket,
            "operation": submission.operation,
            "size": submission.size,
            "fingerprint": fingerprint,
        }
        ahead = self._arriving
        self._arriving += 1
        try:
            if ahead + len(await self._keeper.use(lambda ledger: ledger.live())) >= most:
                raise BusyError(
                    f"The queue is full, at {most:,} jobs (NEARKIN_MAX_PENDING_JOBS). "
                    "Try again shortly."
                )
            await asyncio.to_thread(self._spool.put_request, ticket, submission, durable=True)
            record = await self._keeper.use(lambda ledger: ledger.start(key, entry))
        finally:
            self._arriving -= 1
        if record.ticket != ticket:  # Another request with the same key came first.
            await asyncio.to_thread(self._spool.drop, ticket)
        return record

    async def get(self, owner: str, id: str) -> Job:
        return await self._describe(await self._require(owner, id))

    async def wait(self, owner: str, job: Job, seconds: float) -> Job:
        """The job once it has finished, or as it stands after `seconds`."""
        deadline, pause = monotonic() + seconds, 0.01
        while job.finished is None and (left := deadline - monotonic()) > 0:
            await asyncio.sleep(min(pause, left))
            pause = min(1.5 * pause, 0.5)
            with suppress(BusyError):
                job = await self.get(owner, job.id)
        return job

    async def page(self, owner: str, paging: Paging) -> Page[Job]:
        prefix, limit, offset = _key(owner, ""), paging.limit, paging.offset
        records = await self._keeper.use(
            lambda ledger: ledger.find(workflow_id_prefix=prefix, limit=limit + 1, offset=offset)
        )
        kept = [record for record in records[:limit] if not self._keeper.has_expired(record)]
        kept.sort(key=lambda record: -record.created)  # The database may order only by the second.
        return Page(
            items=await self._describe_all(kept),
            next_offset=offset + limit if len(records) > limit else None,
        )

    async def counts(self) -> dict[str, int]:
        """The unfinished jobs of all owners and replicas, by status."""
        live = await self._describe_all(await self._keeper.use(lambda ledger: ledger.live()))
        running = sum(job.status == "running" for job in live)
        return {"queued": len(live) - running, "running": running}

    async def result(self, owner: str, id: str) -> Reply:
        """What the request would have answered without a job, failure included."""
        record = await self._require(owner, id)
        if record.finished is None:
            raise ConflictError(f"Job {id} has not finished. GET /v1/jobs/{id} shows its progress.")
        if record.cancelled:
            raise ConflictError(f"Job {id} was cancelled, so it has no result.")
        if record.failure:
            error = NearkinError(record.failure["detail"])
            error.status = record.failure["status"]
            raise error
        try:
            return await asyncio.to_thread(self._spool.reply, record.ticket)
        except FileNotFoundError:
            raise not_found("job", id) from None

    async def delete(self, owner: str, id: str) -> Job | None:
        """Cancel a live job and return it, or remove a finished one."""
        record = await self._require(owner, id)
        if record.finished is not None:
            await self._remove(record)
            return None
        await self._keeper.use(lambda ledger: ledger.cancel(record.key))
        self._keeper.stop(record.key)
        return await self.get(owner, id)

    async def _find(self, owner: str, id: str) -> Record | None:
        keys = [_key(owner, id)]
        for record in await self._keeper.use(lambda ledger: ledger.find(workflow_ids=keys)):
            if not self._keeper.has_expired(record):
                return record
            await self._remove(record)
        return None

    async def _require(self, owner: str, id: str) -> Record:
        if is_id(id) and (record := await self._find(owner, id)):
            return record
        raise not_found("job", id)

    async def _remove(self, record: Record) -> None:
        await self._keeper.use(lambda ledger: self._keeper.remove(ledger, [record]))

    async def _describe(self, record: Record) -> Job:
        return (await self._describe_all([record]))[0]

    async def _describe_all(self, records: list[Record]) -> list[Job]:
        live = [record.ticket for record in records if record.finished is None]
        progress, ttl = (
            await self._progress(live) if live else {},
            self._settings.result_ttl_seconds,
        )
        return [record.describe(progress.get(record.ticket), ttl) for record in records]


def _digest(*values: object) -> str:
    return sha256(ascii(values).encode()).hexdigest()[:32]


def _key(owner: str, id: str) -> str:
    return f"{_digest(owner)}-{id}"


def _fingerprint(submission: Submission) -> str:
    uploads = [
        (upload.field, upload.filename, upload.media_type, sha256(upload.content).hexdigest())
        for upload in (submission.body, *submission.files)
        if upload
    ]
    return _digest(
        submission.operation, submission.model_id, submission.params, submission.accept, uploads
    )
