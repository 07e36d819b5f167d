"""`GET /v1/catalog`, read off the option classes so that it can't drift from them."""

from inspect import getdoc
from typing import Any

from fastapi import APIRouter, Request

from api import VERSION
from api.routes.operations import path_of
from schemas.algorithms import ALGORITHMS, AlgorithmOptions
from schemas.base import Schema
from schemas.catalog import (
    FILE_TYPES,
    MEDIA_TYPES,
    AlgorithmEntry,
    Catalog,
    MetricEntry,
    OperationEntry,
    Refusal,
)
from schemas.metrics import METRICS
from schemas.registry import OPERATIONS
from schemas.score_words import SCORE_WORDS
from service.intake.fields import branches, own_fields

router = APIRouter(tags=["service"])


@router.get("/v1/catalog", summary="The metrics, algorithms, operations and limits")
def catalog(request: Request) -> Catalog:
    algorithms = [_algorithm(name, kind) for name, kind in ALGORITHMS.items()]
    return Catalog(
        version=VERSION,
        metrics=[
            MetricEntry(
                **_entry("metric", name, kind),
                formula=kind.formula,
                laws=kind.laws,
                algorithms=[entry.name for entry in algorithms if name in entry.metrics],
                citation=kind.citation,
            )
            for name, kind in METRICS.items()
        ],
        algorithms=algorithms,
        operations=[
            OperationEntry(
                name=name,
                description=operation.summary,
                options=own_fields(operation.options),
                path=path_of(name),
                tables=list(operation.options.tables),
                formats=list(operation.formats),
            )
            for name, operation in OPERATIONS.items()
        ],
        scores=SCORE_WORDS,
        formats=MEDIA_TYPES,
        files=FILE_TYPES,
        limits=request.app.state.settings.limits,
    )


def _entry(choice: str, name: str, kind: type[Schema]) -> dict[str, Any]:
    options = {option: schema for option, schema in own_fields(kind).items() if option != choice}
    return {"name": name, "description": getdoc(kind), "options": options}


def _algorithm(name: str, kind: type[AlgorithmOptions]) -> AlgorithmEntry:
    always = _refusals(kind, {})
    ruled_out = {metric for refusal in always for metric in refusal.metrics}
    taken = [metric for metric in METRICS if metric not in ruled_out]
    by_option = [
        refusal
        for option, schema in own_fields(kind).items()
        for form in branches(schema)
        for value in form.get("enum", ())
        for refusal in _refusals(kind, {option: value})
        if not ruled_out.issuperset(refusal.metrics)
    ]
    return AlgorithmEntry(
        **_entry("algorithm", name, kind),
        metrics=taken,
        refusals=always + by_option,
        citation=kind.citation,
    )


def _refusals(kind: type[AlgorithmOptions], when: dict[str, str]) -> list[Refusal]:
    algorithm = kind.model_validate(when)
    lacking: dict[str, list[str]] = {}
    for name, metric in METRICS.items():
        if need := algorithm.objection(metric.laws):
            lacking.setdefault(need, []).append(name)
    return [
        Refusal(metrics=metrics, when=when, reason=f"It needs {need}.")
        for need, metrics in lacking.items()
    ]
