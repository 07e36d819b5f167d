"""Strict validation of the options, with errors put in the caller's flat names."""

from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from schemas.base import Schema
from schemas.options import choices_of, unknown_option
from service.core.errors import UnusableError

Model = TypeVar("Model", bound=Schema)

_MOST_REPORTED = 4


def validate(model: type[Model], given: dict[str, Any]) -> Model:
    try:
        return model.model_validate(given, strict=True)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    by_option: dict[str, list[ErrorDetails]] = {}
    for fault in faults:
        # A choice's options lie under the choice and its alternative: (metric, minkowski, p).
        if fault["loc"] and fault["loc"][0] in choices_of(model):
            fault["loc"] = fault["loc"][2:]
        by_option.setdefault(str(fault["loc"][0]) if fault["loc"] else "", []).append(fault)
    reported = list(by_option.items())[:_MOST_REPORTED]
    raise UnusableError(" ".join(_sentence(model, given, *item) for item in reported))


def shown(value: object) -> str:
    """A caller's value in a message: as JSON spells it, and never at length."""
    match value:
        case str():
            return f'"{value[:40]}…"' if len(value) > 40 else f'"{value}"'
        case list():
            return f"a list of {len(value)}"
        case dict():
            return "an object"
        case None:
            return "null"
    return str(value).lower()


def _sentence(
    model: type[Schema], given: dict[str, Any], option: str, faults: list[ErrorDetails]
) -> str:
    # A union reports once for each of its forms; the one that got deepest was the one meant.
    places = [_place(given, fault) for fault in faults]
    place = max(places, key=len)
    faults = [fault for fault, where in zip(faults, places, strict=True) if where == place]
    fault = faults[0]
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"]).rstrip(".") + "."
    if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
        return f"{unknown_option(option, model.model_fields)}."
    if fault["type"] == "missing":
        return f"`{fault['loc'][-1]}` is required."
    name = option + "".join(f"[{shown(step)}]" for step in place[1:])
    wanted = " or ".join(dict.fromkeys(_expectation(fault) for fault in faults[:6]))
    return f"`{name}` should {wanted.replace(' or be ', ' or ')}; got {shown(fault['input'])}."


def _place(given: Any, fault: ErrorDetails) -> list[str | int]:
    """The path to the faulty value, without the names of union members that pydantic adds."""
    path, value = [], given
    for step in fault["loc"]:
        if (isinstance(value, dict) and step in value) or (
            isinstance(value, list) and isinstance(step, int) and step < len(value)
        ):
            path.append(step)
            value = value[step]  # type: ignore[index]
    return path


def _expectation(fault: ErrorDetails) -> str:
    _, should, wanted = fault["msg"].partition(" should ")
    if not should:
        return f"be valid ({fault['msg'][:200]})"
    wanted = wanted.partition(" after validation")[0].replace("dictionary", "map")
    return wanted.replace("a valid integer", "an integer").replace("a valid ", "a ")
