"""The base class of every schema, and the field types that several of them share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def documented_as(kind: Any) -> GetPydanticSchema:
    """Describe a field as `kind` without validating it, so a NumPy array passes uncopied."""
    return GetPydanticSchema(
        lambda _, handler: {**handler(Any), "metadata": {"documented": handler(kind)}},
        lambda schema, handler: handler(schema["metadata"]["documented"]),
    )


Cell = str | int | float | bool | None
Count = Annotated[int, Field(ge=1, le=10_000_000)]
Positive = Annotated[float, Field(gt=0)]
Search = Literal["exact", "approximate"]

IntArray = Annotated[Any, documented_as(list[int])]
IntMatrix = Annotated[Any, documented_as(list[list[int]])]
FloatArray = Annotated[Any, documented_as(list[float])]
FloatMatrix = Annotated[Any, documented_as(list[list[float]])]
CellArray = Annotated[Any, documented_as(list[Cell])]
CellMatrix = Annotated[Any, documented_as(list[list[Cell]])]
