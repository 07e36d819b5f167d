"""A vote as an answer, for a new classifier or a saved one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from schemas.base import Cell
from schemas.options import Format
from service.core.arrays import Floats, Ints
from service.core.context import Context
from service.core.cost import Cost
from service.knn.vote import Votes
from service.scores.classes import class_text
from service.tables.table import Table
from service.tasks.model import Model
from service.tasks.plan import Extent, Outcome

# While a reply is written, its text is held about this many times.
_COPIES = 3


def names_cost(names: list[Cell], counts: Floats | Ints, format: Format) -> Cost:
    """Of a reply that repeats each class's name so many times."""
    size = 0.0
    if format == "npy":
        # NumPy pads every string to the longest, at four bytes a character.
        size = 4.0 * max(len(str(name)) for name in names) * float(counts.sum() + len(names))
    elif format not in ("svg", "png"):
        size = float(counts @ [len(orjson.dumps(name)) for name in names])
    return Cost(2e-9 * size, _COPIES * size, "Use shorter class names, or send fewer rows")


def voted_extent(answered: Table, names: list[Cell], details: bool) -> Extent:
    return Extent(len(answered), 1 + details * len(names), answered.raw)


def voted(
    result: Callable[..., Any],
    fields: dict[str, Any],
    votes: Votes,
    names: list[Cell],
    answered: Table,
    format: Format,
    context: Context,
    model: Model | None = None,
) -> Outcome:
    # The plan could only estimate how often each name would come up.
    names_cost(names, np.bincount(votes.winners, minlength=len(names)), format).check(
        context.limits
    )
    predictions = np.array(names, dtype=object)[votes.winners].tolist()
    shares = {}
    if fields["used"]["details"]:
        headers = (f"probability_{class_text(name)}" for name in names)
        shares = dict(zip(headers, votes.shares.T, strict=True))
    return Outcome(
        result(predictions=predictions, classes=names, probabilities=votes.shares, **fields),
        _plain_array(names)[votes.winners] if format == "npy" else None,
        {"prediction": predictions, **shares},
        answered.raw,
        model=model,
    )


def _plain_array(names: list[Cell]) -> NDArray[Any]:
    """Classes of mixed types become text, as objects would need a pickle."""
    array = np.array(names)
    return array.astype(str) if array.dtype == object else array
