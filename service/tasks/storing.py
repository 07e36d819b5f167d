"""`store=true`: the answer becomes a dataset, in place of the lists with a value per row."""

from dataclasses import replace

from schemas.results import PER_ROW, DatasetLink
from service.core.errors import UnusableError
from service.tables.partitions import DatasetWriter, Written, split
from service.tables.raw_table import RawTable, raw_table_of
from service.tables.write import frame_of, headers_of
from service.tasks.plan import Outcome


def store(outcome: Outcome, writer: DatasetWriter, partition_cells: int) -> Outcome:
    """Of a table that was in memory."""
    has_rows = any(map(len, outcome.answer.values()))
    pieces = split(answer_table(outcome), partition_cells) if has_rows else ()
    return stored(outcome, writer, [writer.write(*piece) for piece in enumerate(pieces)])


def answer_table(outcome: Outcome) -> RawTable:
    """The answer's columns, after those of the user's table if it is added to one."""
    answer, raw = frame_of(outcome.answer).get_columns(), outcome.beside
    if raw is None:
        return raw_table_of(list(outcome.answer), answer)
    own = [raw.cells[at] for at in range(len(raw.names))]
    table = raw_table_of(headers_of(outcome.answer, raw), [*own, *answer], raw.reading)
    return replace(table, unreadable=raw.unreadable, categorical=raw.categorical)


def stored(outcome: Outcome, writer: DatasetWriter, written: list[Written]) -> Outcome:
    if not written:
        raise UnusableError("No row has a neighbour within `radius`, so there is nothing to store.")
    link = DatasetLink(id=writer.commit(written).id)
    lists = dict.fromkeys(PER_ROW & type(outcome.result).model_fields.keys())
    return replace(outcome, result=outcome.result.model_copy(update=lists | {"dataset": link}))
