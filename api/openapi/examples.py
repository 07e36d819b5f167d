"""A request for each operation that runs as it stands, as JSON and as CSV."""

from dataclasses import dataclass, field
from typing import Any

from schemas.base import Cell

Rows = list[list[Cell]]


@dataclass(frozen=True)
class Example:
    table: Rows
    """The header, then the rows."""
    options: dict[str, Any] = field(default_factory=dict)
    needed: tuple[str, ...] = ()
    """The options that a file can't go without, which are filled in in the query too."""

    @property
    def json(self) -> dict[str, Any]:
        return self.options | {"data": {"columns": self.table[0], "rows": self.table[1:]}}

    @property
    def csv(self) -> str:
        return "".join(",".join(map(str, row)) + "\n" for row in self.table)


_FRUIT: Rows = [
    ["width", "weight", "class"],
    [2.1, 8, "cherry"],
    [2.4, 10, "cherry"],
    [1.9, 7, "cherry"],
    [2.2, 9, "cherry"],
    [2.6, 11, "cherry"],
    [7.4, 170, "apple"],
    [8.1, 195, "apple"],
    [7.0, 152, "apple"],
    [7.7, 181, "apple"],
    [7.2, 164, "apple"],
]
_SIZES: Rows = [row[:2] for row in _FRUIT]
_GROUPED: Rows = [
    [*row, group] for row, group in zip(_FRUIT, ("cluster", *"aaaabbbbbb"), strict=True)
]
_POINTS: Rows = [["x", "y", "z"], [0, 0, 0], [1, 2, 2], [4, 4, 1]]
_SCORES: Rows = [
    ["first", "second", "third"],
    [0.91, 0.88, 0.71],
    [0.84, 0.86, 0.69],
    [0.77, 0.72, 0.65],
    [0.95, 0.93, 0.94],
    [0.68, 0.61, 0.52],
]

EXAMPLES = {
    "distances": Example(_POINTS, {"metric": "view"}),
    "neighbors": Example(_SIZES, {"k": 2}),
    "cluster": Example(_FRUIT, {"target": "class", "algorithm": "kmeans", "k": 2}),
    "classify": Example(_FRUIT, {"target": "class", "k": 3, "folds": 5}, ("target",)),
    "evaluate": Example(_GROUPED, {"labels": "cluster", "target": "class"}, ("labels",)),
    "compare": Example(
        _FRUIT, {"target": "class", "metrics": ["view", "euclidean"], "algorithms": ["kmeans"]}
    ),
    "significance": Example(_SCORES),
    "diagnose": Example(_POINTS, {"metrics": ["view", "euclidean"]}),
    "predict": Example([["width", "weight"], [2.0, 9], [7.5, 175]]),
    "dataset": Example(_FRUIT),
}
