"""Telling JSON from other files, and parsing it within the limits."""

import re
from codecs import BOM_UTF8
from typing import Any

import orjson

from schemas.limits import Limits
from service.core.errors import UnreadableError
from service.core.messages import Upload
from service.intake.bodies import essence
from service.tables.read.json_limits import check_json
from service.tables.read.json_tables import parse_json

# What curl and other clients say when they were not told what the body is.
_VAGUE_TYPES = ("", "application/x-www-form-urlencoded", "application/octet-stream", "text/plain")
# The second half tells a list from a CSV header such as `[mm],[kg]`.
_JSON_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:\{|\[\s*+(?:[-\[\]{\"\d]|null|true|false|NaN|\Z))"
)
_SECOND_LINE = re.compile(rb"\s*+[^\n]*+(?:(?<=[\]}])|(?<=[\]}]\r))\n\s*+[\[{]")


def is_json(upload: Upload) -> bool:
    """Whether this is a single JSON document, as opposed to JSON Lines or another table file."""
    label = essence(upload.media_type)
    declared = label == "application/json" or label.endswith("+json")
    sniffed = label in _VAGUE_TYPES and _JSON_START.match(upload.content)
    return bool(declared or sniffed) and not _SECOND_LINE.match(upload.content)


def load_json(content: bytes, limits: Limits) -> Any:
    content = content.removeprefix(BOM_UTF8)
    check_json(content, limits)
    try:
        return parse_json(content)
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 1, 0) : error.pos + 9]
        fix = (
            "JSON has no NaN or Infinity: write null for a missing cell"
            if "NaN" in near or "Infinity" in near
            else "If it is a table file, send it with curl's --data-binary and its own Content-Type"
        )
        raise UnreadableError(
            f"The JSON is not valid at line {error.lineno}, column {error.colno}: "
            f"{error.msg}. {fix}."
        ) from None
