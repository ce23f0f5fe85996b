"""Ranges of a number as people write them: `20-50`, `[10-20)`, `65+`, `under 18`."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

_LONGEST = 64
_NUMBER = r"[$€£]?(-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[+-]?\d+)?|-?inf)"
_UNIT = r"(?: ?(?:%|[a-zµ°][a-z/²]*\.?2?)(?: old)?)??"
_AMOUNT = _NUMBER + _UNIT
_BETWEEN = re.compile(rf"{_AMOUNT} ?(?:[-\u2013\u2014]|to) ?<? ?{_AMOUNT}")
_INTERVAL = re.compile(r"[\[(](.*)[\])]")
_ENDS = re.compile(r"([^,;]+)[,;] ?([^,;]+)")
_BELOW = re.compile(
    rf"(?:<=?|≤|under|below|up to|(?:less|fewer|younger) than) ?{_AMOUNT}"
    rf"|{_AMOUNT} (?:or|and|&) (?:less|fewer|under|below|younger){_UNIT}"
)
_ABOVE = re.compile(
    rf"(?:>=?|≥|over|above|at least|(?:more|greater|older) than) ?{_AMOUNT}"
    rf"|{_AMOUNT}(?: ?\+| plus| (?:or|and|&) (?:more|over|above|older|up)){_UNIT}"
)


class Band(NamedTuple):
    """`65+` is just its bound, so that the grades `1+`, `2+` and `3+` do not overlap."""

    low: float
    high: float


@lru_cache(maxsize=10_000)
def band_of(text: str) -> Band | None:
    if len(text) > _LONGEST:
        return None
    text = text.lower().removeprefix("age ")
    if inside := _INTERVAL.fullmatch(text):
        text = inside[1]
        if ends := _ENDS.fullmatch(text):
            text = f"{ends[1]} to {ends[2]}"
    for pattern in (_BETWEEN, _BELOW, _ABOVE):
        if found := pattern.fullmatch(text):
            numbers = [float(number.replace(",", "")) for number in found.groups() if number]
            if pattern is _BETWEEN:
                return Band(*numbers) if numbers[0] < numbers[1] else None
            return Band(-math.inf if pattern is _BELOW else numbers[0], numbers[0])
    return None
