"""What one value means. That depends on its column's rule, and never on other records."""

import math
import re
from base64 import b64encode
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from stream_fs.cells.batch import ABSENT, TIMESTAMP, USUAL_CODES, box
from stream_fs.cells.lists import Separated, written_list
from stream_fs.cells.names import clean_text
from stream_fs.cells.numerals import read_number
from stream_fs.cells.times import duration, is_timestamp
from stream_fs.model.names import Hint

Meaning: TypeAlias = float | str | tuple[float | str, ...]
"""A cell, a word, or the items of a list."""

MISSING = math.nan
ABSENT_CELL = float(box(ABSENT))
TIMESTAMP_CELL = float(box(TIMESTAMP))

# `None`, `unknown` and `-` are answers. `Na` is sodium, so only `NA` and `na` are missing.
_MARKERS = frozenset(
    ("", "n/a", "n.a.", "nan", "-nan", "+nan", "null", "(null)", "<null>", "\\n", "<na>", "missing")
) | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_MARKERS |= {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's empty date.
_EXACT_MARKERS = frozenset(("NA", "na", "NaT"))
_FILLER = re.compile(r"_+|\?+|\.+|-{3,}")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TRUTH = {"true": 1.0, "false": 0.0}
_NO = frozenset((0.0, "0", "n", "no", "f", "none", "neg", "negative", "absent", "unchecked"))
_SAME_ANSWER: dict[float | str, tuple[str, ...]] = {
    **dict.fromkeys(("y", "yes", 1.0), ("y", "yes")),
    **dict.fromkeys(("n", "no", 0.0), ("n", "no")),
}
_UNKNOWN = re.compile(
    r"u|uk|unk|unkn|unknown|n/?k|dk|don'?t know|asku|refused|declined|pending|tbd|-{1,2}"
    r"|not[ _](known|recorded|documented|stated|reported|available|assessed)"
    r"|ltfu|lost to follow[ -]?up"
)
"""In an outcome these are no class, or the site that writes them would seem to be a cause."""
_PLACEHOLDER = b"__debezium_unavailable_value"
UNAVAILABLE = (_PLACEHOLDER.decode(), b64encode(_PLACEHOLDER).decode())
"""What Debezium sends for a large value that an update did not change."""

_ZERO_FRACTION = re.compile(r"(-?\d+)[.,]0+")
_FRACTION = re.compile(r"[+-]?\d*[.,]0*[1-9]\d*([eE]-\d+)?")
_NUMERIC_CODE = re.compile(r"\d+,\d+")
_LEAST_TIMESTAMP: dict[Hint | None, float] = {"date": 32, "event": 10_000, "time": 1e9}


@dataclass(frozen=True)
class Rule:
    """How a column's values are read."""

    role: Hint | None = None
    missing: frozenset[str] | None = None
    """Spellings of a missing value, folded to lower case. None for the usual ones."""
    decimal_comma: bool = False
    unit: str | None = None
    """`72 kg` is 72 if this is `kg` or `ANY_UNIT`."""
    outcome: bool = False
    positive: frozenset[float | str] = frozenset()
    label_separator: str | None = None
    blank_is_no: bool = False
    guesses_unknown: bool = False
    """Whether `UNK` and `-9` may be unknown outcomes. The user's own settings overrule that."""
    separated: Separated | None = "icd"
    pressure: bool = False
    """Whether `120/80` is two numbers."""

    @property
    def is_yes_or_no(self) -> bool:
        return bool(self.positive) or self.blank_is_no

    @property
    def keeps_numbers(self) -> bool:
        """Whether numbers are kept unchanged, so that an array of them needs no reading."""
        return self.role is None and self.missing is None and not self.is_yes_or_no

    @property
    def reads_plain_numerals(self) -> bool:
        """Whether the text `1.5` means that number, so that a library may parse it."""
        return self.keeps_numbers and not self.decimal_comma and not self.label_separator


USUAL = Rule()


def read_value(value: Any, rule: Rule) -> Meaning:
    if not isinstance(value, str):
        value = simplified(value)
    if isinstance(value, str):
        value = _text_or_list(clean_text(value), rule)
    if isinstance(value, str):
        meaning = _read_text(value, rule)
    elif isinstance(value, tuple):
        return _read_list(value, rule)
    elif value is None:
        meaning = MISSING
    elif isinstance(value, date | time):
        meaning = TIMESTAMP_CELL
    elif rule.missing is not None and spell(value) in rule.missing:
        return MISSING
    else:
        meaning = spell(value) if _is_code(value, rule) else _read_number(value, rule)
    if not rule.outcome:
        return meaning
    if rule.missing is not None and meaning is MISSING and value:
        return MISSING  # The user has said that this is unknown, and so it is not blank.
    return _as_outcome(meaning, rule)


def _as_outcome(meaning: float | str, rule: Rule) -> float | str:
    label = folded(meaning)
    if label in rule.positive or not rule.positive.isdisjoint(_SAME_ANSWER.get(label, ())):
        return "yes"
    if rule.guesses_unknown and isinstance(label, str) and _UNKNOWN.fullmatch(label):
        return MISSING
    if not rule.is_yes_or_no or meaning is ABSENT_CELL:
        return meaning
    if meaning != meaning:
        return ("yes" if meaning is TIMESTAMP_CELL else "no") if rule.blank_is_no else meaning
    if rule.guesses_unknown and _may_be_code(label, rule):
        return meaning  # It stays a number, which the codebook takes as unknown beside yes and no.
    return "no" if rule.positive or label in _NO else "yes"


def _may_be_code(label: float | str, rule: Rule) -> bool:
    """-1 is often the no of 1. And 9 or 99 is a value where other such numbers mean yes."""
    if isinstance(label, str) or label not in USUAL_CODES or label == -1:
        return False
    if not rule.positive:
        return label < 0
    return not any(isinstance(yes, float) and abs(yes) > 2 for yes in rule.positive)


def simplified(value: Any) -> Any:
    """The same value as None, or as an int, float, str, tuple, date or time."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    elif isinstance(value, np.floating):
        value = float(str(value))
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Decimal):
        whole = value.is_finite() and value == value.to_integral_value()
        value = int(value) if whole else float(value)
    if value is None or isinstance(value, str | int | time):
        return value
    if isinstance(value, float | date):
        return value if value == value else None
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, list | tuple):
        return tuple(value)
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return None if type(value).__name__ == "NAType" else str(value)


def spell(value: float | str) -> str:
    """A code or a key spelled one way: `1`, `1.0` and `"1"` agree, but `038` is not `38`."""
    if isinstance(value, str):
        whole = _ZERO_FRACTION.fullmatch(value) if value.endswith("0") else None
        return whole[1] if whole else value
    return str(int(value)) if isinstance(value, int) or value.is_integer() else repr(value)


def folded(meaning: float | str) -> float | str:
    return meaning.casefold() if isinstance(meaning, str) else meaning


def is_missing(text: str, rule: Rule = USUAL) -> bool:
    if rule.missing is not None:
        return not text or spell(text).casefold() in rule.missing
    return (
        text.lower() in _MARKERS
        or text in _EXACT_MARKERS
        or (text[0] in "_?.-" and _FILLER.fullmatch(text) is not None)
    )


def _text_or_list(text: str, rule: Rule) -> str | tuple[Any, ...]:
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if (items := written_list(text, rule.separated)) is not None:
        return items
    if rule.label_separator and rule.label_separator in text and not is_missing(text, rule):
        return tuple(text.split(rule.label_separator))
    return text


def _read_text(text: str, rule: Rule) -> float | str:
    if is_missing(text, rule):
        return MISSING
    if text in UNAVAILABLE:
        return ABSENT_CELL
    number = _TRUTH.get(text.lower())
    if _is_code(text, rule):
        if rule.decimal_comma and _NUMERIC_CODE.fullmatch(text):
            text = text.replace(",", ".")
        if number is not None:
            return spell(number)
    # In an outcome, `<30` is the name of a class and is not read as a number.
    elif number is None and not (rule.outcome and text[0] in "<>≤≥"):
        number = read_number(text, decimal_comma=rule.decimal_comma, unit=rule.unit)
        if number is None:
            number = duration(text)
    if number is not None:
        return _read_number(number, rule)
    if is_timestamp(text, expected=rule.role in _LEAST_TIMESTAMP):
        return TIMESTAMP_CELL
    return spell(text)


def _is_code(value: float | str, rule: Rule) -> bool:
    if rule.role != "label":
        return rule.role == "code"
    if isinstance(value, str):
        return not _FRACTION.fullmatch(value)
    return isinstance(value, int) or value.is_integer()


def _read_number(number: float, rule: Rule) -> float:
    if rule.role in _LEAST_TIMESTAMP and abs(number) >= _LEAST_TIMESTAMP[rule.role]:
        return TIMESTAMP_CELL
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _read_list(values: tuple[Any, ...], rule: Rule) -> Meaning:
    """A feature's codes, or an outcome's candidate labels."""
    each = rule if rule.outcome else _for_items(rule)
    items: dict[float | str, float | str] = {}
    for value in values:
        meaning = read_value(value, each)
        if meaning is ABSENT_CELL or meaning is TIMESTAMP_CELL:
            return meaning
        for item in meaning if isinstance(meaning, tuple) else (meaning,):
            if item == item:
                items.setdefault(folded(item), item)
    if rule.outcome and len(items) < 2:
        return next(iter(items.values()), "no" if rule.blank_is_no and not values else MISSING)
    return tuple(items.values())


@lru_cache(maxsize=256)
def _for_items(rule: Rule) -> Rule:
    return replace(rule, role="code", separated=None)
