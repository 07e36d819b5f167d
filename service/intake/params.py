"""Options sent as text, in a query string or a form, become the JSON values they stand for.

Text that doesn't convert is passed on as it is, for validation to refuse in its own words.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from schemas.limits import Limits
from service.core.errors import UnreadableError, UnusableError
from service.intake.documents import load_json
from service.intake.fields import JsonSchema, branches, members, scalars
from service.intake.validation import shown

_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off"), False
)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def convert(
    params: Iterable[tuple[str, str]], fields: dict[str, JsonSchema], limits: Limits
) -> dict[str, Any]:
    grouped: dict[str, list[str]] = {}
    for name, text in params:
        # Forms send the fields that were left blank.
        if text or name not in fields:
            grouped.setdefault(name, []).append(text)
    return {
        name: _value(name, texts, fields[name], limits) if name in fields else texts[0]
        for name, texts in grouped.items()
    }


def _value(name: str, texts: list[str], schema: JsonSchema, limits: Limits) -> Any:
    if forms := scalars(schema):
        if len(set(texts)) > 1:
            raise UnusableError(
                f"`{name}` is given as both {' and '.join(map(shown, sorted(set(texts))[:2]))}. "
                "Send it once."
            )
        return _scalar(texts[0], forms)
    container = branches(schema)[0]
    inner, is_list = scalars(members(container)), container["type"] == "array"
    if len(texts) == 1 and texts[0].lstrip().startswith("[" if is_list else "{"):
        # A column's name may start with a bracket too.
        with suppress(UnreadableError):
            return load_json(texts[0].encode(), limits)
    if not inner:
        example = '[["a","b"],["a","c"]]' if is_list else '{"size":["S","M","L"]}'
        raise UnusableError(f"Outside JSON, `{name}` is given once, as JSON text like {example}.")
    if not is_list:
        return dict(_entry(name, text, inner) for text in texts)
    if all("enum" in form for form in inner):
        texts = [word for text in texts for word in text.split(",")]
    return [_scalar(text, inner) for text in texts]


def _entry(name: str, text: str, forms: list[JsonSchema]) -> tuple[str, Any]:
    key, colon, value = text.rpartition(":")
    if not colon:
        raise UnusableError(
            f"`{name}` got {shown(text)}. Write {name}=COLUMN:VALUE, once for each column."
        )
    return key, _scalar(value.strip(), forms)


def _scalar(text: str, forms: list[JsonSchema]) -> Any:
    if any(form.get("type") == "string" and "enum" not in form for form in forms):
        return text
    types = {form.get("type") for form in forms}
    if "boolean" in types and text.lower() in _FLAGS:
        return _FLAGS[text.lower()]
    if "integer" in types and _INTEGER.fullmatch(text):
        return int(text)
    if types & {"integer", "number"} and _NUMBER.fullmatch(text):
        return float(text)
    return text
