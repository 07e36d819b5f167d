"""A paper's figure beside ours, and Markdown tables of them."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

PROTOCOLS = {"paper": "Paper", "same": "Paper's protocol", "fixed": "Label-free"}


@dataclass(frozen=True)
class Figure:
    dataset: str
    algorithm: str
    metric: str
    score: str
    paper: float | None
    same: float | None
    """Ours under the paper's protocol."""
    fixed: float | None
    """Ours under the fixed label-free protocol."""


def published(paper: str) -> list[dict[str, str]]:
    with (Path(__file__).parent / "published" / f"{paper}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, own))} |\n" for own in lines)


def pivot(
    title: str,
    figures: Iterable[Figure],
    row: Callable[[Figure], str],
    column: Callable[[Figure], str],
    digits: int,
) -> str:
    """Each cell is paper / paper's protocol / label-free, as means where figures share a cell."""
    cells: dict[str, dict[str, list[Figure]]] = defaultdict(lambda: defaultdict(list))
    for figure in figures:
        cells[row(figure)][column(figure)].append(figure)
    columns = list(dict.fromkeys(name for own in cells.values() for name in own))
    rows = [[name, *(triple(own[c], digits) for c in columns)] for name, own in cells.items()]
    return table(title, ["", *columns], rows) if rows else ""


def triple(figures: Sequence[Figure], digits: int) -> str:
    parts = []
    for protocol in PROTOCOLS:
        values = [value for own in figures if (value := getattr(own, protocol)) is not None]
        parts.append(f"{fmean(values):.{digits}f}" if values else "–")
    return " / ".join(parts)
