"""What a caller can do with jobs. Any replica answers for any job."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from uuid import uuid4

from schemas.resources import Job, Page, Paging
from service.core.errors import BusyError, ConflictError, NearkinError, UnusableError
from service.core.messages import Reply, Submission
from service.core.settings import Settings
from service.execution.dispatcher import Dispatcher
from service.execution.fair_queue import Allowance
from service.jobs.record import Record, tag_of
from service.jobs.runner import Runner
from service.storage.accounts import digest, owner_tag, visible_owners
from service.storage.resources import Resources, is_id, not_found
from service.storage.spool import Spool


class Jobs:
    def __init__(
        self, settings: Settings, resources: Resources, runner: Runner, dispatcher: Dispatcher
    ) -> None:
        self._settings, self._resources, self._spool = settings, resources, Spool(resources.store)
        self._runner, self._dispatcher, self._ttl = runner, dispatcher, settings.result_ttl_seconds
        self._pending = Allowance(
            settings.max_pending_jobs,
            "unfinished jobs (NEARKIN_MAX_PENDING_JOBS)",
            is_shared=settings.has_several_owners,
        )

    async def submit(self, submission: Submission, idempotency_key: str | None = None) -> Job:
        """Once this returns, the job is on record and will be finished whatever stops."""
        ticket = submission.spooled or uuid4().hex
        id, fingerprint, record = uuid4().hex, None, None
        try:
            if idempotency_key is not None:
                owners = await self._owners(submission.owner)
                ids = [digest(ascii((owner, idempotency_key))) for owner in owners]
                id, record = ids[0], await self._find(list(map(_key, owners, ids)))
                fingerprint = await self._dispatcher.fingerprint(submission)
            key = _key(submission.owner, id)
            record = record or await self._accept(submission, ticket, key, fingerprint)
        except BaseException:
            with suppress(BusyError):
                # Once its request is in the spool, the job may be on record after all.
                if not await asyncio.to_thread(self._spool.has_request, ticket):
                    await self._drop(ticket)
            raise
        if record.ticket != ticket:  # Another request with the same key came first.
            await self._drop(ticket)
        job = self._describe(record)
        if record.fingerprint != fingerprint:
            raise UnusableError(
                f"This Idempotency-Key made job {job.id} from a different request. "
                "Use a new key for each new request."
            )
        return job

    async def _accept(
        self, submission: Submission, ticket: str, key: str, fingerprint: str | None
    ) -> Record:
        added_parts = await asyncio.to_thread(self._resources.added_parts, submission.owner)
        submission = replace(submission, added_parts=added_parts)
        await self._dispatcher.check(submission)
        await self._check_quota(submission)
        entry = {
            "ticket": ticket,
            "operation": submission.operation,
            "size": submission.size,
            "fingerprint": fingerprint,
        }
        # Held before the table is read, so that jobs that arrive together count each other.
        with self._pending.hold(tag_of(key)):
            live = await self._runner.use(lambda table: table.live())
            self._pending.check(tag_of(key), Counter(tag_of(record.key) for record in live))
            await asyncio.to_thread(self._spool.put_request, ticket, submission, durable=True)
            return await self._runner.use(lambda table: table.start(key, entry))

    async def _drop(self, ticket: str) -> None:
        with suppress(BusyError):
            await asyncio.to_thread(self._spool.drop, ticket)

    async def _check_quota(self, submission: Submission) -> None:
        """The owner's earlier jobs count too, with their results."""
        if self._settings.max_storage_bytes is not None:
            tickets = {record.ticket for record in await self._own(submission.owner)}
            size = submission.size + await asyncio.to_thread(self._spool.size, tickets)
            check = self._resources.check_quota
            await asyncio.to_thread(check, submission.owner, size, self._settings)

    async def get(self, owner: str, id: str) -> Job:
        return self._describe(await self._require(owner, id))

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
        limit, offset = paging.limit, paging.offset
        records = await self._own(owner, limit=limit + 1, offset=offset)
        kept = [record for record in records[:limit] if not record.has_expired(self._ttl)]
        kept.sort(key=lambda record: -record.created)  # The database may order only by the second.
        return Page(
            items=list(map(self._describe, kept)),
            next_offset=offset + limit if len(records) > limit else None,
        )

    async def counts(self) -> dict[str, int]:
        """The unfinished jobs of all owners and replicas, by status."""
        live = list(map(self._describe, await self._runner.use(lambda table: table.live())))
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
        await self._runner.use(lambda table: table.cancel(record.key))
        self._runner.stop(record.key)
        record = await self._require(owner, id)
        if record.cancelled:  # Unless it finished first.
            self._dispatcher.abandon(record.ticket)
            await self._drop(record.ticket)
        return self._describe(record)

    async def _owners(self, owner: str) -> list[str]:
        return await asyncio.to_thread(visible_owners, self._resources.store, owner)

    async def _own(self, owner: str, **paging: int) -> list[Record]:
        prefixes = [_key(each, "") for each in await self._owners(owner)]
        return await self._runner.use(
            lambda table: table.find(workflow_id_prefix=prefixes, **paging)
        )

    async def _find(self, keys: list[str]) -> Record | None:
        for record in await self._runner.use(lambda table: table.find(workflow_ids=keys)):
            if not record.has_expired(self._ttl):
                return record
            await self._remove(record)
        return None

    async def _require(self, owner: str, id: str) -> Record:
        keys = [_key(each, id) for each in await self._owners(owner)]
        if is_id(id) and (record := await self._find(keys)):
            return record
        raise not_found("job", id)

    async def _remove(self, record: Record) -> None:
        await self._runner.use(lambda table: self._runner.remove(table, [record]))

    def _describe(self, record: Record) -> Job:
        work = self._dispatcher.pool.running().get(record.ticket)
        return record.describe(work.progress if work else None, self._ttl)


def _key(owner: str, id: str) -> str:
    return f"{owner_tag(owner)}-{id}"
