"""A fitted clustering or classifier in the form in which it is stored: JSON and plain arrays."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from schemas.base import Cell, Schema
from schemas.metrics import MetricOptions
from service.tables.encoder import Encoder


class ModelSpec(Schema):
    kind: Literal["clustering", "classifier"]
    used: dict[str, Any]
    """The options it was fitted with."""
    rows: int
    encoder: Encoder
    metric: MetricOptions = Field(discriminator="metric")
    labeller: str
    """The name of the rule that labels new rows."""
    classes: list[Cell] | None = None


@dataclass(frozen=True, eq=False)
class Model:
    spec: ModelSpec
    arrays: dict[str, NDArray[Any]]
    """The metric's statistics under `metric.*`, and the labeller's state under `labeller.*`."""
