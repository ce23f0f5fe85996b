"""From a field's schema and settings to the way that its values are read."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from stream_fs.cells.batch import MAX_FEATURES
from stream_fs.cells.limits import Unreadable
from stream_fs.cells.names import clean_text
from stream_fs.cells.numerals import ANY_UNIT
from stream_fs.cells.times import counts_days, seconds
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
from stream_fs.model.names import matched, names_pressure, names_several, unit_of
from stream_fs.model.schema import UNSET, describe
from stream_fs.model.settings import Column, Reading
from stream_fs.model.suggestions import did_you_mean


def rule_for(name: str, reading: Reading) -> Rule | str:
    """A column's rule, or the reason why it is left out unread."""
    field = describe(name, reading)
    if field.role == "outcome":
        return outcome_rule(name, reading)
    if field.left_out:
        return field.left_out
    column, unit = reading.columns.get(name, UNSET), unit_of(name)
    several, pressure = names_several(name), names_pressure(name)
    if field.hint is None and unit is None and column is UNSET and not (several or pressure):
        return USUAL
    rule = _stated_rule(column)
    rule = replace(rule, role=rule.role or field.hint, unit=rule.unit or unit)
    if column.kind == "category":
        return replace(rule, separated=None)
    if several or field.hint == "code":
        rule = replace(rule, separated="words" if several else "codes")
    return replace(rule, pressure=pressure or column.kind == "number")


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
    rule = replace(_stated_rule(column), outcome=True, separated=None)
    labels = (read_value(label, rule) for label in column.positive or reading.positive)
    positive = frozenset(folded(label) for label in labels if not isinstance(label, tuple))
    return replace(
        rule,
        positive=positive,
        label_separator=reading.label_separator,
        blank_is_no=name in reading.blank_is_no,
        guesses_unknown=column.kind is None and column.missing is None,
    )


def table_rules(names: Sequence[str], reading: Reading) -> list[Rule | str]:
    """The rules for a table, which names all its columns at the start."""
    names = matched(names, reading.named_columns)
    if len(names) > MAX_FEATURES:
        raise InputError(f"There are {len(names):,} columns, and the limit is {MAX_FEATURES:,}.")
    if len(set(names)) < len(names):
        twice = next(name for index, name in enumerate(names) if name in names[:index])
        raise InputError(f"Two columns are named {twice!r}. Rename one.")
    named = {
        "--key": reading.key,
        "--time-column": reading.time_column,
        "--patient": reading.patient,
    }
    for option, name in named.items():
        if name is not None and name not in names:
            raise InputError(f"{option} {name!r} is not a column.{did_you_mean(name, names)}")
    return [rule_for(name, reading) for name in names]


class Plan(NamedTuple):
    """How to read a table that has certain names."""

    names: tuple[str, ...]
    """Those of the columns that are read."""
    rules: dict[int, Rule]
    """By the column's place in the table."""
    left_out: dict[str, str]
    pressures: list[str]
    keeps_numbers: bool
    """Whether a table of numbers is its own cells."""


_last_plan: tuple[tuple[tuple[str, ...], Reading, bool], Plan] | None = None
"""The batches of a stream mostly have the same columns, and so the same plan."""


def plan_for(names: Sequence[str], reading: Reading, from_messages: bool) -> Plan:
    global _last_plan
    asked = tuple(names), reading, from_messages
    if (last := _last_plan) and last[0] == asked:
        return last[1]
    every = [rule_for(n, reading) for n in names] if from_messages else table_rules(names, reading)
    rules = {at: rule for at, rule in enumerate(every) if isinstance(rule, Rule)}
    left_out = {name: why for name, why in zip(names, every, strict=True) if isinstance(why, str)}
    plan = Plan(
        tuple(names[at] for at in rules),
        rules,
        left_out,
        [names[at] for at, rule in rules.items() if rule.pressure],
        not left_out and all(rule.keeps_numbers for rule in rules.values()),
    )
    _last_plan = asked, plan
    return plan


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


def read_patients(values: Iterable[Any]) -> list[str | None]:
    """Spelled as keys are. Long numbers that are not exact can only make two patients one."""
    return [read_key(f"{v:.0f}" if type(v) is float and abs(v) >= 1 << 53 else v) for v in values]


def read_time(value: Any, column: str, day_first: bool | None = None) -> float:
    """The time column's value in seconds since 1970. NaN if it is missing."""
    value = _present(value)
    if value is None:
        return math.nan
    return seconds(value, dates=counts_days(column), day_first=day_first)


def _present(value: Any) -> Any:
    if not isinstance(value, str):
        return simplified(value)
    text = clean_text(value)
    return None if is_missing(text) else text
