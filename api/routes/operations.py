"""A route for each operation in the registry."""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.routing import Route

from api.routes.jobs import respond
from api.submission import read_submission
from schemas.registry import OPERATIONS


def path_of(operation: str) -> str:
    return "/v1/models/{id}/predict" if operation == "predict" else f"/v1/{operation}"


def _endpoint(operation: str) -> Callable[[Request], Awaitable[Response]]:
    async def submit(request: Request) -> Response:
        model_id = request.path_params.get("id", "")
        return await respond(request, await read_submission(request, operation, model_id=model_id))

    return submit


# Plain Starlette routes: FastAPI's would resolve dependencies on every call, and there are none.
routes = [Route(path_of(name), _endpoint(name), methods=["POST"], name=name) for name in OPERATIONS]
