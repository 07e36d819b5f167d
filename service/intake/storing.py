"""A request to store rows, as a new dataset or as a further part of one.

Its files are read in batches where their format allows, and each batch is stored before the next
is read. Nothing is visible until the last has been.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from math import inf

from schemas.limits import Limits
from schemas.resources import DatasetInfo
from schemas.tables import ReadOptions, StoreOptions
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import NearkinError, NoRowsError, UnusableError
from service.core.messages import Submission, Upload
from service.core.phrases import quoted
from service.intake.bodies import GZIP_MAGIC, check_body_size
from service.intake.documents import is_json, load_json
from service.intake.locations import SourceFile, find_files
from service.intake.sources import assign, read_all, unpack
from service.intake.uploads import OpenUpload, open_uploads
from service.intake.validation import validate
from service.storage.datasets import PartWriter
from service.storage.library import Library
from service.storage.spool import Spool
from service.tables import settling
from service.tables.partitions import Heading, Written, count_cells, split
from service.tables.raw_table import RawTable
from service.tables.read.batches import read_batches
from service.tables.read.json_tables import is_table
from service.tables.read.records import unwrapped
from service.tables.size_limits import check_part
from service.tables.typing.role_detection import with_vectors
from service.tasks.plan import Inputs

Reader = Callable[[ReadOptions], Iterator[RawTable]]
"""Reads one file from its start."""

_START_BYTES = 1 << 20
"""How much of a file tells its format."""
_CELLS_PER_SECOND = 5e6
_UNBOUNDED = 2**62


def plan_storing(
    submission: Submission, library: Library, context: Context
) -> tuple[Cost, Callable[[], DatasetInfo]]:
    owner, id = submission.owner, submission.dataset_id
    writer = library.add_to_dataset(owner, id) if id else library.new_dataset(owner)
    if done := writer.committed():  # Before a crash.
        return Cost(), lambda: done
    part = _Part(writer, context)
    if id:
        dataset = library.open_dataset(owner, id)
        part.name = f"part {library.describe(DatasetInfo, owner, id).parts + 1:,}"
        part.before, part.heading = len(dataset.rows), dataset.heading
        if part.heading.kinds is None:  # The dataset is of an older format, or holds an answer.
            kinds = (settling.kinds_of(dataset.read(at)) for at in range(part.before))
            part.heading = part.heading.with_kinds(settling.common_kinds(kinds))
    with ExitStack() as stack:
        submission, uploads = open_uploads(submission, Spool(library.store), context.limits, stack)
        options, read = _parse(submission, uploads, context.limits)
        if options.url is not None:
            files = find_files(options.url, submission.sources, library.store.url)
            return Cost(seconds=inf), lambda: part.store(part.taken_in(files, options))
        tables = part.sent(read, options, stack.pop_all())
        # The first is read now, so that a small job with a bad table is refused, not accepted.
        first = list(islice(tables, 1))
    cost = Cost(seconds=sum(map(count_cells, first)) / _CELLS_PER_SECOND)
    return cost, lambda: part.store(chain(_emptying(first), tables))


def _emptying(tables: list[RawTable]) -> Iterator[RawTable]:
    """So that the list keeps none alive."""
    while tables:
        yield tables.pop()


@dataclass
class _Part:
    writer: PartWriter
    context: Context
    name: str = ""
    before: int = 0
    """How many partitions the dataset has already."""
    heading: Heading | None = None
    """Of all rows so far."""

    def store(self, tables: Iterator[RawTable]) -> DatasetInfo:
        cells, written = self.context.limits.max_partition_cells, list[Written]()
        with self.writer.tidying():
            for raw in tables:
                for piece in split(raw, cells):
                    written.append(self.writer.write(len(written), piece))
                    self.writer.check_room(written, self.before)
            if not written:
                raise NoRowsError("The table has no rows. Send at least one.")
            return self.writer.commit(written, self.heading)

    def sent(self, read: Reader, options: ReadOptions, files: ExitStack) -> Iterator[RawTable]:
        cells = 0
        with files:
            for raw in self._settled(read, options, ""):
                check_part(cells := cells + count_cells(raw), self.context.limits)
                yield raw

    def taken_in(self, files: list[SourceFile], options: ReadOptions) -> Iterator[RawTable]:
        limits = self.context.limits
        unbounded = limits.model_copy(update={"max_body_bytes": _UNBOUNDED})
        for done, file in enumerate(files):
            self.context.checkpoint(done / len(files))
            with ExitStack() as stack:
                with self._naming(file.name):
                    label = Upload(b"", filename=file.name.removesuffix(".gz"))
                    upload = OpenUpload(label, file.open(stack)).gunzip(unbounded, stack)
                tables = self._settled(_reader(upload, limits, unbounded), options, file.name)
                try:
                    first = list(islice(tables, 1))
                except NoRowsError:  # Spark and its like leave files with only a header.
                    continue
                yield from chain(_emptying(first), tables)

    def _settled(self, read: Reader, options: ReadOptions, file: str) -> Iterator[RawTable]:
        with self._naming(file):
            if (earlier := self.heading) is None:
                batches = settling.widening(read(options))
            else:
                batches = read(options := settling.options_for_part(options, earlier))
                first = list(islice(batches, 1))
                if first and settling.starts_with_names(first[0], earlier):
                    first, batches = [], read(options.model_copy(update={"header": True}))
                batches = settling.widening(chain(_emptying(first), batches))
                batches = settling.conforming(batches, earlier)
            for raw in batches:
                kinds = settling.kinds_of(raw), getattr(self.heading, "kinds", ())
                self.heading = Heading.of(raw).with_kinds(settling.common_kinds(kinds))
                yield raw

    @contextmanager
    def _naming(self, file: str) -> Iterator[None]:
        try:
            yield
        except NearkinError as error:
            if not (names := ", ".join(filter(None, [self.name, file and f"file {quoted(file)}"]))):
                raise
            raise type(error)(f"In {names}: {error} No rows were added.") from None


def _parse(
    submission: Submission, uploads: list[OpenUpload], limits: Limits
) -> tuple[StoreOptions, Reader]:
    """A lone table file is left unread: its start stands in for it."""
    starts = [upload.read(_START_BYTES) for upload in uploads]
    is_lone = len(starts) == 1 and not is_json(starts[0])
    is_lone = is_lone and not starts[0].content.startswith(GZIP_MAGIC)
    sent = starts if is_lone else [upload.read() for upload in uploads]
    if submission.body:
        submission = replace(submission, body=sent[0])
    else:
        submission = replace(submission, files=tuple(sent))
    given, sources = unpack(submission, StoreOptions, ("data",), limits)
    options, (named, _) = validate(StoreOptions, given), assign(sources, ("data",))
    if named and options.url is not None:
        raise UnusableError("Send a table or a `url`, not both.")
    table = named.get("data")
    if is_lone and isinstance(table, Upload) and table.content == starts[0].content:
        media_type = "" if "gzip" in table.media_type else table.media_type
        label = replace(table, content=b"", media_type=media_type)
        return options, _reader(OpenUpload(label, uploads[0].file), limits, limits)
    return options, lambda options: iter([_whole(named, options, limits)])


def _reader(upload: OpenUpload, limits: Limits, in_batches: Limits) -> Reader:
    """`in_batches` are the limits for a file that need not be held whole."""

    def read(options: ReadOptions) -> Iterator[RawTable]:
        start = upload.read(_START_BYTES)
        batches = None if is_json(start) else read_batches(start, upload.file, options, in_batches)
        if batches is None:
            check_body_size(upload.size, limits, "The file, which can only be read whole,")
            batches = iter([_whole({"data": _as_table(upload.read(), limits)}, options, limits)])
        for raw in batches:
            yield with_vectors(raw) if options.as_vector else raw

    return read


def _as_table(upload: Upload, limits: Limits) -> object:
    """JSON Lines with a single record look like a JSON document, but one that is no table."""
    if not is_json(upload):
        return upload
    document = load_json(upload.content, limits)
    is_object = isinstance(document, dict) and unwrapped(document) is document
    is_line = b"\n" not in upload.content.strip()
    return [document] if is_object and is_line and not is_table(document) else document


def _whole(named: dict[str, object], options: ReadOptions, limits: Limits) -> RawTable:
    def refuse_stored(_: str) -> RawTable:
        raise UnusableError("That dataset is stored already. Send a table, not a dataset's id.")

    return Inputs(read_all(named, options, limits, refuse_stored)).data
