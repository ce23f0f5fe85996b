"""From a field's schema and settings to the way that its values are read."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stream_fs.cells.batch import MAX_FEATURES
from stream_fs.cells.limits import Unreadable
from stream_fs.cells.names import clean_text
from stream_fs.cells.numerals import ANY_UNIT
from stream_fs.cells.times import seconds
from stream_fs.cells.values import (
    USUAL,
    Rule,
    folded,
    is_missing,
    read_value,
    simplified,
    spell,
)
from stream_fs.model.errors import InputError
from stream_fs.model.names import hint_of, unit_of
from stream_fs.model.schema import UNSET, describe
from stream_fs.model.settings import Column, Reading
from stream_fs.model.suggestions import did_you_mean

_last_table: tuple[tuple[str, ...], Reading | None, list[Rule | str]] = ((), None, [])
"""The batches of a stream mostly have the same columns, and so the same rules."""


def rule_for(name: str, reading: Reading) -> Rule | str:
    """A column's rule, or the reason why it is left out unread."""
    field = describe(name, reading)
    if field.role == "outcome":
        return outcome_rule(name, reading)
    if field.left_out:
        return field.left_out
    column, unit = reading.columns.get(name, UNSET), unit_of(name)
    if field.hint is None and unit is None and column is UNSET:
        return USUAL
    rule = _stated_rule(column)
    return replace(rule, role=rule.role or field.hint, unit=rule.unit or unit)


def _stated_rule(column: Column) -> Rule:
    markers = column.missing
    return Rule(
        role="code" if column.kind == "category" else None,
        missing=None if markers is None else frozenset(map(_marker, markers)),
        unit=ANY_UNIT if column.kind == "number" or column.cuts else None,
    )


def _marker(text: str) -> str:
    return spell(clean_text(str(text))).casefold()


def outcome_rule(name: str, reading: Reading) -> Rule:
    column = reading.columns.get(name, UNSET)
    rule = replace(_stated_rule(column), outcome=True)
    labels = (read_value(label, rule) for label in column.positive or reading.positive)
    positive = frozenset(folded(label) for label in labels if not isinstance(label, tuple))
    return replace(rule, positive=positive, label_separator=reading.label_separator)


def table_rules(names: Sequence[str], reading: Reading) -> list[Rule | str]:
    """The rules for a table, which names all its columns at the start."""
    global _last_table
    if (last := _last_table)[:2] == (tuple(names), reading):
        return list(last[2])
    if len(names) > MAX_FEATURES:
        raise InputError(f"There are {len(names):,} columns, and the limit is {MAX_FEATURES:,}.")
    if len(set(names)) < len(names):
        twice = next(name for index, name in enumerate(names) if name in names[:index])
        raise InputError(f"Two columns are named {twice!r}. Rename one.")
    for option, name in (("--key", reading.key), ("--time-column", reading.time_column)):
        if name is not None and name not in names:
            raise InputError(f"{option} {name!r} is not a column.{did_you_mean(name, names)}")
    _last_table = last = tuple(names), reading, [rule_for(name, reading) for name in names]
    return list(last[2])


def read_key(value: Any) -> str | None:
    """A record's identity, spelled one way. None if it has none."""
    if type(value) is int:
        return str(value)
    value = _present(value)
    if isinstance(value, float) and abs(value) >= 1 << 53:
        raise Unreadable("the key is a number too long to be exact; send it as text")
    if isinstance(value, str | int | float):
        return spell(value)
    return None if value is None else str(value)


def read_time(value: Any, column: str, day_first: bool | None = None) -> float:
    """The time column's value in seconds since 1970. NaN if it is missing."""
    value = _present(value)
    if value is None:
        return math.nan
    return seconds(value, dates=hint_of(column) == "date", day_first=day_first)


def _present(value: Any) -> Any:
    if not isinstance(value, str):
        return simplified(value)
    text = clean_text(value)
    return None if is_missing(text) else text
