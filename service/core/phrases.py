"""Values and counts as they appear in messages."""

from collections.abc import Sequence


def quoted(value: object) -> str:
    """A user's text for a message, cut short."""
    text = str(value)
    return f"`{text[:57]}...`" if len(text) > 60 else f"`{text}`"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(values: Sequence[object], most: int = 6) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more
