"""Results in plain words, as both the terminal and the report say them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from stream_fs.model.results import TIME_NAME, ColumnReading, Effect, Reason, Status

SELECTORS = {"g2": "G²", "g2-classic": "G² classic", "su-msu": "SU/MSU", "bn-rough": "BN-rough"}

NO_FEATURES: Mapping[Status, str] = {
    "too_few_records": "There are too few records to tell.",
    "constant_outcome": "Every record has the same outcome, so there is nothing to explain.",
    "nothing_found": "No feature is related to the outcome beyond chance.",
}

LEFT_OUT = {
    "identifier": "identifies a record or a patient",
    "text": "free text",
    "timestamp": "a date or a time",
    "constant": "the same in every record",
    "empty": "never filled in",
    "excluded": "excluded by the settings",
    "key": "the record's key",
    "patient": "the patient column",
    "time": "the time column",
    "outcome": "another outcome",
    "list": "a list, whose codes are tested one by one",
    "max_features": "informative, but --max-features was reached",
    "min_information": "adds less than --min-information",
}

TOTALS = {
    "counted": "held, with a known outcome",
    "waiting": "held until an outcome or the features arrive",
    "ambiguous": "held with several possible outcomes, which only BN-rough uses",
    "unlabelled": "dropped for having no outcome, and no key by which one could follow",
    "replaced": "updated by a later message with the same key",
    "deleted": "removed at the sender's request",
    "expired": "dropped as the window moved on",
    "rejected": "could not be read",
}
"""What each field of `Totals` means."""

_MOST_NAMED = 20
_WIDEST = 10
_UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def printable(text: str) -> str:
    """Spell out the characters that would move the cursor, recolour or reorder what is shown."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in _UNSEEN else character
        for character in text
    )


def listed(names: Iterable[str], last: str = "and") -> str:
    *others, final = [*names] or ["none"]
    return f"{', '.join(others)} {last} {final}" if others else final


def spoken(names: Iterable[str]) -> list[str]:
    return ["change over time" if name == TIME_NAME else name for name in names]


def label_order(label: str) -> tuple[bool, str]:
    """Sorts by alphabet but digits by number, and puts labels such as (missing) last."""
    return label.startswith("("), re.sub(r"\d+", lambda run: run[0].zfill(20), label.casefold())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def left_out(kind: str | None) -> str:
    return LEFT_OUT.get(kind or "", kind or "not read")


def left_out_line(columns: Sequence[ColumnReading]) -> str:
    """The columns that take no part, by reason. A list's codes are values, and are not named."""
    codes = tuple(f"{column.name}=" for column in columns if column.kind == "list")
    by_kind: dict[str, list[str]] = {}
    for column in columns:
        if not (column.used or column.kind == "list" or column.name.startswith(codes)):
            kind = "patient" if column.is_patient else column.kind
            by_kind.setdefault(kind, []).append(column.name)
    groups = [f"{first_few(names, _MOST_NAMED, ', ')} ({kind})" for kind, names in by_kind.items()]
    return "; ".join(groups)


def first_few(names: Sequence[str], most: int, separator: str) -> str:
    more = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return separator.join([*names[:most], *more])


def interval(effect: Effect) -> str:
    """Widened to a round figure at each end."""
    digits = 2 if effect.measure == "difference" else 1
    ends = ((math.floor, effect.low), (math.ceil, effect.high))
    low, high = (rounding(round(end * 10**digits, 6)) / 10**digits for rounding, end in ends)
    top = f"{high:.{digits}f}" if high <= _WIDEST else f"over {_WIDEST}"
    return f"{min(low, _WIDEST):.{digits}f} to {top}".replace("-", "\N{MINUS SIGN}")


def remarks(reason: Reason) -> list[str]:
    """What there is to know about a selected feature, beyond its evidence."""
    said = []
    if reason.signal == "measured":
        said.append("What matters is whether it was recorded, not its value.")
    if reason.signal == "both":
        said.append("Both its value and whether it was recorded matter.")
    if reason.only_with:
        said.append(f"It matters only together with {listed(spoken(reason.only_with))}.")
    if reason.stand_ins:
        said.append(f"{listed(reason.stand_ins, 'or')} could stand in for it.")
    return said
