"""The body of every error response (RFC 9457)."""

from schemas.base import Schema

PROBLEM_MEDIA_TYPE = "application/problem+json"


class Problem(Schema):
    type: str = "about:blank"
    """Always `about:blank`: the status tells the kind of problem."""
    title: str
    """The status in words."""
    status: int
    """The HTTP status."""
    detail: str
    """The cause, naming the row, column or option, and the fix."""
