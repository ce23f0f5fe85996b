"""Takes records out of Kafka Connect's and Debezium's envelopes."""

from typing import Any, NamedTuple

import orjson

from stream_fs.cells.limits import Unreadable
from stream_fs.sources.messages.logical import Convert, converter

ENVELOPE_FIELDS = frozenset(("payload", "op", "__op", "__deleted"))
"""A record with none of these fields is in no envelope."""

_OPERATIONS = ("c", "r", "u", "d", "t", "m")


class Change(NamedTuple):
    """What a change event says about one row of a database."""

    row: dict[Any, Any] | None
    before: dict[Any, Any] | None = None
    deleted: bool = False
    needs_key: bool = False
    """Whether it can only be applied to a record that is known by its key."""


class Envelopes:
    def __init__(self) -> None:
        self._schema: Any = None
        self._convert: Convert | None = None

    def payload(self, message: Any) -> Any:
        """What a Connect message holds, with its logical types. Anything else is left as it is."""
        if not _is_connect(message):
            return message
        schema, payload = message["schema"], message["payload"]
        try:
            if schema != self._schema:
                self._convert, self._schema = converter(schema), schema
            return self._convert(payload) if self._convert and payload is not None else payload
        except Unreadable:
            raise
        except Exception:  # A payload of the wrong shape can fail in any way.
            raise Unreadable("the payload does not fit its Connect schema") from None

    def unwrap(self, message: Any, schema_name: str = "") -> Any:
        """A `Change`, or else what the message holds: None for a tombstone."""
        if _is_connect(message):
            schema_name = str((message["schema"] or {}).get("name"))
            message = self.payload(message)
        if not isinstance(message, dict):
            return message
        if _is_debezium(message):
            return _change(message)
        # Debezium names a row's schema after its table, and flattening keeps that name.
        if "__op" in message or "__deleted" in message or schema_name.endswith(".Value"):
            return _flattened_change(message)
        return message


def _is_connect(message: Any) -> bool:
    return (
        isinstance(message, dict)
        and message.keys() == {"schema", "payload"}
        and isinstance(message["schema"], dict | None)
    )


def _is_debezium(message: dict[Any, Any]) -> bool:
    """A plain record can have `op`, `before` and `after` too, but then they hold no rows."""
    if message.get("op") not in _OPERATIONS:
        return False
    rows = [message[side] for side in ("before", "after") if side in message]
    if isinstance(message.get("source"), dict):
        return bool(rows) or "ts_ms" in message
    return bool(rows) and all(isinstance(row, dict | None) for row in rows)


def _change(event: dict[Any, Any]) -> Change:
    operation = event["op"]
    if operation == "t":
        raise Unreadable("a truncation is not applied: the table's records are still counted")
    if operation == "m":
        return Change(None)
    before, after = _row(event.get("before")), _row(event.get("after"))
    if operation == "d":
        return Change(before or {}, deleted=True, needs_key=True)
    if not after:
        raise Unreadable("a change event has no row in `after`")
    return Change(after, before, needs_key=operation == "u")


def _row(row: Any) -> dict[Any, Any] | None:
    if isinstance(row, str):  # A document from MongoDB.
        try:
            row = orjson.loads(row)
        except orjson.JSONDecodeError:
            raise Unreadable("a change event's row is not valid JSON") from None
    if not isinstance(row, dict | None):
        raise Unreadable("a change event's row is not an object")
    return row


def _flattened_change(message: dict[Any, Any]) -> Change:
    operation = message.get("__op")
    deleted = operation == "d" or message.get("__deleted") in (True, "true", "True")
    row = {
        name: value
        for name, value in message.items()
        if not (isinstance(name, str) and name.startswith("__"))
    }
    return Change(row, deleted=deleted, needs_key=deleted or operation == "u")
