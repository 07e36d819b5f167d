"""A parsing library's failure, as the error that the caller should see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from service.core.errors import NearkinError, TooLargeError, UnreadableError, UnsupportedError

# The libraries use one exception type for all of these, so only the text tells them from damage.
_UNSUPPORTED = re.compile(
    r"not (yet )?(support|implemented)|precision must be|encrypt|password", re.IGNORECASE
)
_TOO_LARGE = "Cell limit exceeded"


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Catches `BaseException`, as a panic in a Rust library is not an `Exception`."""
    try:
        yield
    except (NearkinError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = str(error).partition("\n")[0][:200]
        if _TOO_LARGE in cause:
            raise TooLargeError(
                f"The {kind} file spans too many cells: {cause}. Clear any far outside the table."
            ) from error
        if _UNSUPPORTED.search(cause):
            raise UnsupportedError(
                f"The {kind} file uses a feature that can't be read ({cause}). Save it without "
                "that, or as CSV."
            ) from error
        raise UnreadableError(
            f"The {kind} file is unreadable: it is damaged or cut short. Save it again, and send "
            "it unchanged (with curl, `--data-binary`)."
        ) from error
