"""Tables uploaded once and then named by id."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api.auth import owner
from api.routes.jobs import respond
from api.submission import read_submission
from schemas.resources import DatasetInfo, Job, Page, Paging
from service.core.messages import STORE_DATASET
from service.storage.resources import Resources

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


def resources(request: Request) -> Resources:
    found: Resources = request.app.state.runtime.resources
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
    return resources(request).page(DatasetInfo, owner(request), paging)


@router.get("/{id}", summary="A dataset's size and columns")
def get_dataset(request: Request, id: str) -> DatasetInfo:
    return resources(request).describe(DatasetInfo, owner(request), id)


@router.delete("/{id}", summary="Delete a dataset", status_code=204)
def delete_dataset(request: Request, id: str) -> None:
    resources(request).delete(DatasetInfo, owner(request), id)
