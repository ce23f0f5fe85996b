"""Recognising dates and times, and reading the time column."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import product

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells.limits import Unreadable
from stream_fs.cells.numerals import PLAIN
from stream_fs.model.errors import InputError
from stream_fs.model.names import hint_of

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[89]|2\d|99)\d\d"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_ZONE = r"( ?(z|[a-z]{2,3}t|utc|[+-]\d\d(:?\d\d)?))?"
_THEN_TIME = rf"((t|,? +|:)\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?{_ZONE})?"
_TIMESTAMP = re.compile(
    rf"({_YEAR}[-/.]{_MONTH}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}"
    rf"|{_DAY}[-/ ]?{_MONTH_NAME}[-/ ]?(\d\d)?\d\d|{_MONTH_NAME} {_DAY},? {_YEAR}){_THEN_TIME}"
    rf"|{_DAY}[-/.]{_DAY}[-/.]\d\d \d\d?:\d\d(:\d\d)?( ?[ap]m)?"
    rf"|{_YEAR}\d{{4,10}}(\.\d{{1,4}})?[+-]\d{{4}}"
    # A time by itself needs two digits, seconds or am/pm, since `1:40` can be an antibody titre.
    rf"|([01]\d|2[0-3]):[0-5]\d(:\d\d(\.\d+)?{_ZONE})?|\d:\d\d:\d\d|\d\d?:\d\d(:\d\d)? ?[ap]m",
    re.IGNORECASE,
)
_SHORT_DATE = re.compile(rf"{_DAY}[-/.]{_DAY}[-/.]\d\d|{_YEAR}-{_MONTH}|\d:\d\d")
_EITHER_WAY = re.compile(rf"{_DAY}[-/]{_DAY}[-/](\d{{4}}|\d\d)\b")
_COMPACT = re.compile(
    r"((?:19|2[0-2])\d{6})(\d\d|\d{4}|\d{6}(?:\.\d+|\d{3})?)?(?:\.0+)?([+-]\d{4}|Z)?"
)
_DAYS = (
    *("%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y"),
    *("%B %d, %Y", "%d-%b-%y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S")
_PANDAS_DURATION = re.compile(r"(-?\d{1,9}) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d{1,9})?)")
_ISO_DURATION = re.compile(
    r"P(?=.)(?:(\d{1,9})D)?(?:T(?=.)(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,12}(?:\.\d{1,9})?)S)?)?"
)
_LAST_SECOND = 1e11
_LAST_DAY = 100_000
_DAY_SECONDS = 86_400
_FIRST_DAY = 10_000
"""A recent date is a larger number than this, whether days are counted from 1900, 1960 or 1970."""
_FIRST_SERIAL = 30_000
"""A day of 1982 to a spreadsheet, and of 2052 when counted from 1970."""
_STRAYS = 10
"""So many times may just be mistyped."""


def is_timestamp(text: str, *, expected: bool) -> bool:
    """Whether a text is a date or a time.

    Short forms count only where one is `expected`, since `9/10/10` may be Apgar scores.
    """
    return bool(_TIMESTAMP.fullmatch(text) or (expected and _SHORT_DATE.fullmatch(text)))


def duration(text: str) -> float | None:
    """The seconds in `2 days 05:30:00` or `P2DT5H30M`."""
    if not (parts := _PANDAS_DURATION.fullmatch(text) or _ISO_DURATION.fullmatch(text)):
        return None
    days, hours, minutes, rest = map(float, parts.groups("0"))
    return days * _DAY_SECONDS + hours * 3600 + minutes * 60 + rest


def seconds(value: object, *, dates: bool, day_first: bool | None = None) -> float:
    """A moment in seconds since 1970. Where `dates` are expected, small numbers count days."""
    if isinstance(value, str | int | float) and (compact := _compact(value)):
        return compact.timestamp()
    if isinstance(value, str):
        value = float(value) if PLAIN.fullmatch(value) else _moment(value, day_first)
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    if not isinstance(value, int | float) or not abs(value) < _LAST_SECOND * 1e9:
        raise _unreadable()
    if dates and abs(value) < _LAST_DAY:
        return float(value * _DAY_SECONDS)
    thousands = math.ceil(math.log(max(abs(value) / _LAST_SECOND, 1), 1000))
    return value / 1000**thousands


def counts_days(column: str) -> bool:
    """Whether a name says that a small number in the time column is a date."""
    return hint_of(column) in ("date", "event")


def check_first_times(times: NDArray[np.float64], column: str) -> None:
    """Stop if a stream's first times look like a spreadsheet's serial dates, misread."""
    times = times[~np.isnan(times)]
    like_days = np.count_nonzero((times >= _FIRST_DAY) & (times < _DAY_SECONDS))
    if like_days > 0.9 * len(times) and not counts_days(column):
        raise InputError(
            f"The numbers in {column!r} may count days, as a spreadsheet's dates do: as seconds "
            "they are all on 1 January 1970. If they are days, give the column a name that ends "
            "in `_date`. Otherwise write the times as 2027-01-31T14:30:00Z."
        )
    days = times / _DAY_SECONDS
    serial = days[(days > _FIRST_SERIAL) & (days < _LAST_DAY)]
    written = days[days < serial.min(initial=_LAST_DAY) - _FIRST_SERIAL / 2]
    if counts_days(column) and min(len(serial), len(written)) > _STRAYS:
        raise InputError(
            f"{column!r} seems to hold a spreadsheet's serial dates among written ones, "
            "which puts them 70 years apart. Write them all one way."
        )


def shows_day_first(texts: Iterable[str]) -> bool | None:
    """Whether dates like `13/02/2027` have the day first. None if they do not show, or disagree."""
    dates = [parts for text in texts if (parts := _EITHER_WAY.match(text.strip()))]
    first, second = (any(int(parts[place]) > 12 for parts in dates) for place in (1, 2))
    return None if first == second else first


def _compact(value: str | float) -> datetime | None:
    """`YYYYMMDD[HH[MM[SS[.S]]]][+ZZZZ]`, as HL7 writes a time."""
    if not isinstance(value, str) and not 1e7 < value < 1e17:
        return None
    if not (found := _COMPACT.fullmatch(str(value))):
        return None
    day, clock, zone = found[1], (found[2] or "").replace(".", ""), found[3]
    # Ten digits that begin with 19 are more likely seconds since 1970, of the years 2030 to 2033.
    if len(clock) == 2 and not zone and day.startswith("19"):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(f"{day}T{clock[:6]:0<6}.{clock[6:] or 0}{zone or 'Z'}")
    return None


def _moment(text: str, day_first: bool | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text.removesuffix(" UTC"))
    days: tuple[str, ...] = _DAYS
    if day_first is not None and (parts := _EITHER_WAY.match(text)):
        text = f"{parts[1]}/{parts[2]}/{text[parts.start(3) :]}"
        days = (("%d/%m/" if day_first else "%m/%d/") + ("%y" if len(parts[3]) == 2 else "%Y"),)
    for day, clock in product(days, _TIMES):
        with suppress(ValueError):
            return datetime.strptime(text, day + clock)
    raise _unreadable()


def _unreadable() -> Unreadable:
    return Unreadable(
        "the time column holds a value that is no time, or whose day and month could be either "
        "way round; write times as 2027-01-31T14:30:00Z"
    )
