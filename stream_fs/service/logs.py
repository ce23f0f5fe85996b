"""Logs on standard error, as text or JSON. They give a record's position, never its contents."""

import json as jsonlib
import logging
import sys
import traceback
from datetime import UTC, datetime

from stream_fs.model.errors import StreamFsError
from stream_fs.model.phrases import printable


def describe(error: BaseException) -> str:
    """Where an error arose. Only our own errors give their text: any other may quote a record."""
    if isinstance(error, StreamFsError):
        return error.as_written or str(error)
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback:\n{frames}{type(error).__name__} (its text may hold patient data)"


class Formatter(logging.Formatter):
    def __init__(self, json: bool) -> None:
        super().__init__()
        self._json = json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        if self._json:
            return jsonlib.dumps(line | getattr(record, "fields", {}))
        return "\n".join(map(printable, " ".join(line.values()).split("\n")))


class _StandardError(logging.StreamHandler):
    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr  # A progress bar replaces it for a while.
        super().emit(record)


def configure(json: bool = False, level: str = "INFO") -> None:
    handler = _StandardError()
    handler.setFormatter(Formatter(json))
    ours = logging.getLogger("stream_fs")
    ours.handlers = [handler]
    ours.setLevel(level.upper())
    # At its debug level the Kafka client logs messages and passwords.
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
