"""The whole finding in a sentence or two."""

from collections.abc import Sequence
from typing import Literal

from service.core.arrays import Ints
from service.core.phrases import counted
from service.explain.columns import Summary
from service.explain.wording import joined, percent

Structure = Literal["groups", "touching", "slices"]

# A column is named when this share of its variance lies between clusters, and half the top one's.
_TELLING, _NAMED = 0.1, 3
_LOPSIDED = 0.9


def verdict(
    sizes: Ints,
    rows: int,
    structure: Structure,
    summaries: Sequence[Summary],
    deciding: Sequence[str],
) -> str:
    """`deciding` are the columns that decide the split almost alone, if any do."""
    k, unplaced = len(sizes), rows - int(sizes.sum())
    if k < 2:
        finding = "The rows form one cluster" if k else "No cluster was found"
    elif structure == "touching":
        finding = (
            "The rows have natural groups, though some may have been sliced further: there are "
            f"{k:,} touching clusters{_grounds(summaries, deciding)}"
        )
    elif structure == "groups" and deciding:
        finding = f"The rows fall into {k:,} distinct clusters{_grounds(summaries, deciding)}"
    elif structure == "groups":
        finding = f"The rows fall into {k:,} natural groups{_grounds(summaries, deciding)}"
    else:
        finding = (
            f"No natural groups stand out. The {k:,} clusters are convenient slices"
            f"{_grounds(summaries, deciding)}"
        )
    notes = []
    if k > 1 and sizes[0] >= _LOPSIDED * sizes.sum():
        notes.append(f"the largest holds {percent(sizes[0] / rows)} of the rows")
    if k and unplaced:
        notes.append(f"{counted(unplaced, 'row')} ({percent(unplaced / rows)}) joined no cluster")
    return "; ".join([finding, *notes]) + "."


def _grounds(summaries: Sequence[Summary], deciding: Sequence[str]) -> str:
    if deciding:
        return f", which do little more than follow {joined(deciding)}"
    features = [own for own in summaries if own.column.role == "feature"]
    least = max(_TELLING, max((own.explained for own in features), default=0) / 2)
    ranked = sorted(features, key=lambda own: -round(own.explained, 9))
    telling = [own.column.name for own in ranked if own.explained >= least]
    if not telling:
        return ", which no single column sets apart" if features else ""
    if len(telling) <= _NAMED + 1:
        return f", which differ most in {joined(telling)}"
    more = len(telling) - _NAMED
    return f", which differ most in {joined(telling[:_NAMED])}, and also in {more:,} other columns"
