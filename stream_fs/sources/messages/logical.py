"""Kafka Connect's logical types: decimals, dates and durations sent as plain values."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from stream_fs.cells.limits import MAX_NESTING, Unreadable
from stream_fs.cells.values import UNAVAILABLE
from stream_fs.sources.nesting import TOO_DEEP

Convert = Callable[[Any], Any]

_EPOCH = datetime(1970, 1, 1)
_MICROSECONDS = {
    "Date": 86_400_000_000,
    "Timestamp": 1_000,
    "MicroTimestamp": 1,
    "NanoTimestamp": 0.001,
}
_PACKAGES = ("org.apache.kafka.connect.data", "io.debezium.time", "io.debezium.data")
_LONGEST_DECIMAL = 1_000


def converter(schema: Any, depth: int = 0) -> Convert | None:
    """What gives a value its logical type. None if a Connect schema holds no such type."""
    if not isinstance(schema, dict):
        return None
    if depth > MAX_NESTING:
        raise Unreadable(TOO_DEEP)
    if convert := named_type(schema.get("name"), schema.get("parameters")):
        return convert
    if schema.get("type") == "array":
        return each_item(converter(schema.get("items"), depth + 1))
    if schema.get("type") == "map":
        return each_value(converter(schema.get("values"), depth + 1))
    fields = schema.get("fields") or ()
    return each_field({field["field"]: converter(field, depth + 1) for field in fields})


def named_type(name: Any, parameters: Any) -> Convert | None:
    package, _, kind = str(name).rpartition(".")
    if package not in _PACKAGES:
        return None
    if kind == "Decimal":
        return partial(_decimal, int((parameters or {}).get("scale", 0)))
    if kind == "VariableScaleDecimal":
        return lambda value: _decimal(value["scale"], value["value"])
    if kind in _MICROSECONDS:
        return partial(_moment, _MICROSECONDS[kind])
    if kind in ("Time", "MicroTime", "NanoTime"):
        return lambda value: time()
    if kind == "MicroDuration":
        return lambda value: value / 1e6
    return None


def each_field(fields: Mapping[str, Convert | None]) -> Convert | None:
    converters = [(name, convert) for name, convert in fields.items() if convert]

    def convert_fields(record: Any) -> Any:
        record = dict(record)
        for name, convert in converters:
            if record.get(name) is not None and record[name] not in UNAVAILABLE:
                record[name] = convert(record[name])
        return record

    return convert_fields if converters else None


def each_item(convert: Convert | None) -> Convert | None:
    if convert is None:
        return None
    return lambda items: [None if item is None else convert(item) for item in items]


def each_value(convert: Convert | None) -> Convert | None:
    if convert is None:
        return None
    return lambda entries: {k: None if v is None else convert(v) for k, v in dict(entries).items()}


def _decimal(scale: int, value: Any) -> Any:
    """Connect sends the unscaled value's bytes, unless it is set to send a number."""
    if isinstance(value, str):
        value = b64decode(value, validate=True)
    if not isinstance(value, bytes):
        return value
    if len(value) > _LONGEST_DECIMAL or abs(scale) > _LONGEST_DECIMAL:
        raise Unreadable("a decimal is too long")
    return Decimal(f"{int.from_bytes(value, signed=True)}e{-scale}")


def _moment(microseconds: float, value: Any) -> Any:
    if not isinstance(value, int | float):
        return value
    with suppress(OverflowError):
        return _EPOCH + timedelta(microseconds=value * microseconds)
    return None  # PostgreSQL's infinity.
