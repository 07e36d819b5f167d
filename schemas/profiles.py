"""What a clustering's result says about each cluster."""

from schemas.base import Schema


class ClusterProfile(Schema):
    label: int
    """The cluster's number in `labels`."""
    size: int
    """How many rows it has."""
