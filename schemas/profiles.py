"""What a clustering's result says about each cluster."""

from typing import Literal

from schemas.base import Cell, Schema


class Trait(Schema):
    """One way in which a cluster differs from the rest of the table."""

    column: str
    feature: bool
    """False for a column that took no part in the clustering."""
    statistic: Literal["median", "mean", "share"]
    """What `value` and `overall` are. A mean stands in where the medians hide the difference."""
    category: Cell = None
    """The value whose share is given."""
    value: Cell
    """In the cluster, in the column's own units; a share runs from 0 to 1."""
    overall: Cell
    """In the whole table."""
    effect: float
    """The cluster's mean minus that of the other rows, in the column's standard deviations.
    For a category, twice the difference in share."""


class TypicalRow(Schema):
    """The member nearest to the other members, preferring one without gaps."""

    index: int
    """Its place in `data`, counted from 0."""
    id: Cell = None
    values: dict[str, Cell]


class ClusterProfile(Schema):
    """With `explain=false`, only `label` and `size` are set."""

    label: int
    """The cluster's number in `labels`."""
    size: int
    """How many rows it has."""
    share: float | None = None
    """Its share of all rows."""
    summary: str | None = None
    """What sets it apart, in one sentence."""
    center: dict[str, Cell] | None = None
    """Its centre in the table's own units, for each feature but a vector."""
    center_kind: Literal["mean", "median", "medoid"] | None = None
    """A mean or median has each category's most frequent value. A medoid is `typical_row`."""
    typical_row: TypicalRow | None = None
    typical_rows: list[TypicalRow] | None = None
    """With vectors or free text: central members, with the start of their text as `values`."""
    keywords: list[str] | None = None
    """With a free-text column: the words that set it apart, strongest first."""
    traits: list[Trait] | None = None
    """What sets it apart, in numbers: features first, then other columns, strongest first."""
