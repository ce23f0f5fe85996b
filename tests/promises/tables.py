"""Generated tables of numbers, words, gaps, nested fields and several lists."""

from dataclasses import dataclass, field
from itertools import cycle, islice
from random import Random
from string import ascii_lowercase

from hypothesis import strategies as st

OUTCOME, KEY = "y", "id"
WORDS = ("north", "south", "day ward", "left, then right", 'the "old" wing', "a;b", "żółty", "none")
NUMBERS = (0, 1, 2, 7, 40, -3, 2.5, -0.25, 1200)
CODES = ("I10", "I21.4", "I50", "E11.9", "E78", "J44", "K21", "N18.3", "F32", "Z79", "C50", "M54")
LEAST_ROWS = 120
"""Enough that every value is held by 11 records, below which a level is not named."""


@dataclass(frozen=True)
class Table:
    kinds: dict[str, str]
    """By column. A dot in a name is a level of nesting."""
    rows: list[dict] = field(repr=False)
    """Flat, with None for a gap."""
    split: int
    """The row at which the second file, frame or batch begins."""


def _evenly(values, count):
    return list(islice(cycle(values), count))


def _words(random, count):
    return _evenly(random.sample(WORDS, random.randint(2, 5)), count)


def _few_numbers(random, count):
    return _evenly(random.sample(NUMBERS, random.randint(2, 5)), count)


def _measurements(random, count):
    return [round(random.gauss(20, 15), 2) for _ in range(count)]


def _lists(random, count):
    codes, lists = random.sample(CODES, random.randint(1, len(CODES))), [[] for _ in range(count)]
    for code in codes:
        for held in random.sample(lists, random.randint(count // 5, count // 2)):
            held.append(code)
    return lists


VALUES = {"word": _words, "number": _few_numbers, "measurement": _measurements, "list": _lists}


@st.composite
def tables(draw):
    """Hypothesis draws the layout, and a seed fills it in."""
    random, count = Random(draw(st.integers(0, 1000))), draw(st.integers(LEAST_ROWS, 200))
    columns = {KEY: range(count), OUTCOME: _evenly(WORDS[: draw(st.integers(2, 3))], count)}
    more = draw(st.lists(st.sampled_from(list(VALUES)), max_size=4))
    kinds, order = {}, draw(st.permutations([*VALUES, "list", *more]))
    for letter, kind in zip(ascii_lowercase, order, strict=False):
        name = draw(st.sampled_from(["", "labs.", "labs.blood.", "history."])) + f"field_{letter}"
        gaps = draw(st.sampled_from([0, count // 4]))
        kinds[name], columns[name] = kind, VALUES[kind](random, count - gaps) + [None] * gaps
        random.shuffle(columns[name])
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return Table(kinds, rows, draw(st.integers(30, count - 30)))


def nested(row):
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    record = {}
    for name, value in row.items():
        *parents, leaf = name.split(".")
        inner = record
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[leaf] = value
    return record
