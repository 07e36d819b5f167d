"""The way in: a file or a JSON value becomes a `RawTable`."""

import io
import re
from dataclasses import replace

import orjson

from schemas.limits import Limits
from schemas.tables import Reading, ReadOptions
from service.core.errors import UnreadableError, UnsupportedError
from service.core.messages import Upload
from service.tables.raw_table import RawTable
from service.tables.read.binary import read_arrow, read_npy, read_parquet
from service.tables.read.delimited import read_delimited
from service.tables.read.dialect import to_utf8
from service.tables.read.json_tables import read_json
from service.tables.read.workbook import read_workbook
from service.tables.size_limits import check_cells

__all__ = ["is_columnar", "read_file", "read_json"]

_MAGIC = {
    "npy": (b"\x93NUMPY",),
    "parquet": (b"PAR1\x15",),
    "arrow": (b"ARROW1\0", b"\xff\xff\xff\xff"),
    "xlsx": (b"PK\x03\x04",),
}
_BINARY_READERS = {"npy": read_npy, "parquet": read_parquet, "arrow": read_arrow}
_CLAIMS = {
    "npy": re.compile(r"x-npy|\.npy$"),
    "parquet": re.compile(r"[-./]parquet($|[ ;])"),
    "arrow": re.compile(r"apache\.arrow|\.(arrow|feather)$"),
    "xlsx": re.compile(r"spreadsheetml|\.xlsx$"),
    "json": re.compile(r"ndjson|jsonl|json-?lines|\.json$"),
}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook. Save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Send it with `Content-Encoding: gzip`, or unpack it",
    b"%PDF-": "a PDF document. Send the table as CSV or xlsx",
}
_JSON_START = re.compile(
    # After a comment or a code fence it is faulty JSON, but still no CSV.
    rb"(\xef\xbb\xbf)?\s*+((//|#|```)[^\n]*+\s++)*"
    rb'(\{\s*["}]|\[\s*([\[\]{"]|(null|true|false|[-\d.eE+]+)\s*,))'
)


def read_file(upload: Upload, options: ReadOptions, limits: Limits) -> RawTable:
    match _format_of(upload):
        case "csv":
            return read_delimited(upload, options, limits)
        case "xlsx":
            return read_workbook(upload.content, options, limits)
        case "json":
            raw = _read_json_file(upload, options, limits)
        case kind:
            raw = _BINARY_READERS[kind](upload.content, limits)
    # A stored dataset is typed later, with the options that it was uploaded with.
    typing = {"date_order": options.date_order, "missing_values": options.missing_values}
    return replace(raw, reading=raw.reading and raw.reading.model_copy(update=typing))


def is_columnar(content: bytes) -> bool:
    return content.startswith(_MAGIC["parquet"] + _MAGIC["arrow"])


def _format_of(upload: Upload) -> str:
    """The content decides, as clients label files carelessly; a label only names the error."""
    content = upload.content
    for kind, magic in _MAGIC.items():
        if content.startswith(magic):
            return kind
    for start, what in _FOREIGN.items():
        if content.startswith(start):
            raise UnsupportedError(f"The file is {what}.")
    label = f"{upload.media_type} {upload.filename}".lower()
    if _JSON_START.match(content, 0, 1000) and not re.search(r"[/.][ct]sv\b", label):
        return "json"
    claimed = next((kind for kind, claim in _CLAIMS.items() if claim.search(label)), "csv")
    if claimed in _MAGIC:
        raise UnreadableError(
            f"The file is labelled as {claimed}, but its content is not. Send the file unchanged "
            "(with curl, `--data-binary`), or correct its name or Content-Type."
        )
    return claimed


def _read_json_file(upload: Upload, options: ReadOptions, limits: Limits) -> RawTable:
    content, _ = to_utf8(upload, options.encoding)
    if len(content) > limits.max_cells:
        check_cells(content.count(b","), limits)
    try:
        value, kind = orjson.loads(content), "json"
        if isinstance(value, dict) and value.keys() != {"columns", "rows"}:
            value, kind = [value], "jsonl"
    except orjson.JSONDecodeError as error:
        # JSON Lines fail as one document only where their second line starts.
        if error.colno > 1 and not error.doc[: error.pos].rstrip(" \t").endswith(("\n", "\r")):
            raise _invalid(error.lineno, error) from error
        value, kind = _json_lines(content, limits), "jsonl"
    return replace(read_json(value, limits), reading=Reading(format=kind))


def _json_lines(content: bytes, limits: Limits) -> list[object]:
    check_cells(content.count(b"\n"), limits)
    rows = []
    for number, line in enumerate(io.BytesIO(content), 1):
        try:
            if line.strip():
                rows.append(orjson.loads(line))
        except orjson.JSONDecodeError as error:
            raise _invalid(number, error) from error
    return rows


def _invalid(line: int, error: orjson.JSONDecodeError) -> UnreadableError:
    return UnreadableError(
        f"Line {line:,} is not valid JSON at character {error.colno:,}: {error.msg}. Send one "
        "table, or one record on each line (with curl, `--data-binary` keeps the line ends)."
    )
