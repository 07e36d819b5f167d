"""The way in: a submission to its options and tables."""

from dataclasses import replace
from hashlib import sha256

from schemas.limits import Limits
from schemas.options import Options, ReportOptions
from schemas.registry import OPERATIONS
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.messages import Submission
from service.intake.bodies import gunzip
from service.intake.multipart import split_form
from service.intake.negotiation import choose_format
from service.intake.sources import assign, file_name, read_all, unpack
from service.intake.validation import validate
from service.storage import model_file
from service.storage.accounts import digest
from service.storage.library import Library
from service.tasks.model import Model
from service.tasks.model_import import read_model
from service.tasks.plan import Inputs


def parse(submission: Submission, library: Library, limits: Limits) -> tuple[Options, Inputs]:
    operation = OPERATIONS[submission.operation]
    kind, owner = operation.options, submission.owner
    given, sources = unpack(split_form(submission, limits), kind, kind.tables, limits)
    options = validate(kind, given)
    if isinstance(options, ReportOptions) and options.title is None:
        options = options.model_copy(update={"title": file_name(sources)})
    model_id = submission.model_id or getattr(options, "align_to", None)
    inputs = Inputs(
        raw_tables={},
        format=choose_format(options.format, submission.accept, operation.formats),
        model=library.load_model(owner, model_id) if model_id else None,
    )
    raw_tables, datasets = (
        read_all(group, options, limits, lambda id: library.load_dataset(owner, id))
        for group in assign(sources, kind.tables)
    )
    return options, replace(inputs, raw_tables=raw_tables, datasets=datasets)


def parse_model(submission: Submission, context: Context) -> Model:
    """The model file that is the body, or a form's only file."""
    limits = context.limits
    submission = split_form(submission, limits)
    files = [upload for upload in (submission.body, *submission.files) if upload]
    if len(files) != 1 or submission.params:
        raise UnusableError("Send one model file as the body, without options.")
    content = gunzip(files[0].content, limits)
    Cost(memory=5 * len(content), remedy="Import a smaller model").check(limits)
    return read_model(*model_file.unpack(content), context)


def fingerprint(submission: Submission, limits: Limits) -> str:
    """The same for the same request, whatever its form's boundary and however it was gzipped."""
    submission = split_form(submission, limits)
    uploads = [
        (
            each.field,
            each.filename,
            each.media_type,
            sha256(gunzip(each.content, limits)).hexdigest(),
        )
        for each in (submission.body, *submission.files)
        if each
    ]
    asked = submission.operation, submission.model_id, submission.params, submission.accept
    return digest(ascii((*asked, uploads)))
