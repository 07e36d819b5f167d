"""The JSON schema of each option under its flat name, derived from the nested option classes."""

from functools import cache
from typing import Any

from schemas.base import Schema
from schemas.options import choices_of

JsonSchema = dict[str, Any]

_CONTAINERS = ("array", "object")


@cache
def own_fields(model: type[Schema]) -> dict[str, JsonSchema]:
    """The model's own options. A choice (`metric`) is just the name of an alternative."""
    document = model.model_json_schema()
    fields = {}
    for name, schema in document["properties"].items():
        if alternatives := choices_of(model).get(name):
            schema = {
                "type": "string",
                "enum": sorted(alternatives, key=lambda choice: choice != "auto"),
                "default": "auto",
                "description": schema.get("description", ""),
            }
        fields[name] = _standalone(schema, document.get("$defs", {}))
    return fields


@cache
def flat_fields(model: type[Schema]) -> dict[str, JsonSchema]:
    """The model's own options and those of every alternative of its choices."""
    fields = dict(own_fields(model))
    for choice, alternatives in choices_of(model).items():
        variants: dict[str, dict[str, JsonSchema]] = {}
        for alternative, kind in alternatives.items():
            for name, schema in own_fields(kind).items():
                if name != choice:
                    variants.setdefault(name, {})[alternative] = schema
        fields |= {name: _merged(choice, takers) for name, takers in variants.items()}
    return fields


def branches(schema: JsonSchema) -> list[JsonSchema]:
    """The forms that a value may take, null aside."""
    if nested := schema.get("anyOf") or schema.get("oneOf"):
        return [branch for option in nested for branch in branches(option)]
    return [] if schema.get("type") == "null" else [schema]


def scalars(schema: JsonSchema) -> list[JsonSchema]:
    """The forms of a value that plain text can spell."""
    return [form for form in branches(schema) if form.get("type") not in _CONTAINERS]


def members(container: JsonSchema) -> JsonSchema:
    """The schema of a list's items or a map's values."""
    inner = container.get("items") or container.get("additionalProperties")
    return inner if isinstance(inner, dict) else {}


def describe_option(schema: JsonSchema) -> str:
    """The description with the default, for places where a `default` key would get it sent."""
    text: str = schema.get("description", "")
    default = schema.get("default")
    if default is None:
        return text
    return f"{text} Default: {str(default).lower() if isinstance(default, bool) else default}."


def _merged(choice: str, takers: dict[str, JsonSchema]) -> JsonSchema:
    """One schema for an option of several alternatives.

    It has no `default`: clients send documented defaults, which other alternatives would refuse.
    """
    meanings: dict[str, list[str]] = {}
    forms: list[JsonSchema] = []
    for alternative, schema in takers.items():
        meanings.setdefault(describe_option(schema), []).append(alternative)
        for branch in branches(schema):
            form = {key: branch[key] for key in branch if key not in ("default", "description")}
            if form not in forms:
                forms.append(form)
    description = " ".join(
        f"With {choice}={', '.join(names)}: {meaning}" for meaning, names in meanings.items()
    )
    return (forms[0] if len(forms) == 1 else {"anyOf": forms}) | {"description": description}


def _standalone(node: Any, definitions: dict[str, JsonSchema]) -> Any:
    """A copy with references filled in, and without the titles that pydantic makes up."""
    if isinstance(node, list):
        return [_standalone(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    if "const" in node:
        # Client generators stumble over a `const` in a union.
        node = node | {"enum": [node["const"]]}
    return {
        key: _standalone(value, definitions)
        for key, value in node.items()
        if key not in ("$ref", "const", "discriminator", "title")
    }
