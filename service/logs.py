"""One line for each event: JSON, or plain text on a terminal. A line holds no keys and no rows."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts: dict[str, Any] = dict(getattr(record, "facts", {}))
        if current := request_id.get():
            facts["request_id"] = current
        if record.exc_info and record.exc_info[1]:
            facts["error"] = _without_messages(record.exc_info[1])
        if sys.stderr.isatty():
            return " ".join([record.getMessage(), *(f"{k}={v}" for k, v in facts.items())])
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        return orjson.dumps(line | facts).decode()


def _without_messages(error: BaseException) -> list[str]:
    """Its kind and its frames. A library's message can quote the cells that it failed on."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [type(error).__name__, *(f"{f.filename}:{f.lineno} in {f.name}" for f in frames)]
    return own + (_without_messages(error.__cause__) if error.__cause__ else [])


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("covey").setLevel(logging.INFO)
