"""Every failure as an RFC 9457 problem document."""

from http import HTTPMethod, HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from schemas.problems import PROBLEM_MEDIA_TYPE, Problem
from service.core.errors import NearkinError

_LONGEST_DETAIL = 1500
_RETRY = {"Retry-After": "5"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    if len(detail) > _LONGEST_DETAIL:
        # The cause is at the start and the fix at the end.
        detail = f"{detail[: _LONGEST_DETAIL // 2]} … {detail[-_LONGEST_DETAIL // 2 :]}"
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    headers = _HEADERS.get(status, {}) | (headers or {})
    return Response(body.model_dump_json(), status, headers, PROBLEM_MEDIA_TYPE)


def _methods(request: Request) -> list[str]:
    """Those of every route with this path. The router names only the first route's."""
    methods = {
        str(method)
        for method in HTTPMethod
        for route in request.app.routes
        if route.matches({**request.scope, "method": method})[0] is Match.FULL
    }
    return sorted(methods | {"HEAD"} if "GET" in methods else methods)


def install(app: FastAPI) -> None:
    @app.exception_handler(NearkinError)
    async def refused(_: Request, error: NearkinError) -> Response:
        return problem(error.status, str(error))

    @app.exception_handler(HTTPException)
    async def misrouted(request: Request, error: HTTPException) -> Response:
        detail, headers = error.detail, dict(error.headers or {})
        if error.status_code == 404:
            detail = "There is nothing at this path. /docs lists the paths."
        elif error.status_code == 405 and "Allow" in headers:
            headers["Allow"] = ", ".join(_methods(request))
            detail = f"This path takes {headers['Allow']}, not {request.method}."
        return problem(error.status_code, detail, headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        faults = (f"`{fault['loc'][-1]}`: {fault['msg']}." for fault in error.errors())
        return problem(422, " ".join(faults))
