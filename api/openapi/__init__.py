"""The OpenAPI document.

FastAPI describes the resource routes. The operations are described here from the registry
(`operations`), since their options are flat and arrive in three ways. Errors and the key are then
added to both alike. Two kinds of reader shape the document: Swagger UI and generated clients send
every documented default, so options state theirs only in words.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from api.auth import PROTECTED
from api.openapi import operations, requests
from api.routes.operations import path_of
from schemas.base import Schema
from schemas.problems import PROBLEM_MEDIA_TYPE, Problem
from schemas.registry import OPERATIONS

_DESCRIPTION = """\
Any metric under any algorithm. Send a table in one of three ways:

1. **JSON:** `{"data": TABLE, ...options}`.
2. **A file as the body** (CSV, TSV, JSON Lines, xlsx, Parquet, Arrow or `.npy`, gzipped or not),
   with options in the query.
3. **A multipart form,** with a file field for each table and options as fields or in the query.

Choose among them with the media type beside *Request body*. An option has the same name in all
three. Errors are RFC 9457 problem documents whose `detail` names the cause and the fix.
"""

_TAGS = {
    "operations": "Send a table, get an answer.",
    "datasets": "Upload a table once and refer to it by id.",
    "models": "Clusterings and classifiers kept by `save=true`.",
    "jobs": "Operations started with `Prefer: respond-async`.",
    "files": "The operations again, for generated clients that want CSV, npy or a picture.",
    "service": "The catalogue, probes and monitoring.",
}

_ERRORS = {
    "400": "The body can't be read.",
    "401": "The server has keys, and `Authorization` holds none of them.",
    "403": "The server has no keys, and the call came from another host or site, or by a proxy. "
    "Or the server may not read the `url`.",
    "404": "There is no such dataset, model or job.",
    "406": "`Accept` allows none of the operation's formats.",
    "409": "The job has no result yet, or a stored file is damaged.",
    "413": "The body, the result or the memory that the work needs is past a limit.",
    "415": "The file's format or encoding is not supported.",
    "422": "A table, an option or the `Idempotency-Key` can't be used.",
    "429": "This key has its share of the queue. Try again after `Retry-After`.",
    "503": "The server is busy or not ready. Try again after `Retry-After`.",
    "507": "The storage, or this key's quota, is full.",
}


def build(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=_DESCRIPTION,
        routes=app.routes,
        tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
    )
    paths, components = document["paths"], document["components"]
    job = paths["/v1/jobs/{id}"]["get"]["responses"]["200"]["content"]
    paths["/v1/jobs/{id}/result"]["get"]["responses"]["200"] = operations.any_answer()
    paths["/v1/datasets"]["post"] |= requests.describe("dataset")
    part, rows = paths["/v1/datasets/{id}/parts"]["post"], requests.describe("dataset")
    part |= rows | {"parameters": part["parameters"] + rows["parameters"]}
    own = {path_of(name): {"post": operations.describe(name, job)} for name in OPERATIONS}
    paths["/v1/jobs/{id}/result/file"]["get"]["responses"]["200"] = operations.file_answer()
    files = {
        f"{path_of(name)}/file": {"post": operations.describe_file(name, job)}
        for name in OPERATIONS
    }
    document["paths"] = own | paths | files
    for path, methods in document["paths"].items():
        for method, endpoint in methods.items():
            _add_errors(path, method, endpoint)

    models: list[type[Schema]] = [Problem, *(operation.result for operation in OPERATIONS.values())]
    _, results = models_json_schema(
        [(model, "serialization") for model in models], ref_template=requests.REFERENCE
    )
    schemas = components["schemas"] | results["$defs"] | requests.components()
    schemas["OperationResult"] = operations.any_result()
    # FastAPI's own 422 is never sent.
    components["schemas"] = {
        name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")
    }
    components["responses"] = {f"Problem{status}": _error(status) for status in _ERRORS}
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Only if the server has keys."}
    }
    return document


def _add_errors(path: str, method: str, endpoint: dict[str, Any]) -> None:
    statuses = {"403"} | (endpoint["responses"].keys() & _ERRORS)
    if path.startswith(PROTECTED):
        endpoint["security"] = [{"key": []}, {}]
        statuses |= {"401", "503"}
    if "{id}" in path:
        statuses.add("404")
    # A failed job's result is the problem that the operation would have answered with.
    if method == "post" or "/result" in path:
        statuses |= _ERRORS.keys()
    for status in sorted(statuses):
        endpoint["responses"][status] = {"$ref": f"#/components/responses/Problem{status}"}


def _error(status: str) -> dict[str, Any]:
    response: dict[str, Any] = {
        "description": _ERRORS[status],
        "content": {PROBLEM_MEDIA_TYPE: {"schema": requests.reference("Problem")}},
    }
    if status in ("429", "503"):
        wait = {"description": "Seconds to wait.", "schema": {"type": "integer"}}
        response["headers"] = {"Retry-After": wait}
    return response
