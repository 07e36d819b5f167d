"""Options of the operations that take a list of metrics or algorithms in place of one.

Each option of a single metric or algorithm (`p`, `linkage`) is accepted under its usual name, and
goes to those on the list that take it.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from schemas.algorithms import ALGORITHMS
from schemas.base import Schema
from schemas.metrics import METRICS, MetricOptions
from schemas.options import TableOptions

Kinds = Mapping[str, type[Schema]]

Distinct = AfterValidator(lambda names: list(dict.fromkeys(names)))


def _takers(kinds: Kinds) -> dict[str, list[str]]:
    takers: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        for option in kind.model_fields:
            if option not in ("metric", "algorithm", "k"):
                takers.setdefault(option, []).append(name)
    return takers


def _optional_fields(kinds: Kinds) -> dict[str, Any]:
    fields = {}
    for option, names in _takers(kinds).items():
        own: Any = kinds[names[0]].model_fields[option]
        kind: Any = Annotated[own.annotation, *own.metadata] if own.metadata else own.annotation
        description = f"For {', '.join(names)}: {own.description}"
        fields[option] = kind | None, Field(None, description=description)
    return fields


if TYPE_CHECKING:
    MetricName = str
    AlgorithmName = str
    _OfMetrics = TableOptions

    class OfAlgorithms(Schema): ...

else:
    MetricName, AlgorithmName = Literal[*METRICS], Literal[*ALGORITHMS, "knn"]
    _OfMetrics = create_model("OfMetrics", __base__=TableOptions, **_optional_fields(METRICS))
    OfAlgorithms = create_model("OfAlgorithms", __base__=Schema, **_optional_fields(ALGORITHMS))


class SeveralMetrics(_OfMetrics):
    metrics: Annotated[list[MetricName], Field(min_length=1), Distinct] | None = None
    """The metrics to set side by side; by default those that suit the table."""

    @model_validator(mode="after")
    def _check_metrics(self) -> Self:
        if self.matrix and self.metrics != ["precomputed"]:
            raise ValueError("precomputed reads `data` as distances, so list no other metric")
        self._refuse_strays("metrics", self.metrics or (), METRICS)
        return self

    @property
    def matrix(self) -> bool:
        """Whether the table holds distances."""
        return "precomputed" in (self.metrics or ())

    def metric(self, name: str) -> MetricOptions:
        return METRICS[name](**self.given_for(METRICS[name]))

    def given_for(self, kind: type[Schema]) -> dict[str, Any]:
        """The options given that this metric or algorithm takes."""
        values = {option: getattr(self, option) for option in _takers({"": kind})}
        return {option: value for option, value in values.items() if value is not None}

    def _refuse_strays(self, field: str, listed: Sequence[str], kinds: Kinds) -> None:
        for option, takers in _takers(kinds).items():
            if getattr(self, option) is not None and not set(takers) & set(listed):
                raise ValueError(
                    f"`{option}` belongs to {', '.join(takers)}; list one in `{field}`"
                )
