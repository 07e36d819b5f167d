"""`align_to`: gives a new clustering the numbers of a saved one, and counts who moved."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schemas.drift import Migration
from schemas.tables import ReadOptions
from service.clustering.alignment import aligned_numbers
from service.clustering.labellers import NOISE
from service.core.arrays import Ints
from service.core.context import Context
from service.core.cost import Cost
from service.core.errors import UnusableError
from service.scores.contingency import Contingency
from service.tables.raw_table import RawTable
from service.tasks.labelling import label_rows, labelling_cost
from service.tasks.model import Model

# A row more than this many times as far from its old cluster as nearly all fitted rows is foreign.
_FOREIGN = 3


@dataclass(frozen=True)
class Alignment:
    numbers: Ints
    """For each new cluster and, last, for the noise."""
    first_unused: int
    """No cluster of this model, or of those that it follows, has had this number or a higher."""
    migration: list[Migration]


Align = Callable[[Ints, Context], Alignment]


def plan_alignment(
    model: Model, raw: RawTable, options: ReadOptions, context: Context
) -> tuple[Cost, Align]:
    """The function takes the new label of each row."""
    if model.spec.kind != "clustering":
        raise UnusableError(f"`align_to` needs a saved clustering, not a {model.spec.kind} model.")
    try:
        table = model.spec.encoder.read(raw, options, context.quiet())
    except UnusableError as error:
        raise UnusableError(f"The model in `align_to` can't label this table: {error}") from None
    metric, prototypes = model.metric(), model.prototypes()

    def align(new: Ints, context: Context) -> Alignment:
        quiet = context.quiet()
        old, found = label_rows(model, metric, table, prototypes is not None, quiet)
        familiar = old
        if prototypes is not None and found is not None:
            # Most models give even a far row their nearest label, which must not make a new
            # segment the counterpart of an old one.
            familiar = np.where(found.distance <= _FOREIGN * prototypes.reach[0], old, NOISE)
        unused = max(model.spec.first_unused, int(model.labeller().labels.max(initial=NOISE)) + 1)
        numbers = aligned_numbers(familiar, new, unused)
        return Alignment(
            numbers, max(unused, int(numbers.max()) + 1), migration_of(old, numbers[new])
        )

    return labelling_cost(model, metric, len(table), prototypes is not None), align


def migration_of(old: Ints, new: Ints) -> list[Migration]:
    table = Contingency.of(old, new)
    cells = table.classes[table.rows], table.labels[table.columns], table.counts.astype(np.int64)
    return [Migration(old=a, new=b, rows=n) for a, b, n in np.column_stack(cells).tolist()]
