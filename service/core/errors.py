"""Every failure that a caller is told about. The message names the cause and the fix."""

SHUTTING_DOWN = "The server is shutting down. Try again shortly."


class NearkinError(Exception):
    status = 500


class UnreadableError(NearkinError):
    """The body is not what it claims to be."""

    status = 400


class ForbiddenError(NearkinError):
    status = 403


class NotFoundError(NearkinError):
    status = 404


class ConflictError(NearkinError):
    status = 409


class TooLargeError(NearkinError):
    """The body, the result or the memory that the work needs is past a limit."""

    status = 413


class OutOfMemoryError(TooLargeError):
    """The work was stopped as it passed its memory limit."""


class UnsupportedError(NearkinError):
    status = 415


class UnusableError(NearkinError):
    """Readable, but the table or an option can't be used as it stands."""

    status = 422


class NoRowsError(UnusableError):
    """The file is blank, or has only a header."""


class OutOfTimeError(UnusableError):
    """The work was stopped at its time limit."""


class OverShareError(NearkinError):
    """The caller holds its share of something that other keys need too."""

    status = 429


class BusyError(NearkinError):
    """Worth trying again shortly."""

    status = 503


class StorageFullError(NearkinError):
    status = 507

    def __init__(
        self,
        message: str = "The server's storage is full, so nothing was saved. Delete datasets, "
        "models or finished jobs, or give it more space.",
    ) -> None:
        super().__init__(message)
