"""Logs as one JSON object a line, on standard error."""

import logging
from contextvars import ContextVar
from datetime import UTC, datetime
from traceback import extract_tb

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    """Adds the request id, and whatever a call passes as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.exc_info and (error := record.exc_info[1]):
            # Never the exception's text, which may quote a cell.
            line["error"] = type(error).__name__
            line["traceback"] = [
                f"{frame.filename}:{frame.lineno} in {frame.name}"
                for frame in extract_tb(error.__traceback__)
            ]
        return orjson.dumps(line, default=str).decode()


def configure(level: str) -> None:
    """`level` is for our own loggers. Libraries' chatter may quote requests, so it stays off."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("nearkin", "api", "service"):
        logging.getLogger(name).setLevel(level.upper())
