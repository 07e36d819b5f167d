"""What the automatic choice tried."""

from schemas.base import Schema


class Candidate(Schema):
    """An algorithm under one preparation, at its best k."""

    algorithm: str
    metric: str
    shared_unit: bool | None = None
    """Set where it was tried with the opposite of the detected `shared_unit`."""
    k: int
    chosen: bool
    score: float
    """All the evidence in one number. The highest wins, unless it has too small a cluster. For
    Leiden on a wide table, the modularity."""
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


class CountScore(Schema):
    """The best clustering that was found with this many clusters."""

    k: int
    score: float
    """As in `candidates`."""
    silhouette: float
    """On the rows that were judged: at most 2,000 distinct ones."""
    algorithm: str
    too_small: bool
    """Whether it has a cluster of a few strays, or one under `min_size`, and so was passed over."""
