"""Finding the options and the tables in a request, whichever of the three ways it was sent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import parse_qsl

from schemas.base import Schema
from schemas.limits import Limits
from schemas.tables import ReadOptions
from service.core.errors import NearkinError, UnreadableError, UnusableError
from service.core.messages import Submission, Upload
from service.intake.bodies import essence, gunzip
from service.intake.documents import is_json, load_json
from service.intake.fields import flat_fields
from service.intake.params import convert
from service.intake.validation import shown
from service.tables.raw_table import RawTable
from service.tables.read.files import read_file
from service.tables.read.json_tables import is_table, read_json
from service.tables.read.records import unwrapped
from service.tables.typing.role_detection import with_vectors

_FORM = re.compile(rb"(\w{1,40})=[^\r\n]{0,65536}")
_FILE_NAME = re.compile(
    rb"[^\r\n,;\t]{1,255}"
    rb"\.(csv|tsv|txt|jsonl?|xls[xb]?|ods|arff|parquet|arrow|np[yz]|mtx|svm|gz|zip)"
)


@dataclass(frozen=True)
class UnreadTable:
    """A table that has not been read yet."""

    field: str
    content: object
    """An `Upload`, or a parsed JSON TABLE."""
    label: str = ""
    """Its name, should it be one of several datasets."""


def unpack(
    submission: Submission, model: type[Schema], tables: tuple[str, ...], limits: Limits
) -> tuple[dict[str, Any], list[UnreadTable]]:
    """The options as JSON values, and the tables."""
    fields, params = flat_fields(model), list(submission.params)
    document: dict[str, Any] = {}
    sources, spent = [], 0
    for upload in (submission.body, *submission.files):
        if upload is None or not upload.content:
            continue
        content = gunzip(upload.content, limits, spent)
        spent += len(content)
        name = upload.filename.removesuffix(".gz")
        plain = replace(upload, content=content, filename=name)
        if content is not upload.content and "gzip" in upload.media_type:
            plain = replace(plain, media_type="")
        if upload is not submission.body:
            sources.append(UnreadTable(upload.field, plain, PurePosixPath(name).stem))
        elif is_json(plain):
            document = _as_request(load_json(content, limits), {*fields, *tables, "dataset"})
        elif _is_form(plain, {*fields, *tables, "dataset"}):
            params += parse_qsl(content.decode(errors="replace"))
        else:
            sources.append(UnreadTable("data", plain))

    for name, text in params:
        if name == "dataset" and text:
            sources.append(UnreadTable("data", {"dataset": text}, text))
        elif name in tables and text:
            sources.append(UnreadTable(name, Upload(text.encode(), field=name)))
    sources += _take_tables(document, tables)
    options = {
        name: value for name, value in document.items() if value is not None or name not in fields
    }
    texts = [(name, text) for name, text in params if name not in (*tables, "dataset")]
    for name, value in convert(texts, fields, limits).items():
        # Generated clients fill a body with defaults, which say nothing of what the caller wants.
        if name in fields and options.get(name) == fields[name].get("default"):
            options[name] = value
        if options.setdefault(name, value) != value:
            raise UnusableError(
                f"`{name[:60]}` is {shown(options[name])} in the body and {shown(value)} in the "
                "query. Send it once."
            )
    return options, sources


def assign(
    sources: list[UnreadTable], tables: tuple[str, ...]
) -> tuple[dict[str, object], dict[str, object]]:
    """The tables that go by their field's name, and those that are a comparison's datasets."""
    several = "datasets" in tables and [source.field for source in sources] != ["data"]
    named: dict[str, object] = {}
    for source in sources:
        name = source.field
        if several and name in tables:
            name = source.label or name
        elif not several and name not in tables:
            raise UnusableError(
                f"The file field {shown(name)} is not a table of this operation. "
                f"Name it {' or '.join(f'`{table}`' for table in tables)}."
            )
        if name in named:
            fix = "Give each file a name of its own" if several else "Send it once"
            raise UnusableError(f"The table {shown(name)} is given twice. {fix}.")
        named[name] = source.content
    return ({}, named) if several else (named, {})


def file_name(sources: list[UnreadTable]) -> str | None:
    """Of the only table, if it came as a named file. Some clients send its folder too."""
    match sources:
        case [UnreadTable(content=Upload(filename=name))]:
            return PureWindowsPath(name).name or None
    return None


def read_all(
    named: dict[str, object], options: ReadOptions, limits: Limits, load: Callable[[str], RawTable]
) -> dict[str, RawTable]:
    raw_tables = {}
    for name, content in named.items():
        try:
            raw = _read(content, options, limits, load)
            raw_tables[name] = with_vectors(raw) if options.as_vector else raw
        except NearkinError as error:
            if list(named) == ["data"]:
                raise
            raise type(error)(f"In `{name[:60]}`: {error}") from None
    return raw_tables


def _read(
    content: object, options: ReadOptions, limits: Limits, load: Callable[[str], RawTable]
) -> RawTable:
    if isinstance(content, Upload):
        if not content.filename and _FILE_NAME.fullmatch(content.content):
            raise UnreadableError(
                "A file's name was sent, not its contents. With curl, put @ before the name."
            )
        if not is_json(content):
            return read_file(content, options, limits)
        content = load_json(content.content, limits)
    id = dataset_id(content)
    return read_json(content, limits) if id is None else load(id)


def dataset_id(content: object) -> str | None:
    """Of a table that is a stored dataset."""
    if not isinstance(content, dict) or "dataset" not in content or is_table(content):
        return None
    if len(content) > 1 or not isinstance(content["dataset"], str):
        raise UnusableError('A stored table is {"dataset": ID}, with the id as text.')
    return content["dataset"]


def _is_form(body: Upload, names: set[str]) -> bool:
    """Whether a body labelled as a form really is one, as in `curl -d dataset=ID -d k=3`."""
    if essence(body.media_type) != "application/x-www-form-urlencoded":
        return False
    form = _FORM.fullmatch(body.content)
    return form is not None and form[1].decode() in names


def _as_request(document: object, names: set[str]) -> dict[str, Any]:
    """A JSON body as tables and options, although it may be a bare TABLE.

    `names` are the operation's options and tables.
    """
    if isinstance(document, list):
        return {"data": document}
    if not isinstance(document, dict):
        raise UnusableError(f'The body is {shown(document)}. Send {{"data": TABLE, ...options}}.')
    is_export = unwrapped(document) is not document and document.keys() & names <= {"data"}
    if is_export or _is_bare_table(document, names):
        return {"data": document}
    if "rows" in document and "data" not in document:
        table = {key: document.pop(key) for key in ("columns", "rows") if key in document}
        document["data"] = table
    return document


def _is_bare_table(document: dict[str, Any], names: set[str]) -> bool:
    """A request may have the form of a table too: {"labels": [0, 1], "target": [1, 1]}."""
    if not is_table(document):
        return False
    if "data" in document:
        return "schema" in document or {"columns"} == document.keys() - {"data", "index"}
    # A `url` is one text, so any list or object of that name is a column.
    if document.keys() <= names - {"url"} or document.keys() & {"rows", "datasets"}:
        return False
    # In {"points": [[1, 2]]} and {"X": [[1, 2]], "y": [0]}, the table is only misnamed.
    nested = {name for name, cells in document.items() if _starts_nested(cells)}
    return nested != document.keys() and "X" not in nested


def _starts_nested(cells: list[Any] | dict[str, Any]) -> bool:
    return isinstance(next(iter(cells), None), list | dict)


def _take_tables(document: dict[str, Any], tables: tuple[str, ...]) -> list[UnreadTable]:
    """Remove the tables from a JSON body, leaving the options."""
    sources = []
    if (stored := document.pop("dataset", None)) is not None:
        sources.append(UnreadTable("data", {"dataset": stored}))
    for field in tables:
        if (content := document.pop(field, None)) is None:
            continue
        if field != "datasets":
            sources.append(UnreadTable(field, content))
        elif isinstance(content, dict):
            sources += [UnreadTable(field, table, name) for name, table in content.items()]
        else:
            raise UnusableError('`datasets` maps names to tables: {"iris": TABLE, "wine": TABLE}.')
    return sources
