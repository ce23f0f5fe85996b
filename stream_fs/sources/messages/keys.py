"""A Kafka message's key as a record's identity."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from stream_fs.cells.limits import Unreadable
from stream_fs.cells.rules import read_key
from stream_fs.sources.messages.envelopes import Envelopes
from stream_fs.sources.messages.parsing import parse_json
from stream_fs.sources.nesting import flattened

_STRUCT = re.compile(r"Struct\{([^=,]+)=([^=]*)\}")
_INTEGER_SIZES = (4, 8)


class MessageKeys:
    """The key `7` is the same as `"7"`, `{"id": 7}` and Java's eight bytes for it."""

    def __init__(self, decode_avro: Callable[[bytes], tuple[Any, str]] | None) -> None:
        self._decode_avro = decode_avro
        self._envelopes = Envelopes()

    def identity(self, key: bytes | None, field: str | None = None) -> str | None:
        """The key spelled one way, or None. If it has fields, `field` picks one of them."""
        value = self._value(key) if key else None
        if not isinstance(value, dict):
            return read_key(value)
        fields = flattened(value)
        if field is not None:
            return read_key(fields.get(field))
        parts = [read_key(fields[name]) for name in sorted(fields)]
        if len(parts) == 1 or not any(parts):
            return parts[0] if parts else None
        return orjson.dumps(parts).decode()

    def _value(self, key: bytes) -> Any:
        with suppress(Unreadable):
            if key[0] in b'{"':
                return self._envelopes.payload(parse_json(key))
            if key[0] == 0 and self._decode_avro:
                return self._decode_avro(key)[0]
        if key[0] == 0 and len(key) in _INTEGER_SIZES:
            return int.from_bytes(key)
        try:
            text = key.decode()
        except UnicodeDecodeError:
            return f"0x{key.hex()}"
        if not text.strip().isprintable():
            return f"0x{key.hex()}"
        struct = _STRUCT.fullmatch(text)
        return {struct[1]: struct[2]} if struct else text
