"""A submission's bytes become validated options and untyped tables.

However a request was sent, it is first unpacked into the same two things: options as JSON values,
and tables not yet read (`sources`). Text from a query or form is converted to the JSON value that
its schema asks for (`params`), so one strict validation serves all three ways (`validation`).
Tables are read last, as the options say how, and a bad option is then refused at no cost.
"""

from dataclasses import replace

from schemas.limits import Limits
from schemas.options import Options
from schemas.registry import OPERATIONS
from schemas.tables import ReadOptions
from service.core.errors import UnusableError
from service.core.messages import Submission
from service.intake.negotiation import choose_format
from service.intake.sources import assign, read_all, unpack
from service.intake.validation import validate
from service.storage.library import Library
from service.tables.raw_table import RawTable
from service.tasks.plan import Inputs


def parse(submission: Submission, library: Library, limits: Limits) -> tuple[Options, Inputs]:
    operation = OPERATIONS[submission.operation]
    kind, owner = operation.options, submission.owner
    given, sources = unpack(submission, kind, kind.tables, limits)
    options = validate(kind, given)
    inputs = Inputs(
        raw_tables={},
        format=choose_format(options.format, submission.accept, operation.formats),
        model=library.load_model(owner, submission.model_id) if submission.model_id else None,
    )
    raw_tables, datasets = (
        read_all(group, options, limits, lambda id: library.load_dataset(owner, id))
        for group in assign(sources, kind.tables)
    )
    return options, replace(inputs, raw_tables=raw_tables, datasets=datasets)


def parse_dataset(submission: Submission, limits: Limits) -> RawTable:
    """The one table of a request to store it."""

    def refuse_stored(_: str) -> RawTable:
        raise UnusableError("That dataset is stored already. Send a table, not a dataset's id.")

    given, sources = unpack(submission, ReadOptions, ("data",), limits)
    options = validate(ReadOptions, given)
    named, _ = assign(sources, ("data",))
    return Inputs(read_all(named, options, limits, refuse_stored)).data
