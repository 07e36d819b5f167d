"""What the automatic choice tried."""

from schemas.base import Schema


class Candidate(Schema):
    algorithm: str
    metric: str
    k: int
    chosen: bool
    score: float
    """The evidence below in one number. Under one metric, the highest wins."""
    cut: float
    """The mean share of a cluster's edges to nearest neighbours that leave it; lower is better."""
    balance: float
    """The smallest cluster's size over the mean size."""
    gap: float | None = None
    """When k was chosen: how much harder the neighbour graph is to cut into k + 1 than into k."""
    silhouette: float | None = None
    """In a table of under 30 rows, where it is the whole score."""
    reason: str
    """Why it won or lost."""
