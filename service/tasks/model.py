"""A fitted clustering or classifier in the form in which it is stored: JSON and plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from schemas.base import Cell, Schema
from schemas.metrics import MetricOptions
from schemas.options import Options
from service.clustering.labellers import LABELLERS, Labeller
from service.clustering.membership import Prototypes
from service.core.context import Context
from service.explain.drift import Baseline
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
    first_unused: int = 0
    """Under `align_to`, the lowest number that no cluster of this or an earlier model has had."""


@dataclass(frozen=True, eq=False)
class Model:
    spec: ModelSpec
    arrays: dict[str, NDArray[Any]]
    """By part: `metric.*` and `labeller.*`; after release 0.1, `baseline.*` and `prototypes.*`."""

    @classmethod
    def of(
        cls,
        space: FeatureSpace,
        options: Options,
        labeller: str,
        state: dict[str, NDArray[Any] | Rows],
        classes: list[Cell] | None = None,
        prototypes: Prototypes | None = None,
        first_unused: int = 0,
    ) -> "Model":
        spec = ModelSpec(
            kind="clustering" if classes is None else "classifier",
            used={
                name: value
                for name, value in options.flat().items()
                if name != "target" or isinstance(value, str)
            },
            rows=space.table.rows_represented,
            encoder=space.encoder,
            metric=space.metric.options,
            labeller=labeller,
            classes=classes,
            skips_empty_rows=classes is None,
            first_unused=first_unused,
        )
        parts: dict[str, Mapping[str, NDArray[Any] | Rows]] = {
            "metric": space.metric.statistics,
            "labeller": state,
            "prototypes": vars(prototypes) if prototypes else {},
        }
        if prototypes or classes:
            table = (
                space.table.take(space.table.uniform_rows)
                if space.table.population
                else space.table
            )
            parts["baseline"] = vars(Baseline.of(table, space.encoder, Context(options.seed)))
        arrays = {
            f"{part}.{name}{suffix}": array
            for part in parts
            for name, own in parts[part].items()
            for suffix, array in (own.arrays() if isinstance(own, Rows) else {"": own}).items()
        }
        return cls(spec, arrays)

    def metric(self) -> Metric:
        metric = build_metric(self.spec.metric, self.spec.encoder.layout, self.part("metric"))
        rows = self.labeller_state().get("rows")
        return metric if rows is None else replace(metric, storage=rows.storage)

    def labeller(self) -> Labeller:
        """Of a clustering."""
        return LABELLERS[self.spec.labeller](**self.labeller_state())

    def labeller_state(self) -> dict[str, Any]:
        """The `state` that the model was made from."""
        return self._states["labeller"]

    def prototypes(self) -> Prototypes | None:
        return Prototypes(**state) if (state := self._states["prototypes"]) else None

    def baseline(self) -> Baseline | None:
        return Baseline(**state) if (state := self.part("baseline")) else None

    @cached_property
    def _states(self) -> dict[str, dict[str, Any]]:
        """The parts that hold rows, with their `rows*` arrays as `Rows` again."""
        states: dict[str, dict[str, Any]] = {}
        for part in ("labeller", "prototypes"):
            state = self.part(part)
            names = [name for name in state if name.partition(".")[0] == "rows"]
            rows = {name.removeprefix("rows"): state.pop(name) for name in names}
            states[part] = {**state, "rows": Rows.from_arrays(rows)} if rows else state
        return states

    def part(self, name: str) -> dict[str, NDArray[Any]]:
        prefix = f"{name}."
        return {
            key.removeprefix(prefix): array
            for key, array in self.arrays.items()
            if key.startswith(prefix)
        }
