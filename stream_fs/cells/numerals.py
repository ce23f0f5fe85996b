"""Numbers as people write them."""

import re

from stream_fs.cells.batch import bounded

ANY_UNIT = "*"
PLAIN = re.compile(r"[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_DECORATED = re.compile(
    r"(?P<bound>[<>]=?|[≤≥])? ?(?P<sign>[+-]?)[$€£¥]? ?"
    r"(?P<digits>[.,]?\d([\d.,'\u2019]|[ \u202f](?=\d{3}))*)(?P<exponent>[eE][+-]?\d+)?"
    r" ?(?P<unit>.*)"
)
# `(2.5)` and `2.5-` are negative. A fraction is required, since `(2)` and `2-` can be grades.
_AMOUNT = r"[$€£]?\d[\d.,]*[.,]\d+"
_ACCOUNTANTS = re.compile(rf"\(({_AMOUNT})\)|({_AMOUNT})-")
_UNIT = re.compile(r"/?[^\W\d].*|[°℃℉].*")
_SYMBOLS = ("", "%", "$", "€", "£")
_FLOAT32_LIMIT = 3e38
_LONGEST = 64


def _written_with(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}([{groups} '\u2019\u202f]\d{{3}})+|\d*"
    return re.compile(rf"(?P<whole>{whole})([{point}](?P<fraction>\d*))?")


_WITH_POINT = _written_with(".", ",")
_WITH_COMMA = _written_with(",", ".")


def read_number(text: str, *, decimal_comma: bool = False, unit: str | None = None) -> float | None:
    """The number that a text spells, if it does. `<5` is just below 5, and `>5` just above.

    `decimal_comma` settles only what could be read both ways: `1,234` and `1.234`. The number
    may be followed by `unit`.
    """
    if len(text) > _LONGEST:
        return None
    if not decimal_comma and PLAIN.fullmatch(text):
        return float(text)
    if negative := _ACCOUNTANTS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    parts = _DECORATED.fullmatch(text.replace("\u2212", "-"))
    if parts is None:
        return float(text) if text.isascii() and _INFINITY.fullmatch(text) else None
    after = parts["unit"].lower()
    if after not in (*_SYMBOLS, unit) and not (unit == ANY_UNIT and _UNIT.fullmatch(after)):
        return None
    first, second = (_WITH_COMMA, _WITH_POINT) if decimal_comma else (_WITH_POINT, _WITH_COMMA)
    digits = first.fullmatch(parts["digits"]) or second.fullmatch(parts["digits"])
    if digits is None:
        return None
    whole = "".join(filter(str.isdecimal, digits["whole"]))
    number = float(f"{parts['sign']}{whole}.{digits['fraction'] or 0}{parts['exponent'] or ''}")
    if parts["bound"] and abs(number) < _FLOAT32_LIMIT:
        return bounded(parts["bound"].replace("≤", "<=").replace("≥", ">="), number)
    return number


def decimal_mark(text: str) -> str | None:
    """`.` or `,` if a number shows which is its decimal mark, and `?` if it could be either."""
    parts = _DECORATED.fullmatch(text) if len(text) <= _LONGEST else None
    if parts is None or parts["unit"] not in _SYMBOLS:
        return None
    digits = parts["digits"]
    if "." not in digits and "," not in digits:
        return None
    point, comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
    if point and comma:
        return "?"
    return "." if point else "," if comma else None
