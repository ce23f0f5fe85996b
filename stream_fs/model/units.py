"""Amounts as people write them (`50000`, `90d`, `512MB`) or as Python gives them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Invalid(Exception):
    """A value is refused. The text completes a sentence that begins with the setting's name."""


def number(kind: type, accepts: Callable[[float], bool], requirement: str) -> Callable[[Any], Any]:
    """A parser of `int` or `float`. A whole number may be written as `1e4`."""

    def parse(value: Any) -> Any:
        with suppress(TypeError, ValueError, OverflowError):
            if accepts(amount := float(value)) and kind(amount) == amount:
                return kind(amount)
        raise Invalid(requirement)

    return parse


count = number(int, lambda n: 0 < n < 1e18, "must be a whole number above zero")
above_zero = number(float, lambda n: n > 0, "must be above zero")


def records_or_span(value: Any) -> int | timedelta:
    if span := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([wdhms])", str(value)):
        value = timedelta(seconds=float(span[1]) * _SECONDS[span[2]])
    if isinstance(value, timedelta) and value > timedelta(0):
        return value
    with suppress(Invalid):
        return count(value)
    raise Invalid(
        "must be above zero: a number of records, as in 50000, or a span of time, as in 30s, 10m "
        "(minutes), 12h, 90d or 4w"
    )


def spell(span: timedelta) -> str:
    """A span as `records_or_span` reads it."""
    seconds = span.total_seconds()
    unit = next((unit for unit in "dhm" if seconds % _SECONDS[unit] == 0), "s")
    return f"{seconds / _SECONDS[unit]:.12g}{unit}"


def size(value: Any) -> int:
    if amount := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", str(value).lower()):
        return count(int(float(amount[1]) * _BYTES[amount[2] or ""]))
    raise Invalid("takes a size, as in 512MB or 2GB")
