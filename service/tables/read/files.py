"""The way in: a file's format is told from its content, and its reader is called."""

import io
import re
from dataclasses import replace
from pathlib import PurePosixPath
from zipfile import ZipFile

from schemas.limits import Limits
from schemas.tables import ReadOptions
from service.core.errors import UnreadableError, UnsupportedError
from service.core.messages import Upload
from service.core.phrases import listed
from service.tables.raw_table import RawTable
from service.tables.read.arff import read_arff
from service.tables.read.columnar import read_arrow, read_parquet
from service.tables.read.delimited import read_delimited
from service.tables.read.json_tables import read_json, read_json_file
from service.tables.read.library_errors import parsing
from service.tables.read.npy import read_npy
from service.tables.read.sparse import is_svmlight, read_matrix_market, read_npz, read_svmlight
from service.tables.read.workbook import read_workbook
from service.tables.size_limits import check_unpacked

__all__ = ["read_file", "read_json"]

_ARROW_STREAM = b"\xff\xff\xff\xff"
_MAGIC = {
    "npy": (b"\x93NUMPY",),
    "parquet": (b"PAR1\x15",),
    "arrow": (b"ARROW1\0", _ARROW_STREAM),
    "zip": (b"PK\x03\x04",),
    "mtx": (b"%%MatrixMarket",),
    "xls": (b"\xd0\xcf\x11\xe0",),
}
_PLAIN_READERS = {
    "npy": read_npy,
    "parquet": read_parquet,
    "arrow": read_arrow,
    "npz": read_npz,
    "mtx": read_matrix_market,
    "svmlight": read_svmlight,
}
"""Those that take no options."""
_ZIP_MEMBERS = {
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsb",
    "content.xml": "ods",
    "format.npy": "npz",
}
_CLAIMS = {
    "npy": re.compile(r"x-npy|\.npy$"),
    "parquet": re.compile(r"[-./]parquet($|[ ;])"),
    "arrow": re.compile(r"apache\.arrow|\.(arrow|feather)$"),
    "xlsx": re.compile(r"spreadsheetml|\.xlsx$"),
    "json": re.compile(r"ndjson|jsonl|json-?lines|\.json$"),
}
_FOREIGN = {
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": (
        "compressed, and only one layer of zip or gzip is unpacked"
    ),
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype html|html|table|\?xml)[\s>]": "HTML or XML",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"RD[AX][23]\n|X\n\0\0\0": "an R data file",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x80[\x04\x05]\x95": "a Python pickle",
}
_ARFF_START = re.compile(rb"(\xef\xbb\xbf)?(\s*+%[^\n]*+)*+\s*+@relation\s", re.IGNORECASE)
_JSON_START = re.compile(
    # After a comment or a code fence it is faulty JSON, but still no CSV.
    rb"(\xef\xbb\xbf)?\s*+((//|#|```)[^\n]*+\s++)*"
    rb'(\{\s*["}]|\[\s*([\[\]{"]|(null|true|false|[-\d.eE+]+)\s*,))'
)
COMPANION = re.compile(
    r"(\.|readme|licen[cs]e|metadata|index$).*|.*\.(names|md|pdf|html?|docx?)", re.IGNORECASE
)
"""The files that come beside a table in an archive or a folder."""


def read_file(upload: Upload, options: ReadOptions, limits: Limits) -> RawTable:
    if (kind := _format_of(upload, limits)) == "zip":
        upload = _only_table(upload.content)
        kind = _format_of(upload, limits)
    match kind := _with_svmlight(kind, upload, options):
        case "zip":
            raise UnsupportedError("The zip archive holds another. Send the table itself.")
        case "csv":
            return read_delimited(upload, options, limits)
        case "xlsx" | "xlsb" | "xls" | "ods":
            return read_workbook(upload.content, kind, options, limits)
        case "json":
            raw = read_json_file(upload, options, limits)
        case "arff":
            raw = read_arff(upload, options, limits)
        case _:
            raw = _PLAIN_READERS[kind](upload.content, limits)
    return with_typing(raw, options)


def with_typing(raw: RawTable, options: ReadOptions) -> RawTable:
    """A stored dataset is typed later, with the options that it was uploaded with."""
    typing = {"date_order": options.date_order, "missing_values": options.missing_values}
    return replace(raw, reading=raw.reading and raw.reading.model_copy(update=typing))


def format_by_start(start: Upload, options: ReadOptions, limits: Limits) -> str | None:
    """None for a container, or for a stream of Arrow, whose first bytes tell too little."""
    if start.content.startswith((*_MAGIC["zip"], *_MAGIC["xls"], _ARROW_STREAM)):
        return None
    return _with_svmlight(_format_of(start, limits), start, options)


def _with_svmlight(kind: str, upload: Upload, options: ReadOptions) -> str:
    is_sparse = kind == "csv" and options.delimiter is None and is_svmlight(upload.content)
    return "svmlight" if is_sparse else kind


def _format_of(upload: Upload, limits: Limits) -> str:
    """The content decides, as clients label files carelessly; a label only names the error."""
    content = upload.content
    kind = next((kind for kind, magic in _MAGIC.items() if content.startswith(magic)), None)
    if kind == "zip":
        with parsing("zip or xlsx"), ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
            return next(filter(None, map(_ZIP_MEMBERS.get, archive.namelist())), "zip")
    # Other Office files have the same container, without a stream named Workbook or Book.
    if kind == "xls" and "ook\0".encode("utf-16-le") not in content:
        raise UnsupportedError(
            "The file is an Office document, but no workbook, or one with a password. Save the "
            "table as plain xlsx or CSV."
        )
    if kind:
        return kind
    for start, what in _FOREIGN.items():
        if re.match(start, content):
            raise UnsupportedError(f"The file is {what}. Send the table as CSV, xlsx or Parquet.")
    if _ARFF_START.match(content):
        return "arff"
    label = f"{upload.media_type} {upload.filename}".lower()
    if _JSON_START.match(content, 0, 1000) and not re.search(r"[/.][ct]sv\b", label):
        return "json"
    claimed = next((kind for kind, claim in _CLAIMS.items() if claim.search(label)), "csv")
    if claimed not in ("csv", "json"):
        raise UnreadableError(
            f"The file is labelled as {claimed}, but its content is not. Send the file unchanged "
            "(with curl, `--data-binary`), or correct its name or Content-Type."
        )
    return claimed


def _only_table(content: bytes) -> Upload:
    with parsing("zip"), ZipFile(io.BytesIO(content)) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        tables = [name for name in files if not COMPANION.fullmatch(PurePosixPath(name).name)]
        if len(tables := tables or files) != 1:
            raise UnsupportedError(
                f"The file is a zip archive of {listed(tables) or 'no files'}. Send one table."
            )
        return Upload(archive.read(tables[0]), filename=tables[0])
