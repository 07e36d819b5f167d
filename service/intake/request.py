"""The way in: a submission to its options and tables."""

from functools import cache, partial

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
from service.intake.sources import assign, dataset_id, file_name, read_all, unpack
from service.intake.validation import validate
from service.storage import model_file
from service.storage.library import Library
from service.tables.raw_table import RawTable
from service.tasks.model import Model
from service.tasks.model_import import read_model
from service.tasks.partitioned.routing import check_loadable, is_streamed, streamed_table
from service.tasks.plan import Inputs


def parse(submission: Submission, library: Library, limits: Limits) -> tuple[Options, Inputs]:
    operation = OPERATIONS[submission.operation]
    kind, owner = operation.options, submission.owner
    given, sources = unpack(split_form(submission, limits), kind, kind.tables, limits)
    options = validate(kind, given)
    if isinstance(options, ReportOptions) and options.title is None:
        options = options.model_copy(update={"title": file_name(sources)})
    model_id = submission.model_id or getattr(options, "align_to", None)
    format = choose_format(options.format, submission.accept, operation.formats)
    if (stores := getattr(options, "store", False)) and format != "json":
        raise UnusableError(
            f"store=true answers in JSON, not {format}. Download the stored table from "
            "/v1/datasets/{id}/data."
        )
    model = library.load_model(owner, model_id) if model_id else None
    (named, several), partitioned = assign(sources, kind.tables), None
    opened, name = cache(partial(library.open_dataset, owner)), streamed_table(options) or ""
    if (id := dataset_id(named.get(name))) and is_streamed(opened(id), options, format, limits):
        partitioned = opened(id)
        del named[name]

    def load(id: str) -> RawTable:
        check_loadable(opened(id), limits)
        return library.load_whole(opened(id))

    raw_tables, datasets = (read_all(group, options, limits, load) for group in (named, several))
    writer = library.new_dataset(owner) if stores else None
    return options, Inputs(raw_tables, datasets, model, format, partitioned, writer)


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
