"""What is said about each row of a partition: stored beside it, or gathered into one result."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.details import Details
from schemas.limits import Limits
from schemas.results import PER_ROW
from service.core.cost import Cost, check_result_size
from service.core.errors import TooLargeError
from service.tables.partitions import DatasetWriter, Written
from service.tables.write import frame_of
from service.tasks.partitioned.passes import Source
from service.tasks.plan import Outcome
from service.tasks.storing import answer_table, stored

_REMEDY = "Send store=true, and download the table from /v1/datasets/{id}/data"
# A value is held as a partition's, then in the whole list, and then as text. An id is an object.
_VALUE_BYTES, _ID_VALUES = 32, 4


class Kept(NamedTuple):
    written: Written | None
    lists: dict[str, Any]
    array: NDArray[Any] | None


@dataclass(frozen=True)
class Answers:
    source: Source
    writer: DatasetWriter | None
    """With store=true."""

    def check_room(self, values_per_row: float, has_ids: bool, limits: Limits) -> None:
        if self.writer is None:
            values = int(len(self.source) * values_per_row)
            check_result_size(values, limits, _REMEDY)
            held = values + has_ids * _ID_VALUES * len(self.source)
            Cost(memory=_VALUE_BYTES * held + self.source.cost.memory, remedy=_REMEDY).check(limits)

    def in_pieces(self, source: Source, limits: Limits) -> "Answers":
        """For the same dataset once it is cut. Each piece is stored as a partition."""
        if self.writer is not None and source.count > limits.max_partitions:
            raise TooLargeError(
                f"The stored answer would have {source.count:,} partitions, and the limit is "
                f"{limits.max_partitions:,} (NEARKIN_MAX_PARTITIONS). Use a smaller dataset."
            )
        return replace(self, source=source)

    def keep(self, index: int, outcome: Outcome) -> Kept:
        """Of one partition, in the process that answered it."""
        if self.writer is None:
            lists = {name: value for name, value in outcome.result if name in PER_ROW}
            return Kept(None, lists, outcome.array)
        if outcome.beside is not None and self.source.is_cut:
            table = answer_table(replace(outcome, beside=self.source.read_as_stored(index)))
            return Kept(self.writer.write(index, table), {}, None)
        if outcome.beside is not None:
            columns = frame_of(outcome.answer).to_dict()
            return Kept(self.writer.extend(index, self.source.dataset, columns), {}, None)
        # A table of neighbours has a line for each pair, and may have none.
        if not len(rows := np.asarray(outcome.answer["row"]) + self.source.starts[index]):
            return Kept(None, {}, None)
        pairs = answer_table(replace(outcome, answer={**outcome.answer, "row": rows}))
        return Kept(self.writer.write(index, pairs), {}, None)

    def gathered(self, outcome: Outcome, kept: list[Kept]) -> Outcome:
        """An outcome about a sample, with the answers for all the rows in place of the sample's."""
        if self.writer is not None:
            return stored(outcome, self.writer, [own.written for own in kept if own.written])
        lists = {name: _joined([own.lists[name] for own in kept]) for name in kept[0].lists}
        if (array := lists.get("labels")) is None:
            array = _joined([own.array for own in kept])
        return replace(outcome, result=outcome.result.model_copy(update=lists), array=array)


def _joined(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], Details):
        fields = Details.model_fields
        return Details(**{name: _joined([getattr(own, name) for own in parts]) for name in fields})
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [*chain(*parts)]
