"""Saved models. Predicting is an operation, so its route is with the others."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api.auth import owner
from api.routes.datasets import resources
from api.routes.jobs import respond
from api.submission import read_submission
from schemas.resources import Job, ModelInfo, Page, Paging
from service.core.messages import IMPORT_MODEL

router = APIRouter(prefix="/v1/models", tags=["models"])

_FILE_TYPE = "application/octet-stream"
_FILE = {_FILE_TYPE: {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "",
    summary="Import a model file, checking all of it first",
    status_code=201,
    response_model=ModelInfo,
    responses={202: {"model": Job, "description": "With `Prefer: respond-async`: the job."}},
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def import_model(request: Request) -> Response:
    return await respond(request, await read_submission(request, IMPORT_MODEL), 201)


@router.get("", summary="Your models, newest first")
def list_models(request: Request, paging: Annotated[Paging, Query()]) -> Page[ModelInfo]:
    return resources(request).page(ModelInfo, owner(request), paging)


@router.get("/{id}", summary="A model's columns and the options it was fitted with")
def get_model(request: Request, id: str) -> ModelInfo:
    return resources(request).describe(ModelInfo, owner(request), id)


@router.get(
    "/{id}/file",
    summary="A model as a file, for another server to import",
    response_class=Response,
    responses={200: {"description": "The model file.", "content": _FILE}, 409: {}},
)
def export_model(request: Request, id: str) -> Response:
    file = resources(request).export_model(owner(request), id)
    headers = {"Content-Disposition": f'attachment; filename="{id}.nearkin"'}
    return Response(file, headers=headers, media_type=_FILE_TYPE)


@router.delete("/{id}", summary="Delete a model", status_code=204)
def delete_model(request: Request, id: str) -> None:
    resources(request).delete(ModelInfo, owner(request), id)
