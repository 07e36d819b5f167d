"""The three ways of sending tables and options, in OpenAPI."""

from typing import Any

from api.openapi.examples import EXAMPLES
from schemas.catalog import FILE_TYPES
from schemas.registry import OPERATIONS
from schemas.tables import ReadOptions, StoreOptions
from service.intake.fields import (
    JsonSchema,
    branches,
    describe_option,
    flat_fields,
    members,
    scalars,
)

REFERENCE = "#/components/schemas/{model}"
BINARY = {"type": "string", "format": "binary"}

_CELL = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
_VECTOR = {"type": "array", "items": {"type": "number"}, "description": "A vector."}
_OBJECT = {
    "type": "object",
    "additionalProperties": True,
    "description": "A sparse vector, as `indices`, `values` and perhaps `size`; or, beside a "
    "vector, further columns.",
}
_ANY_CELL = {"anyOf": [*_CELL, _VECTOR, _OBJECT]}
_ROW = {"type": "array", "items": _ANY_CELL}
_TABLES = {
    "data": "The table.",
    "query": "Further rows, with the columns of `data`, to answer about.",
    "datasets": "Several tables in place of `data`, each under its name or its file's name.",
}
_JOB_HEADERS = {
    "Prefer": "`respond-async` makes the request a job and answers 202. With `respond-async, "
    "wait=10`, a job that ends within 10 seconds answers with its result instead.",
    "Idempotency-Key": "Makes retries safe: the same request with the same key is the same job.",
}
# Swagger UI lists parameters in order, so those that callers most often want come first.
_LEADING = ("algorithm", "algorithms", "metric", "metrics", "k", "target", "labels", "format")


def reference(model: str) -> JsonSchema:
    return {"$ref": REFERENCE.format(model=model)}


def describe(name: str) -> dict[str, Any]:
    """The `parameters` and `requestBody` of an operation, or of storing a `dataset`."""
    example = EXAMPLES[name]
    parameters = [_parameter(option, schema) for option, schema in _fields(name).items()]
    for parameter in parameters:
        if parameter["name"] in example.needed:
            parameter["example"] = example.options[parameter["name"]]
    if name in OPERATIONS:
        stored = {"type": "string", "description": "The id of a stored dataset, as `data`."}
        parameters.append(_parameter("dataset", stored))
    parameters += [
        {"name": header, "in": "header", "description": text, "schema": {"type": "string"}}
        for header, text in _JOB_HEADERS.items()
    ]
    content = {
        "application/json": {
            "schema": reference(f"{name.title()}Request"),
            "example": example.json,
        },
        "multipart/form-data": {"schema": reference(f"{name.title()}Upload")},
        "text/csv": {"schema": {"type": "string"}, "example": example.csv},
        "application/octet-stream": {"schema": BINARY},
    }
    about = (
        "Tables and options as JSON; a form, which may also carry the query's options as fields; "
        f"or a table file ({', '.join(FILE_TYPES)})."
    )
    return {"parameters": parameters, "requestBody": {"description": about, "content": content}}


def components() -> dict[str, JsonSchema]:
    """The schemas that the bodies refer to."""
    table = reference("Table")
    by_name = {"type": "object", "additionalProperties": table}
    files = {"type": "array", "items": BINARY}
    bodies = {}
    for name in (*OPERATIONS, "dataset"):
        options = {option: _without_default(own) for option, own in _fields(name).items()}
        bodies[f"{name.title()}Request"] = _closed(**_tables(name, table, by_name), **options)
        # Files only: Swagger UI would fill every other field with a made-up value.
        bodies[f"{name.title()}Upload"] = {
            "type": "object",
            "properties": _tables(name, BINARY, files),
        }
    return bodies | {
        "Table": {
            "description": "A list of rows, of records or of one column's cells; column names "
            "with rows; or a stored dataset. `null` is a missing cell, and a list of numbers in a "
            "cell is a vector. Also read, though not spelt out here: a list for each column by "
            "its name, the layouts of pandas' `to_json`, and the answers of vector stores.",
            "anyOf": [
                {"type": "array", "items": {"anyOf": [_ROW, reference("Record"), *_CELL]}},
                reference("NamedRows"),
                reference("StoredTable"),
            ],
        },
        "Record": {"type": "object", "additionalProperties": _ANY_CELL},
        "NamedRows": _closed(
            columns={"type": "array", "items": {"type": "string"}},
            rows={"type": "array", "items": _ROW},
        )
        | {"required": ["columns", "rows"]},
        "StoredTable": _closed(dataset={"type": "string"}) | {"required": ["dataset"]},
    }


def _without_default(schema: JsonSchema) -> JsonSchema:
    rest = {key: value for key, value in schema.items() if key != "default"}
    return rest | {"description": describe_option(schema)}


def _closed(**properties: JsonSchema) -> JsonSchema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _fields(name: str) -> dict[str, JsonSchema]:
    fields = flat_fields(OPERATIONS[name].options if name in OPERATIONS else StoreOptions)
    leading = [option for option in _LEADING if option in fields]
    trailing = list(ReadOptions.model_fields)
    middle = [option for option in fields if option not in leading + trailing]
    ordered = {option: fields[option] for option in leading + middle + trailing}
    if "format" in ordered:
        formats = {"type": "string", "enum": list(OPERATIONS[name].formats)}
        ordered["format"] = formats | {"description": fields["format"]["description"]}
    return ordered


def _tables(name: str, one: JsonSchema, several: JsonSchema) -> dict[str, JsonSchema]:
    return {
        table: (several if table == "datasets" else one) | {"description": _TABLES[table]}
        for table in (OPERATIONS[name].options.tables if name in OPERATIONS else ("data",))
    }


def _parameter(name: str, schema: JsonSchema) -> dict[str, Any]:
    """An option as the query spells it. A `default` would be sent, and clash with the body."""
    description, forms = describe_option(schema), scalars(schema)
    if not forms:
        container = branches(schema)[0]
        items = scalars(members(container))
        if not items:
            forms, description = [{"type": "string"}], f"{description} As JSON text."
        elif container["type"] == "array":
            forms = [{"type": "array", "items": _one_of(items)}]
        else:
            forms = [{"type": "array", "items": {"type": "string"}}]
            description += " One `column:value` for each column."
    return {"name": name, "in": "query", "description": description, "schema": _one_of(forms)}


def _one_of(forms: list[JsonSchema]) -> JsonSchema:
    """Swagger UI has no input for a union, and in a query everything is text anyway."""
    if len(forms) > 1:
        return {"type": "string"}
    return {key: value for key, value in forms[0].items() if key not in ("default", "description")}
