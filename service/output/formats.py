"""An outcome as the bytes of the format that was asked for."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from schemas.catalog import MEDIA_TYPES
from schemas.options import TABLE_FORMATS, Format, Options
from schemas.results import PER_ROW, Result
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.messages import MODEL_HEADER, WARNINGS_HEADER, Buffer, Reply
from service.output import tables, xlsx
from service.output.array_json import PIECE_CELLS, array_text, matrix_pieces
from service.tasks.plan import Extent, Outcome

_DRAWING_SECONDS = {"svg": 0.3, "png": 0.3, "html": 1.5}


def cost(format: Format, extent: Extent) -> Cost:
    """What rendering adds to a task. Refuses an answer that the format can't hold."""
    if format == "xlsx":
        return xlsx.sheet_cost(extent)
    return Cost(_DRAWING_SECONDS.get(format, 0))


def render(outcome: Outcome, options: Options, format: Format, context: Context) -> Reply:
    rest = None
    if format == "json":
        content, rest = _json(outcome.result, context)
    elif format in TABLE_FORMATS:
        content = tables.write(outcome, format, context)
    elif format == "npy" and outcome.array is not None:
        content = _npy(outcome.array)
    elif format == "html":
        from service.output import report  # matplotlib is slow to import

        content = report.render(outcome, getattr(options, "title", None), context)
    elif format in ("svg", "png"):
        from service.output import plots

        plot, width = getattr(options, "plot", None), getattr(options, "width", None)
        content = plots.render(outcome, plot, width, format, context)
    else:
        raise UnusableError(f"This answer has no {format} form. Use format=json.")
    media_type = MEDIA_TYPES[format]
    if media_type.startswith("text/"):
        media_type += "; charset=utf-8"
    return Reply(content, media_type, _headers(outcome.result), rest)


def _headers(result: Result) -> tuple[tuple[str, str], ...]:
    """What a caller must not miss, whatever the format."""
    headers = []
    if (model := getattr(result, "model", None)) is not None:
        headers.append((MODEL_HEADER, model.id))
    if codes := dict.fromkeys(warning.code for warning in result.warnings):
        headers.append((WARNINGS_HEADER, ", ".join(codes)))
    return tuple(headers)


def _json(result: Result, context: Context) -> tuple[bytes, Iterator[Buffer] | None]:
    """The text or, with a large matrix, the text up to its first row and then the rest."""
    fields = result.model_dump(exclude=set(PER_ROW) if getattr(result, "dataset", None) else None)
    if np.size(fields.get("matrix", ())) <= PIECE_CELLS:
        return _dumps(fields), None
    pieces = matrix_pieces(fields.pop("matrix"), context)
    return _dumps(fields)[:-1] + b',"matrix":[', chain(pieces, [b"]}"])


def _dumps(value: object) -> bytes:
    return orjson.dumps(value, default=_writable, option=orjson.OPT_NON_STR_KEYS)


def _writable(value: Any) -> object:
    """orjson hands back NumPy's arrays and scalars."""
    return orjson.Fragment(array_text(value)) if value.ndim else value.item()


def _npy(array: NDArray[Any]) -> bytes:
    file = BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
