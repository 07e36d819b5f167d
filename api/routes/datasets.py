"""Tables uploaded once and then named by id."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from api.auth import owner
from api.routes.jobs import respond
from api.submission import read_submission, spool_submission
from schemas.catalog import MEDIA_TYPES
from schemas.resources import DatasetInfo, Download, Job, Page, Paging
from service.core.messages import READ_DATASET, STORE_DATASET, Sources, Submission
from service.core.settings import Settings
from service.storage.resources import Resources

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_JOB: dict[int | str, dict[str, Any]] = {
    202: {"model": Job, "description": "With `Prefer: respond-async`: the job."}
}
_FILES = {
    MEDIA_TYPES["parquet"]: {"schema": {"type": "string", "format": "binary"}},
    MEDIA_TYPES["csv"]: {"schema": {"type": "string"}},
}


def resources(request: Request) -> Resources:
    found: Resources = request.app.state.runtime.resources
    return found


@router.post(
    "", summary="Store a table", status_code=201, response_model=DatasetInfo, responses=_JOB
)
async def create_dataset(request: Request) -> Response:
    return await respond(request, await _rows_to_store(request), 201)


@router.post(
    "/{id}/parts",
    summary="Add rows to a dataset: all of them, or none",
    response_model=DatasetInfo,
    response_description="The dataset with its new rows.",
    responses=_JOB,
)
async def add_part(request: Request, id: str) -> Response:
    await asyncio.to_thread(get_dataset, request, id)  # Before a large body is sent in vain.
    return await respond(request, await _rows_to_store(request, id))


async def _rows_to_store(request: Request, id: str = "") -> Submission:
    settings: Settings = request.app.state.settings
    sources = Sources(tuple(settings.sources), str(settings.data_dir.resolve()))
    return replace(await spool_submission(request, STORE_DATASET), dataset_id=id, sources=sources)


@router.get(
    "/{id}/data",
    summary="A dataset's rows, as one Parquet or CSV file",
    response_class=Response,
    responses={
        200: {"description": "The file.", "content": _FILES},
        409: {},
        422: {},
        507: {},
        **_JOB,
    },
)
async def download_dataset(
    request: Request, id: str, options: Annotated[Download, Query()]
) -> Response:
    submission = await read_submission(request, READ_DATASET)
    params = (("format", options.format),)
    return await respond(request, replace(submission, body=None, params=params, dataset_id=id))


@router.get("", summary="Your datasets, newest first")
def list_datasets(request: Request, paging: Annotated[Paging, Query()]) -> Page[DatasetInfo]:
    return resources(request).page(DatasetInfo, owner(request), paging)


@router.get("/{id}", summary="A dataset's size and columns")
def get_dataset(request: Request, id: str) -> DatasetInfo:
    return resources(request).describe(DatasetInfo, owner(request), id)


@router.delete("/{id}", summary="Delete a dataset", status_code=204)
def delete_dataset(request: Request, id: str) -> None:
    resources(request).delete(DatasetInfo, owner(request), id)
