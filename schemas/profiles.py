"""What a clustering's result says about each cluster."""

from typing import Literal

from schemas.base import Cell, Schema


class Trait(Schema):
    """One way in which a cluster differs from the whole table."""

    column: str
    feature: bool
    """False for a column that took no part in the clustering."""
    statistic: Literal["median", "mean", "share"]
    """What `value` and `overall` are. A column has the same one throughout a result."""
    category: Cell = None
    """The value whose share is given."""
    value: Cell
    """In the cluster, in the column's own units; a share runs from 0 to 1."""
    overall: Cell
    """In the whole table."""
    effect: float
    """The cluster's mean minus that of the whole table, in the column's standard deviations.
    For a share, twice the difference in share."""


class ProfileLine(Schema):
    """One column, or one of its categories, in every cluster. The fields are as in a trait."""

    column: str
    feature: bool
    statistic: Literal["median", "mean", "share"]
    category: Cell = None
    values: list[Cell]
    """In the order of `labels`; null for a cluster without a value in this column."""
    overall: Cell
    effects: list[float]


class Profile(Schema):
    """Every cluster against the same columns."""

    labels: list[Cell]
    sizes: list[int]
    columns: list[ProfileLine]
    """The features that differ most between the clusters, and then other columns that do."""


class TypicalRow(Schema):
    """The member nearest to the other members, preferring one without gaps."""

    index: int
    """Its place in `data`, counted from 0."""
    id: Cell = None
    values: dict[str, Cell]


class ClusterProfile(Schema):
    """With `explain=false`, only `label` and `size` are set."""

    label: Cell
    """The cluster's number in `labels`; in an evaluation, the caller's own label."""
    size: int
    """How many rows it has."""
    share: float | None = None
    """Its share of all rows."""
    stability: float | None = None
    """With details=true: how well it comes back in fits on resampled rows, from 0 to 1."""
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
