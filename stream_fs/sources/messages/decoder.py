"""Kafka messages, or records as Python holds them, become a `Batch`."""

import logging
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.batch import Batch
from stream_fs.cells.limits import (
    MAX_MESSAGE_BYTES,
    NEEDS_REGISTRY,
    RegistryUnavailable,
    Unreadable,
)
from stream_fs.cells.rules import read_key, read_time
from stream_fs.model.errors import InputError
from stream_fs.model.settings import Reading
from stream_fs.sources.messages.collector import Collector, Fields
from stream_fs.sources.messages.envelopes import MARKS, Change, Envelopes
from stream_fs.sources.messages.keys import MessageKeys
from stream_fs.sources.messages.parsing import MSGPACK_STARTS, parse_json, parse_msgpack
from stream_fs.sources.nesting import NESTED, field_name, flattened

__all__ = ["Decoder", "RegistryUnavailable", "Reject", "from_records"]

log = logging.getLogger(__name__)

_BRACE, _BRACKET = b"{["
_TOMBSTONES_DUE = 256


class Reject(NamedTuple):
    index: int  # type: ignore[assignment]
    reason: str
    """Never quotes the message."""


class _Entry(NamedTuple):
    """One row of a batch. A delete has no fields."""

    record: dict[Any, Any]
    key: str | None
    time: float | None = None


class Decoder:
    """Recognises each message's format and envelope. A message counts whole or not at all."""

    def __init__(
        self, reading: Reading, *, registry: str | None = None, fields: Iterable[str] = ()
    ) -> None:
        """`fields` are those of the records that were read before, by another decoder."""
        self._reading = reading
        self._registry = None
        if registry is not None:
            from stream_fs.sources.messages.avro import Registry

            self._registry = Registry(registry)
        self._envelopes = Envelopes()
        self._keys = MessageKeys(self._registry.decode if self._registry else None)
        self._fields = Fields(fields)
        self._keys_agree: bool | None = None
        self._just_deleted: deque[bytes] = deque(maxlen=_TOMBSTONES_DUE)
        self._warned_of_keys = False

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        sources: Sequence[int] | NDArray[np.uint8] | None = None,
        partitions: Sequence[int] | None = None,
    ) -> tuple[Batch, list[Reject]]:
        """Raises only `RegistryUnavailable`, after which it can be called again."""
        batch, rejects, ends = self._collect(values, keys, parsed=False)
        records = np.diff(ends, prepend=0)
        if sources is not None:
            batch = replace(batch, sources=np.asarray(sources, np.uint8).repeat(records))
        if partitions is not None:
            batch = replace(batch, partitions=np.asarray(partitions, np.int64).repeat(records))
        return batch, rejects

    def collect(self, records: Sequence[Any]) -> tuple[Batch, list[Reject]]:
        """The same for messages that are already parsed."""
        return self._collect(records, None, parsed=True)[:2]

    def _collect(
        self, messages: Sequence[Any], keys: Any, *, parsed: bool
    ) -> tuple[Batch, list[Reject], NDArray[np.int64]]:
        """The last says how many records there were after each message."""
        reading = self._reading
        rows = Collector(reading, self._fields, len(messages))
        # Most messages are one flat record with no envelope, which can be added as it stands.
        simple = not (reading.message_key or reading.time_column)
        column = reading.key
        rejects, ends, schema, flat = [], [], "", False
        for index, (message, key) in enumerate(zip(messages, keys or repeat(None), strict=False)):
            try:
                if not parsed:
                    flat = _is_flat_json(message)
                    message, schema = (parse_json(message), "") if flat else self._parse(message)
                if not (
                    simple
                    and type(message) is dict
                    and message
                    and not schema
                    and message.keys().isdisjoint(MARKS)
                    and (flat or NESTED.isdisjoint(map(type, message.values())))
                ):
                    _add(rows, self._entries(message, key, schema))
                elif column is None:
                    rows.add(message)
                else:
                    _add(rows, [self._flat_entry(message, key)])
            except Unreadable as error:
                rejects.append(Reject(index, str(error)))
            ends.append(len(rows))
        self._check_keys(rows)
        return replace(rows.batch(), rejected=len(rejects)), rejects, np.array(ends, np.int64)

    def _check_keys(self, rows: Collector) -> None:
        """Say once if updates or deletes cannot be finding their records."""
        column, unkeyed = self._reading.key, len(rows) - len(rows.keys)
        if self._warned_of_keys or not unkeyed:
            return
        if column is not None and not rows.keys:
            log.warning("No record in a batch has a value for --key %r.", column)
        elif rows.deletes:
            log.warning("Deletes miss the records that have no key. See --key and --message-key.")
        else:
            return
        self._warned_of_keys = True

    def _parse(self, value: bytes | None) -> tuple[Any, str]:
        """What a message holds, and the name of its schema in the registry."""
        if value is None:
            return None, ""
        if not 0 < len(value) <= MAX_MESSAGE_BYTES:
            raise Unreadable(f"larger than {MAX_MESSAGE_BYTES >> 20} MiB" if value else "empty")
        if value[0] in MSGPACK_STARTS:
            return parse_msgpack(value), ""
        if value[0]:
            return parse_json(value), ""
        if self._registry is None:
            raise Unreadable(NEEDS_REGISTRY)
        return self._registry.decode(value)

    def _entries(self, message: Any, key: bytes | None, schema: str) -> list[_Entry]:
        content = self._envelopes.opened(message, schema)
        if content is None:
            # Debezium follows each delete with a tombstone, whose key may not tell the --key.
            return [] if key in self._just_deleted else [_Entry({}, self._deleted_key(key))]
        if not isinstance(content, list):
            return self._entries_of_one(content, key)
        if len(content) > 1 and self._reading.message_key:
            raise Unreadable("several records share one message key")
        key = key if len(content) == 1 else None
        items = map(self._envelopes.opened, content)
        return [entry for item in items for entry in self._entries_of_one(item, key)]

    def _entries_of_one(self, content: Any, key: bytes | None) -> list[_Entry]:
        if isinstance(content, Change):
            return self._entries_of_change(content, key)
        if not isinstance(content, dict):
            raise Unreadable("neither a record nor a list of records")
        entry = self._entry(content, key)
        if self._reading.message_key:
            entry = entry._replace(key=self._keys.identity(key))
        return [entry]

    def _entries_of_change(self, change: Change, key: bytes | None) -> list[_Entry]:
        column = self._reading.key
        if change.row is None:
            return []
        if change.deleted:
            if key and self._keys_agree is False:
                self._just_deleted.append(key)
            return [_Entry({}, self._column_key(change.row) or self._deleted_key(key))]
        entry = self._entry(change.row, key)
        if entry.key is None:
            entry = entry._replace(key=self._keys.identity(key, column))
        if entry.key is None and change.needs_key:
            raise Unreadable("an update has no key; name the key column with --key")
        former = self._column_key(change.before or {})
        return [entry] if former in (None, entry.key) else [_Entry({}, former), entry]

    def _entry(self, record: dict[Any, Any], message_key: bytes | None) -> _Entry:
        if not NESTED.isdisjoint(map(type, record.values())):
            record = flattened(record)
        return self._flat_entry(record, message_key)

    def _flat_entry(self, record: dict[Any, Any], message_key: bytes | None) -> _Entry:
        if not record:
            raise Unreadable("a record has no fields")
        key_column, time_column = self._reading.key, self._reading.time_column
        key = None if key_column is None else read_key(_field(record, key_column))
        if key and message_key and self._keys_agree is None:
            self._keys_agree = self._keys.identity(message_key, key_column) == key
        time = None if time_column is None else read_time(_field(record, time_column), time_column)
        return _Entry(self._fields.completed(record), key, time)

    def _column_key(self, row: dict[Any, Any]) -> str | None:
        column = self._reading.key
        return None if column is None else read_key(_field(flattened(row), column))

    def _deleted_key(self, key: bytes | None) -> str:
        """Whom a delete means. A message key that is the patient must not delete an encounter."""
        if self._keys_agree is False:
            raise Unreadable("a delete cannot be applied, since message keys differ from --key")
        identity = self._keys.identity(key, self._reading.key)
        if identity is None:
            raise Unreadable("a delete has no key")
        return identity


def _is_flat_json(value: bytes | None) -> bool:
    """Whether a message is a JSON object in which nothing can be nested."""
    if not value or len(value) > MAX_MESSAGE_BYTES:
        return False
    return value.rfind(_BRACE) == 0 and _BRACKET not in value


def _field(record: dict[Any, Any], name: str) -> Any:
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if field_name(key) == name), None)


def _add(rows: Collector, entries: list[_Entry]) -> None:
    if len(entries) > 1:
        rows.admit(dict.fromkeys(chain.from_iterable(e.record for e in entries)), len(entries))
    for record, key, time in entries:
        row = len(rows)
        rows.add(record)
        if key is not None:
            rows.keys[row] = key
        if time is not None:
            rows.times[row] = time
        if not record:
            rows.deletes.append(row)


def from_records(
    records: Iterable[Mapping[str, Any]], reading: Reading, *, fields: Iterable[str] = ()
) -> Batch:
    """Read records that a program hands over. One that cannot be read is an error."""
    listed = [dict(record) if isinstance(record, Mapping) else record for record in records]
    batch, rejects = Decoder(reading, fields=fields).collect(listed)
    if rejects:
        raise InputError(f"Record {rejects[0].index + 1} cannot be read: {rejects[0].reason}.")
    return batch
