"""An operation of the registry in OpenAPI: its headers and its answers."""

from collections.abc import Iterable
from typing import Any

from api.openapi import requests
from schemas.catalog import MEDIA_TYPES
from schemas.options import Format
from schemas.registry import OPERATIONS
from service.core.messages import MODEL_HEADER, WARNINGS_HEADER
from service.intake.fields import JsonSchema

_TEXT = {"type": "string"}
_ANSWER_HEADERS = {
    MODEL_HEADER: "The id of the model kept by `save=true`.",
    WARNINGS_HEADER: "The codes of the warnings, comma-separated.",
}


def describe(name: str, job: dict[str, Any]) -> dict[str, Any]:
    """`job` is the content of a job's description, which a 202 carries."""
    operation = OPERATIONS[name]
    request = requests.describe(name)
    if name == "predict":
        model = {"name": "id", "in": "path", "description": "The model's id.", "required": True}
        request["parameters"].insert(0, model | {"schema": _TEXT})
    return {
        "operationId": name,
        "tags": ["operations"],
        "summary": operation.summary,
        **request,
        "responses": {
            "200": _answer(operation.formats, requests.reference(operation.result.__name__)),
            "202": {
                "description": "The job was accepted.",
                "headers": {"Location": {"description": "Where to follow it.", "schema": _TEXT}},
                "content": job,
            },
        },
    }


def describe_file(name: str, job: dict[str, Any]) -> dict[str, Any]:
    """The same operation for generated clients, which decode every answer of a path alike."""
    endpoint = describe(name, job)
    for parameter in endpoint["parameters"]:
        if parameter["name"] == "format":
            parameter["required"] = True
    return endpoint | {
        "operationId": f"{name}_file",
        "tags": ["files"],
        "summary": f"{endpoint['summary']}, answered as bytes",
        "responses": endpoint["responses"] | {"200": file_answer()},
    }


def file_answer() -> dict[str, Any]:
    return _answer((), {}) | {"content": {"application/octet-stream": {"schema": requests.BINARY}}}


def any_answer() -> dict[str, Any]:
    """The result of a job, which may be any operation's, or what it stored."""
    stored = [requests.reference(model) for model in ("ModelInfo", "DatasetInfo")]
    return _answer(MEDIA_TYPES, {"anyOf": [requests.reference("OperationResult"), *stored]})


def any_result() -> JsonSchema:
    results = {name: requests.reference(own.result.__name__) for name, own in OPERATIONS.items()}
    mapping = {name: reference["$ref"] for name, reference in results.items()}
    return {
        "oneOf": list(results.values()),
        "discriminator": {"propertyName": "operation", "mapping": mapping},
    }


def _answer(formats: Iterable[Format], result: JsonSchema) -> dict[str, Any]:
    schemas = {"json": result, **dict.fromkeys(("parquet", "xlsx", "npy", "png"), requests.BINARY)}
    return {
        "description": "The answer, in the format asked for by `format` or `Accept`.",
        "headers": {
            header: {"description": text, "schema": _TEXT}
            for header, text in _ANSWER_HEADERS.items()
        },
        "content": {
            MEDIA_TYPES[format]: {"schema": schemas.get(format, _TEXT)} for format in formats
        },
    }
