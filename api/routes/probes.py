"""What an orchestrator and a monitor ask."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from schemas.base import Schema
from service.errors import BusyError

router = APIRouter(tags=["service"])


class Health(Schema):
    status: Literal["ok"]


class Readiness(Health):
    checks: dict[str, bool]
    """The parts that were checked."""


@router.get("/healthz", summary="Whether the process is alive")
async def health() -> Health:
    return Health(status="ok")


@router.get("/readyz", summary="Whether it can take work", responses={503: {}})
async def readiness(request: Request) -> Readiness:
    checks: dict[str, bool] = await request.app.state.runtime.readiness()
    if failing := [part for part, works in checks.items() if not works]:
        raise BusyError(f"Not ready: {', '.join(failing)}.")
    return Readiness(status="ok", checks=checks)


@router.get("/metrics", summary="Figures for Prometheus", response_class=PlainTextResponse)
def prometheus(request: Request) -> Response:
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)
