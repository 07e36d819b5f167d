"""Azam and Viktor's Tables 4 to 9, and their four Friedman tests."""

from collections.abc import Iterator
from functools import cache
from statistics import fmean

from benchmarks.papers.figures import PROTOCOLS, Figure, pivot, published, table, triple
from benchmarks.papers.lab import Lab
from schemas.metrics import METRICS

_MIXED = ("gower", "laflin")
# The paper standardises, but its figures for these come out only on raw values, wine aside.
_ON_RAW_VALUES = ("cosine", "correlation", "canberra")
_TABLES = {
    "Table 4": (False, "ncut", "f_measure"),
    "Table 5": (False, "ncut", "g_means"),
    "Table 6": (False, "njw", "f_measure"),
    "Table 7": (False, "njw", "g_means"),
    "Table 8a": (True, "ncut", "f_measure"),
    "Table 8b": (True, "ncut", "g_means"),
    "Table 9a": (True, "njw", "f_measure"),
    "Table 9b": (True, "njw", "g_means"),
}


def printed() -> Iterator[Figure]:
    """The paper's figures alone. The algorithm is `njw`, `ncut zero` or `ncut mean`."""
    for line in published("azam_viktor"):
        name, score = line.pop("dataset"), line.pop("score")
        algorithm = f"{line.pop('algorithm')} {line.pop('split')}".strip()
        for metric, value in line.items():
            if value:
                yield Figure(name, algorithm, metric, score, float(value), None, None)


def figures(lab: Lab) -> Iterator[Figure]:
    class_count = cache(lab.class_count)

    @cache
    def scores(name: str, method: str, metric: str, tuned: bool) -> dict[str, float]:
        options = dict(zip(("algorithm", "split"), method.split(), strict=False))
        options["scale"] = "standard" if METRICS[metric].laws.scale_dependent else "none"
        if tuned:
            raw = metric in _MIXED or (metric in _ON_RAW_VALUES and name != "wine")
            options |= {"sigma": "tuned", "scale": "none" if raw else "standard"}
        result = lab.on(
            name, "cluster", metric=metric, k=class_count(name), explain=False, **options
        )
        return dict(result["scores"]) if result else {}

    for own in printed():
        if own.dataset in lab.tables:
            cell = own.dataset, own.algorithm, own.metric
            same, fixed = (scores(*cell, tuned).get(own.score) for tuned in (True, False))
            yield Figure(*cell, own.score, own.paper, same, fixed)


def friedman(lab: Lab, found: list[Figure], protocol: str) -> dict[str, float]:
    """The p-values for F-measure, on scores rounded as the paper's are."""
    p_values = {}
    for mixed in (False, True):
        for algorithm in ("ncut zero", "njw"):
            rows: dict[str, dict[str, float]] = {}
            for own in _of(found, mixed, algorithm, "f_measure"):
                rows.setdefault(own.dataset, {})[own.metric] = round(getattr(own, protocol), 2)
            if len(rows) > 1:
                result = lab.post("significance", data=list(rows.values()))
                name = f"{'mixed' if mixed else 'numeric'}, {algorithm}"
                p_values[name] = result["friedman"]["p_value"]
    return p_values


def report(lab: Lab, found: list[Figure]) -> Iterator[str]:
    for name, kind in _TABLES.items():
        yield pivot(
            f"{name}: {kind[2]} of {kind[1]}",
            _of(found, *kind),
            lambda own: own.dataset + own.algorithm.removeprefix("ncut").removeprefix("njw"),
            lambda own: own.metric,
            2,
        )
    f = [own for own in found if own.score == "f_measure"]
    if not f:
        return
    yield pivot("Mean F by metric", f, lambda own: own.metric, lambda own: own.algorithm, 3)
    yield pivot("Mean F by dataset", f, lambda own: own.dataset, lambda own: own.algorithm, 3)
    gap = fmean(abs((own.same or 0) - (own.paper or 0)) for own in f)
    yield f"Mean F over {len(f)} cells: {triple(f, 3)}. Cells differ by {gap:.3f} on average.\n"
    # The paper's own tests need no data, so they always cover all of its datasets.
    tests = [friedman(lab, [*printed()] if p == "paper" else found, p) for p in PROTOCOLS]
    rows = [[n, *(f"{own[n]:.4f}" if n in own else "–" for own in tests)] for n in tests[0]]
    yield table("Friedman's p-values", ["", *PROTOCOLS.values()], rows)


def _of(found: list[Figure], mixed: bool, algorithm: str, score: str) -> list[Figure]:
    return [
        own
        for own in found
        if (own.metric in _MIXED, own.score) == (mixed, score)
        and own.algorithm.startswith(algorithm)
    ]
