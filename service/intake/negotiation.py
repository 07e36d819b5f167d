"""The format of the response: the `format` option, else the `Accept` header, else JSON."""

import re

from schemas.catalog import MEDIA_TYPES
from schemas.options import Format
from service.core.errors import NearkinError, UnusableError
from service.intake.bodies import essence

_QUALITY = re.compile(r";\s*q\s*=\s*([01]?\.\d+|[01])", re.IGNORECASE)


class NotAcceptableError(NearkinError):
    status = 406


def choose_format(asked: Format | None, accept: str, offered: tuple[Format, ...]) -> Format:
    if asked is not None:
        if asked not in offered:
            raise UnusableError(
                f"This operation has no format={asked}. Choose from {', '.join(offered)}."
            )
        return asked
    # Java sends "text/html, image/gif, image/jpeg, */*" for a program that asked for nothing.
    if accept.strip() in ("", "*/*") or accept.startswith("text/html, image/gif, image/jpeg"):
        return offered[0]
    qualities = {
        essence(item): float(stated[1]) if (stated := _QUALITY.search(item)) else 1.0
        for item in accept.split(",")
    }

    def preference(format: Format) -> tuple[float, int]:
        """The quality of the most specific range that matches, and how specific that is."""
        media_type = MEDIA_TYPES[format]
        for vagueness, pattern in enumerate((media_type, f"{media_type.split('/')[0]}/*", "*/*")):
            if pattern in qualities:
                return qualities[pattern], -vagueness
        return 0.0, 0

    best = max(offered, key=preference)
    if preference(best)[0] == 0:
        raise NotAcceptableError(
            "`Accept` allows none of this operation's formats: "
            f"{', '.join(MEDIA_TYPES[format] for format in offered)}."
        )
    return best
