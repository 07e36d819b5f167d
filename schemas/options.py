"""Options common to the operations.

Callers send options flat (`metric=minkowski&p=4`). Validation nests each choice with its own
options (`options.metric.p`), so the numeric code receives only what applies to it.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache
from itertools import count
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field, model_validator

from schemas.base import Schema
from schemas.metrics import AutoMetric, MetricOptions
from schemas.tables import ColumnOptions, EncodeOptions, ReadOptions

Format = Literal["json", "csv", "parquet", "xlsx", "npy", "svg", "png", "html"]
TABLE_FORMATS: tuple[Format, ...] = ("csv", "parquet", "xlsx")
DRAWN_FORMATS: tuple[Format, ...] = ("svg", "png", "html")

_PRESENTATION = {"format", "plot", "width", "title"}

# What other tools call our options.
_FOREIGN_NAMES = {
    "n_clusters": "k",
    "n_components": "k",
    "n_neighbors": "k",
    "skiprows": "skip",
    "na_values": "missing_values",
    "sheet_name": "sheet",
    "usecols": "columns",
    "n_init": "restarts",
    "random_state": "seed",
    "distance": "metric",
    "method": "algorithm",
    "distance_threshold": "threshold",
    "sep": "delimiter",
    "X": "data",
    "y": "target",
}


@cache
def choices_of(model: type[Schema]) -> dict[str, dict[str, type[Schema]]]:
    """The model's choice fields (`metric`, `algorithm`), each with its alternatives by name."""
    return {
        name: {kind.model_fields[name].default: kind for kind in get_args(field.annotation)}
        for name, field in model.model_fields.items()
        if field.discriminator
    }


class Options(ReadOptions):
    """The options of one operation."""

    tables: ClassVar[tuple[str, ...]] = ("data",)
    """The tables that the operation takes."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds every random step: the same request always gets the same answer."""
    format: Format | None = None
    """The format of the response; by default from `Accept`, else JSON."""

    @model_validator(mode="before")
    @classmethod
    def _nest_choices(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        flat, nested = dict(given), {}
        for field, alternatives in choices_of(cls).items():
            name = flat.get(field)
            if isinstance(name, Schema):
                continue
            name = flat[field] = "auto" if name is None else name
            if not isinstance(name, str) or name not in alternatives:
                raise ValueError(_unknown_choice(field, name, list(alternatives)))
            own = alternatives[name].model_fields
            nested[field] = {option: flat.pop(option) for option in own if option in flat}
        for option, value in list(flat.items()):
            if option not in cls.model_fields:
                # Generated clients send null for the options of the choices they didn't make.
                if value is not None or not cls._takers(option):
                    raise ValueError(cls._misplaced(option, nested))
                del flat[option]
        return flat | nested

    @classmethod
    def _takers(cls, option: str) -> list[tuple[str, str]]:
        return [
            (field, name)
            for field, alternatives in choices_of(cls).items()
            for name, kind in alternatives.items()
            if option in kind.model_fields
        ]

    @classmethod
    def _misplaced(cls, option: str, nested: dict[str, dict[str, Any]]) -> str:
        if takers := cls._takers(option):
            field = takers[0][0]
            names = ", ".join(name for _, name in takers)
            return f"{field}={nested[field][field]} takes no `{option}`; it belongs to {names}"
        known = [*cls.tables, *cls.model_fields]
        for alternatives in choices_of(cls).values():
            known += [name for kind in alternatives.values() for name in kind.model_fields]
        return unknown_option(option, known)

    def flat(self) -> dict[str, Any]:
        """The options as a caller would send them, without those that only shape the response."""
        options = self.model_dump(exclude_none=True, exclude=_PRESENTATION)
        for field in choices_of(type(self)):
            options |= options.pop(field)
        return options


def unknown_option(option: str, known: Collection[str]) -> str:
    """The message, with a hint only for another tool's name for an option, or for a typo."""
    option, ours = option[:60], _FOREIGN_NAMES.get(option)
    # Where there is an `algorithm`, `k` counts clusters; elsewhere it counts neighbours.
    if ours == "k" and (option == "n_neighbors") == ("algorithm" in known):
        ours = None
    likely = ours if ours in known else _mistyped(option, known)
    return f"unknown option `{option}`" + (f": use `{likely}`" if likely else "")


def _mistyped(word: str, known: Iterable[str]) -> str | None:
    """The known name that differs only in case, in punctuation, or by one slip after its start."""

    def slips(name: str) -> int:
        typed, meant = (re.sub(r"[\W_]", "", text.lower()) for text in (word, name))
        if typed == meant:
            return 0
        start = next(at for at in count() if typed[at : at + 1] != meant[at : at + 1])
        if not start or min(len(typed), len(meant)) < 3:
            return 2
        typed, meant = typed[start:], meant[start:]
        swapped = typed[1::-1] + typed[2:]
        return 1 if meant in (typed[1:], swapped) or meant[1:] in (typed, typed[1:]) else 2

    nearest = min(known, key=slips)
    return nearest if slips(nearest) < 2 else None


def _unknown_choice(field: str, name: object, known: list[str]) -> str:
    shown = str(name)[:60]
    hint = f" Did you mean `{likely}`?" if (likely := _mistyped(shown, known)) else ""
    return f"unknown {field} `{shown}`.{hint} Choose from {', '.join(known)}"


class PictureOptions(Schema):
    """Options of an operation that draws pictures."""

    width: Annotated[int, Field(ge=200, le=10_000)] | None = None
    """How many CSS pixels wide a picture will be shown. A narrow one is laid out so that its text
    stays readable."""


class ReportOptions(PictureOptions):
    """Options of an operation that writes a report."""

    title: Annotated[str, Field(max_length=500)] | None = None
    """What the report calls the table; by default the name of the uploaded file."""


class PerRowOptions(Schema):
    """Options of an operation that answers for each row."""

    store: bool = False
    """Keep the answered table as a dataset, and give its id in place of the lists with a value for
    each row."""


class TableOptions(Options, ColumnOptions, EncodeOptions):
    """Options of an operation that turns a table's columns into features."""


class MeasureOptions(TableOptions):
    """Options of an operation that measures rows under one metric."""

    metric: MetricOptions | AutoMetric = Field(AutoMetric(), discriminator="metric")
    """How far apart two rows are. `GET /v1/catalog` describes each metric."""
