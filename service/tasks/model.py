"""A fitted clustering or classifier in the form in which it is stored: JSON and plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from schemas.base import Cell, Schema
from schemas.metrics import MetricOptions
from schemas.options import Options
from service.geometry.rows import Rows
from service.metrics.base import Metric
from service.metrics.registry import build_metric
from service.tables.features.encoder import Encoder
from service.tasks.space import FeatureSpace


class ModelSpec(Schema):
    kind: Literal["clustering", "classifier", "index"]
    used: dict[str, Any]
    """The options it was fitted with."""
    rows: int
    encoder: Encoder
    metric: MetricOptions = Field(discriminator="metric")
    labeller: str
    """The name of the rule that labels new rows."""
    classes: list[Cell] | None = None
    ids: list[Cell] | None = None
    """Of an index: its id column."""
    skips_empty_rows: bool = False
    """Whether a row without any value gets -1. Models of release 0.1 label it by its fills."""


@dataclass(frozen=True, eq=False)
class Model:
    spec: ModelSpec
    arrays: dict[str, NDArray[Any]]
    """The metric's statistics under `metric.*`, and the labeller's state under `labeller.*`."""

    @classmethod
    def of(
        cls,
        space: FeatureSpace,
        options: Options,
        labeller: str,
        state: dict[str, NDArray[Any] | Rows],
        classes: list[Cell] | None = None,
    ) -> "Model":
        spec = ModelSpec(
            kind="clustering" if classes is None else "classifier",
            used={
                name: value
                for name, value in options.flat().items()
                if name != "target" or isinstance(value, str)
            },
            rows=len(space.rows),
            encoder=space.encoder,
            metric=space.metric.options,
            labeller=labeller,
            classes=classes,
            skips_empty_rows=classes is None,
        )
        stored = {
            name + suffix: array
            for name, own in state.items()
            for suffix, array in (own.arrays() if isinstance(own, Rows) else {"": own}).items()
        }
        parts = {"metric": space.metric.statistics, "labeller": stored}
        return cls(
            spec, {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}
        )

    def metric(self) -> Metric:
        metric = build_metric(self.spec.metric, self.spec.encoder.layout, self.part("metric"))
        return metric if self._rows is None else replace(metric, storage=self._rows.storage)

    @cached_property
    def _rows(self) -> Rows | None:
        state = self.part("labeller").items()
        rows = {
            name.removeprefix("rows"): array
            for name, array in state
            if name.partition(".")[0] == "rows"
        }
        return Rows.from_arrays(rows) if rows else None

    def labeller_state(self) -> dict[str, Any]:
        """The `state` that the model was made from."""
        state = self.part("labeller").items()
        others = {name: array for name, array in state if name.partition(".")[0] != "rows"}
        return others if self._rows is None else {**others, "rows": self._rows}

    def part(self, name: str) -> dict[str, NDArray[Any]]:
        prefix = f"{name}."
        return {
            key.removeprefix(prefix): array
            for key, array in self.arrays.items()
            if key.startswith(prefix)
        }
