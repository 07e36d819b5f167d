"""A request to store a table."""

from collections.abc import Callable

from schemas.limits import Limits
from schemas.resources import DatasetInfo
from schemas.tables import ReadOptions
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.core.messages import Submission
from service.intake.multipart import split_form
from service.intake.sources import assign, read_all, unpack
from service.intake.validation import validate
from service.storage.library import Library
from service.tables.partitions import split
from service.tables.raw_table import RawTable
from service.tasks.plan import Inputs


def plan_storing(
    submission: Submission, library: Library, context: Context
) -> tuple[Cost, Callable[[], DatasetInfo]]:
    table, writer = _parse(submission, context.limits), library.new_dataset(submission.owner)
    pieces = enumerate(split(table, context.limits.max_partition_cells))
    return Cost(), lambda: writer.commit([writer.write(*piece) for piece in pieces])


def _parse(submission: Submission, limits: Limits) -> RawTable:
    def refuse_stored(_: str) -> RawTable:
        raise UnusableError("That dataset is stored already. Send a table, not a dataset's id.")

    given, sources = unpack(split_form(submission, limits), ReadOptions, ("data",), limits)
    options = validate(ReadOptions, given)
    named, _ = assign(sources, ("data",))
    return Inputs(read_all(named, options, limits, refuse_stored)).data
