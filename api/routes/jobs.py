"""Jobs, and the choice between answering now and making one."""

import asyncio
import re
from collections.abc import Coroutine
from math import inf
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response
from starlette.requests import ClientDisconnect

from api.auth import owner
from api.submission import to_response
from schemas.resources import Job, Page, Paging
from service.core.messages import Reply, Submission
from service.jobs.jobs import Jobs

Answer = TypeVar("Answer")

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_WAIT = re.compile(r'wait="?([0-9]{1,9})"?')


async def respond(request: Request, submission: Submission, status: int = 200) -> Response:
    """Run the submission now, or as a job if the headers ask for one. `status` is for success."""
    preferences = [
        preference.partition(";")[0].replace(" ", "").lower()
        for preference in ",".join(request.headers.getlist("prefer")).split(",")
    ]
    is_async = "respond-async" in preferences
    key = request.headers.get("idempotency-key") or None
    if not is_async and key is None:
        reply = await _while_connected(
            request, request.app.state.runtime.dispatcher.answer(submission)
        )
    else:
        jobs = _jobs(request)
        job = await jobs.submit(submission, key)
        waits = [int(match[1]) for match in map(_WAIT.fullmatch, preferences) if match]
        # With a key alone the caller waits as usual, and a retry finds the same job.
        seconds = min(waits, default=0) if is_async else inf
        if seconds:
            job = await _while_connected(request, jobs.wait(submission.owner, job, seconds))
        if not seconds or job.finished is None:
            headers = ("Location", f"/v1/jobs/{job.id}"), ("Preference-Applied", "respond-async")
            accepted = Reply(job.model_dump_json().encode(), "application/json", headers)
            return to_response(request, accepted, 202)
        reply = await jobs.result(submission.owner, job.id)
    return to_response(request, reply, status)


async def _while_connected(request: Request, work: Coroutine[Any, Any, Answer]) -> Answer:
    async def give_up_on_leaving() -> None:
        # The body has been read, so the only message still to come is the disconnection.
        await request.receive()
        patience.reschedule(0)

    watcher = asyncio.create_task(give_up_on_leaving())
    try:
        async with asyncio.timeout(None) as patience:
            return await work
    except TimeoutError:
        if patience.expired():
            raise ClientDisconnect from None
        raise
    finally:
        watcher.cancel()


def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.runtime.jobs
    return jobs


@router.get("", summary="Your jobs, newest first")
async def list_jobs(request: Request, paging: Annotated[Paging, Query()]) -> Page[Job]:
    return await _jobs(request).page(owner(request), paging)


@router.get("/{id}", summary="A job's status and progress")
async def get_job(request: Request, id: str) -> Job:
    return await _jobs(request).get(owner(request), id)


@router.get("/{id}/result/file", summary="The job's answer as bytes", name="get_job_result_file")
@router.get("/{id}/result", summary="What the job's request would have answered")
async def get_job_result(request: Request, id: str) -> Response:
    return to_response(request, await _jobs(request).result(owner(request), id))


@router.delete(
    "/{id}",
    summary="Cancel a live job, or remove a finished one",
    response_model=Job,
    response_description="The job, now cancelled.",
    responses={204: {"description": "The finished job and its result were removed."}},
)
async def delete_job(request: Request, id: str) -> Job | Response:
    return await _jobs(request).delete(owner(request), id) or Response(status_code=204)
