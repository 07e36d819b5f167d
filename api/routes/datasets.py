"""Tables uploaded once and then named by id."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api.auth import owner
from api.routes.jobs import respond
from api.submission import read_submission
from schemas.resources import DatasetInfo, Job, Page, Paging
from service.jobs.order import STORE_DATASET
from service.storage.library import Library

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


def library(request: Request) -> Library:
    found: Library = request.app.state.runtime.library
    return found


@router.post(
    "",
    summary="Store a table",
    status_code=201,
    response_model=DatasetInfo,
    responses={202: {"model": Job, "description": "With `Prefer: respond-async`: the job."}},
)
async def create_dataset(request: Request) -> Response:
    return await respond(request, await read_submission(request, STORE_DATASET), 201)


@router.get("", summary="Your datasets, newest first")
def list_datasets(request: Request, paging: Annotated[Paging, Query()]) -> Page[DatasetInfo]:
    return library(request).page(DatasetInfo, owner(request), paging)


@router.get("/{id}", summary="A dataset's size and columns")
def get_dataset(request: Request, id: str) -> DatasetInfo:
    return library(request).describe(DatasetInfo, owner(request), id)


@router.delete("/{id}", summary="Delete a dataset", status_code=204)
def delete_dataset(request: Request, id: str) -> None:
    library(request).delete(DatasetInfo, owner(request), id)
