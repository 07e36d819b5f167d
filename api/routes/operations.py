"""A route for each operation in the registry."""

from fastapi import Request, Response
from starlette.routing import Route

from api.routes.jobs import respond
from api.submission import spool_submission
from schemas.registry import OPERATIONS


def path_of(operation: str) -> str:
    return "/v1/models/{id}/predict" if operation == "predict" else f"/v1/{operation}"


def _route(operation: str, suffix: str) -> Route:
    async def submit(request: Request) -> Response:
        # For the log and the metrics. FastAPI notes only routes of its own kind.
        request.scope["route"] = route
        model_id = request.path_params.get("id", "")
        return await respond(request, await spool_submission(request, operation, model_id=model_id))

    # A plain Starlette route: FastAPI's would look for dependencies on every call.
    route = Route(path_of(operation) + suffix, submit, methods=["POST"], name=operation)
    return route


# `/file` differs only in the OpenAPI document, where its answer is bytes.
routes = [_route(operation, suffix) for suffix in ("", "/file") for operation in OPERATIONS]
