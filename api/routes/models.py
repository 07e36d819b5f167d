"""Saved models. Predicting is an operation, so its route is with the others."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from api.auth import owner
from api.routes.datasets import resources
from schemas.resources import ModelInfo, Page, Paging

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("", summary="Your models, newest first")
def list_models(request: Request, paging: Annotated[Paging, Query()]) -> Page[ModelInfo]:
    return resources(request).page(ModelInfo, owner(request), paging)


@router.get("/{id}", summary="A model's columns and the options it was fitted with")
def get_model(request: Request, id: str) -> ModelInfo:
    return resources(request).describe(ModelInfo, owner(request), id)


@router.delete("/{id}", summary="Delete a model", status_code=204)
def delete_model(request: Request, id: str) -> None:
    resources(request).delete(ModelInfo, owner(request), id)
