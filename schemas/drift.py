"""How rows and clusters have changed since a model was fitted."""

from schemas.base import Schema


class ColumnDrift(Schema):
    column: str
    shift: float
    """From 0 to 1, its most telling change in a share of the rows: of those up to some value, in
    a category, or with a gap."""
    summary: str


class ClusterDrift(Schema):
    label: int
    fitted_share: float
    """Its share of the clustered rows at the fit."""
    share: float
    """Its share of the clustered rows now."""


class Drift(Schema):
    """What has moved since the fit, the most moved first. Empty lists mean that nothing has."""

    columns: list[ColumnDrift] | None = None
    clusters: list[ClusterDrift] | None = None
    note: str | None = None
    """Why it was not measured; the lists are then null."""


class Migration(Schema):
    old: int
    """The label that the model in `align_to` gives these rows."""
    new: int
    rows: int
