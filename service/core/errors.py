"""Every failure that a caller is told about. The message names the cause and the fix."""


class NearkinError(Exception):
    status = 500


class UnreadableError(NearkinError):
    """The body is not what it claims to be."""

    status = 400


class NotFoundError(NearkinError):
    status = 404


class ConflictError(NearkinError):
    status = 409


class CancelledError(ConflictError):
    """Raised at a checkpoint once nobody wants the answer."""


class TooLargeError(NearkinError):
    """The body, the result or the memory that the work needs is past a limit."""

    status = 413


class UnsupportedError(NearkinError):
    status = 415


class UnusableError(NearkinError):
    """Readable, but the table or an option can't be used as it stands."""

    status = 422


class BusyError(NearkinError):
    """Worth trying again shortly."""

    status = 503
