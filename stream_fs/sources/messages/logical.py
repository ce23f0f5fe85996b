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
    package, _, kind = str(schema.get("name")).rpartition(".")
    if package in _PACKAGES and (convert := _logical_type(kind, schema.get("parameters") or {})):
        return convert
    if schema.get("type") == "array" and (item := converter(schema.get("items"), depth + 1)):
        return lambda items: [_applied(item, value) for value in items]
    if schema.get("type") == "map" and (entry := converter(schema.get("values"), depth + 1)):
        return lambda pairs: {key: _applied(entry, value) for key, value in dict(pairs).items()}
    fields = {field["field"]: converter(field, depth + 1) for field in schema.get("fields") or ()}
    typed = {name: convert for name, convert in fields.items() if convert}
    return partial(_record, typed) if typed else None


def _logical_type(kind: str, parameters: Any) -> Convert | None:
    if kind == "Decimal":
        return partial(_decimal, int(parameters.get("scale", 0)))
    if kind == "VariableScaleDecimal":
        return lambda value: _decimal(value["scale"], value["value"])
    if kind in _MICROSECONDS:
        return partial(_moment, _MICROSECONDS[kind])
    if kind in ("Time", "MicroTime", "NanoTime"):
        return lambda value: time()
    return (lambda value: value / 1e6) if kind == "MicroDuration" else None


def _applied(convert: Convert, value: Any) -> Any:
    return value if value is None or value in UNAVAILABLE else convert(value)


def _record(fields: Mapping[str, Convert], record: Any) -> Any:
    record = dict(record)
    return record | {
        name: _applied(f, record[name]) for name, f in fields.items() if name in record
    }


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
