"""Kafka messages, or records as Python holds them, become a `Batch`."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from stream_fs.cells.batch import Batch
from stream_fs.cells.builder import to_batch
from stream_fs.cells.limits import (
    MAX_MESSAGE_BYTES,
    NEEDS_REGISTRY,
    RegistryUnavailable,
    Unreadable,
)
from stream_fs.cells.rules import read_key, read_time
from stream_fs.cells.table import RawTable
from stream_fs.model.errors import InputError, respelt
from stream_fs.model.names import loosely
from stream_fs.model.settings import Reading
from stream_fs.sources.messages.collector import Collector, KnownFields
from stream_fs.sources.messages.envelopes import ENVELOPE_FIELDS, Change, Envelopes
from stream_fs.sources.messages.keys import MessageKeys
from stream_fs.sources.messages.parsing import MSGPACK_STARTS, parse_json, parse_msgpack
from stream_fs.sources.nesting import NESTED, field_name, flattened

__all__ = ["Decoder", "RegistryUnavailable", "Reject", "from_records"]

log = logging.getLogger(__name__)

_NO_RECORD = "neither a record nor a list of records"
_BRACE, _BRACKET = b"{["
_REMEMBERED_DELETES = 256


class Reject(NamedTuple):
    index: int  # type: ignore[assignment]
    reason: str
    """Never quotes the message."""


class _Entry(NamedTuple):
    """One row of a batch. A delete has no fields."""

    record: dict[Any, Any]
    key: str | None
    time: float = np.nan


class Decoder:
    """Recognises each message's format and envelope. A message counts whole or not at all."""

    def __init__(
        self,
        reading: Reading,
        *,
        registry: str | None = None,
        fields: Iterable[str] = (),
        verbatim: bool = False,
    ) -> None:
        """`fields` are those of the records that were read before, by another decoder.

        `verbatim` leaves records in their envelopes and nested, to be sent on.
        """
        self._reading, self._verbatim = reading, verbatim
        self._registry = None
        if registry is not None:
            from stream_fs.sources.messages.avro import Registry

            self._registry = Registry(registry)
        self._envelopes = Envelopes()
        self._keys = MessageKeys(self._registry.decode if self._registry else None)
        self._fields = KnownFields(fields)
        self._keys_agree: bool | None = None
        """Whether message keys equal the --key column. None until a message has both."""
        self._just_deleted: deque[bytes] = deque(maxlen=_REMEMBERED_DELETES)
        self._warned_of_keys = False

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        sources: Sequence[int] | None = None,
        sent: Sequence[float] | None = None,
    ) -> tuple[Batch, list[Reject]]:
        """Raises only `RegistryUnavailable`, after which it can be called again."""
        table, rejects = self.table(values, keys, sources, sent)
        return to_batch(table, self._reading), rejects

    def table(
        self,
        messages: Sequence[Any],
        keys: Sequence[bytes | None] | None = None,
        sources: Sequence[int] | None = None,
        sent: Sequence[float] | None = None,
        *,
        parsed: bool = False,
    ) -> tuple[RawTable, list[Reject]]:
        """The same before values are interpreted. `parsed` messages are Python values."""
        reading = self._reading
        rows = Collector(self._fields, len(messages))
        # Most messages are one flat record with no envelope, which can be added as it stands.
        simple = not (reading.message_key or reading.time_column)
        entries: dict[int, _Entry] = {}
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
                    and message.keys().isdisjoint(ENVELOPE_FIELDS)
                    and (flat or NESTED.isdisjoint(map(type, message.values())))
                ):
                    _add(rows, self._entries(message, key, schema), entries)
                elif reading.key is None:
                    rows.add(message)
                else:
                    entry = self._flat_entry(message, key)
                    entries[rows.add(entry.record)] = entry
            except Unreadable as error:
                rejects.append(Reject(index, str(error)))
            ends.append(len(rows))
        count, repeats = len(rows), np.diff([0, *ends]).astype(np.int64)
        record_keys: list[str | None] = [None] * count
        times, deletes = np.full(count, np.nan), np.zeros(count, np.bool_)
        for row, (record, identity, time) in entries.items():
            record_keys[row], times[row], deletes[row] = identity, time, not record
        self._check_keys(record_keys, bool(deletes.any()), respelt if parsed else str)
        table = RawTable(
            *rows.columns(),
            count,
            from_messages=True,
            keys=record_keys if reading.key or reading.message_key or any(record_keys) else None,
            times=None if reading.time_column is None else times,
            deletes=deletes if deletes.any() else None,
            sources=None if sources is None else np.array(sources, np.uint8).repeat(repeats),
            sent=None if sent is None else np.array(sent, float).repeat(repeats),
            rejected=len(rejects),
        )
        return table, rejects

    def _check_keys(
        self, keys: list[str | None], deletes: bool, spell: Callable[[str], str]
    ) -> None:
        """Warn once if updates or deletes cannot find their records."""
        if self._warned_of_keys or None not in keys:
            return
        if self._reading.key is not None and not any(keys):
            log.warning(spell("No record in a batch has a value for --key %r."), self._reading.key)
            self._warned_of_keys = True
        elif deletes:
            log.warning(
                spell("Deletes miss records that have no key. See --key and --message-key.")
            )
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
        if self._verbatim:
            records = message if isinstance(message, list) else [message]
            if not all(isinstance(record, dict) for record in records):
                raise Unreadable(_NO_RECORD)
            return [_Entry(record, None) for record in records if record]
        content = self._envelopes.unwrap(message, schema)
        if content is None:
            # Debezium follows each delete with a tombstone, whose key may differ from --key.
            return [] if key in self._just_deleted else [_Entry({}, self._deleted_key(key))]
        if not isinstance(content, list):
            return self._entries_of_one(content, key)
        if len(content) > 1 and self._reading.message_key:
            raise Unreadable("several records share one message key")
        key = key if len(content) == 1 else None
        items = map(self._envelopes.unwrap, content)
        return [entry for item in items for entry in self._entries_of_one(item, key)]

    def _entries_of_one(self, content: Any, key: bytes | None) -> list[_Entry]:
        if isinstance(content, Change):
            return self._entries_of_change(content, key)
        if not isinstance(content, dict):
            raise Unreadable(_NO_RECORD)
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
        time = read_time(_field(record, time_column), time_column) if time_column else np.nan
        return _Entry(self._fields.with_inner_fields(record), key, time)

    def _column_key(self, row: dict[Any, Any]) -> str | None:
        column = self._reading.key
        return None if column is None else read_key(_field(flattened(row), column))

    def _deleted_key(self, key: bytes | None) -> str:
        """The key to delete. If message keys name patients, they must not delete encounters."""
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
    alike = (value for key, value in record.items() if loosely(field_name(key)) == loosely(name))
    return next(alike, None)


def _add(rows: Collector, new: list[_Entry], by_row: dict[int, _Entry]) -> None:
    """Add all of a message's rows, or none if their fields would pass a limit."""
    if len(new) > 1:
        rows.add_columns([field for entry in new for field in entry.record], len(new))
    for entry in new:
        by_row[rows.add(entry.record)] = entry


def from_records(
    records: Iterable[Mapping[str, Any]], reading: Reading, *, fields: Iterable[str] = ()
) -> Batch:
    """Read records that a program hands over. One that cannot be read is an error."""
    listed = [dict(record) if isinstance(record, Mapping) else record for record in records]
    table, rejects = Decoder(reading, fields=fields).table(listed, parsed=True)
    if rejects:
        raise InputError(f"Record {rejects[0].index + 1} cannot be read: {rejects[0].reason}.")
    return to_batch(table, reading)
