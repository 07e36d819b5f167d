"""What the automatic choice tried."""

from schemas.base import Schema


class Candidate(Schema):
    algorithm: str
    metric: str
    k: int | None
    chosen: bool
    reason: str
    """Why it won or lost."""
