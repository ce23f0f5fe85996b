"""How a column's values become a few levels. It is derived from their counts alone.

Levels come in this order: bins of numbers, values with a level of their own, then if needed one
for all rare values and one for missing. An outcome's missing level stays out of every test.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.codebook.missing_codes import FEW, move_codes_first
from stream_fs.kernels.arrays import Ints, Levels
from stream_fs.kernels.jit import inlined, kernel, noalloc_kernel
from stream_fs.ledger.dictionary import (
    LIST_SYMBOL,
    MISSING,
    OVERFLOW,
    TIME_SYMBOL,
    ZERO,
    Entries,
    as_number,
    as_value,
    is_word,
)
from stream_fs.ledger.words import COMMON, PROSE
from stream_fs.model.schema import IS_CATEGORY, IS_CODE, IS_CUT, IS_OUT, IS_OUTCOME, IS_STATED
from stream_fs.stats.counts import Shape

KINDS = "empty constant identifier text timestamp list outcome number category".split()  # noqa: SIM905
EMPTY, CONSTANT, IDENTIFIER, TEXT, TIMES, LIST, OUTCOME, NUMBER, CATEGORY = range(len(KINDS))

BINS = 4
MOST_CLASSES = 20
MOST_WORDS = 32
MOST_MARKS = 60
_ENOUGH_FOR_CODES = 2000
"""In fewer records even the commonest of a field's codes may be rare."""
NO_LEVEL = 255

RULE = np.dtype(
    [
        ("kind", "u1"),
        ("bins", "u1"),
        ("named", "u1"),
        ("ordered", "u1"),  # how many of the first levels are in order
        ("rare", "u1"),
        ("missing", "u1"),
        ("tested", "u1"),  # how many levels take part in tests
        ("marks", "<i8", (MOST_MARKS,)),  # by level: where the bin begins, or the value
    ]
)
Rules = NDArray[Any]


def derive(entries: Entries, flags: Levels, which: Ints) -> Rules:
    """A rule for each of the columns `which`."""
    rules = np.zeros(len(which), RULE)
    _derive(*entries, flags, which, rules)
    return rules


def shape(rules: Rules) -> Shape:
    tested, ordered = rules["tested"].astype(np.int64), rules["ordered"].astype(np.int64)
    return Shape(np.maximum(tested + (rules["missing"] == tested), 1), tested, ordered)


@kernel
def _derive(
    start: Ints, size: Ints, values: Ints, counts: Ints, flags: Levels, which: Ints, rules: Rules
) -> None:
    for i in range(len(which)):
        column, rule = which[i], rules[i]
        first, end = start[column], start[column] + size[column]
        pooled = _name_values(rule, values[first:end], counts[first:end], flags[column])
        _add_last_levels(rule, counts[first:end], pooled, flags[column])


@kernel
def _name_values(rule: Any, values: Ints, counts: Ints, flags: int) -> int:
    """Set the kind, the bins and the named values. Returns how many records are left to pool."""
    order, numbers, in_numbers, in_words, in_prose, whole = _sorted(values, counts)
    present = in_numbers + in_words + counts[OVERFLOW]
    outcome, stated = flags & IS_OUTCOME, flags & (IS_OUTCOME | IS_STATED)
    if not outcome and counts[LIST_SYMBOL]:
        rule.kind = LIST
    elif not outcome and counts[TIME_SYMBOL] > present:
        rule.kind = TIMES
    elif not flags & IS_OUT:
        rule.kind = CATEGORY if flags & IS_CATEGORY or in_words > in_numbers else NUMBER
    if rule.kind < NUMBER:
        return present

    codes = order[:0]
    if not flags & (IS_STATED | IS_CUT) and (outcome or not flags & IS_CATEGORY):
        codes = order[: move_codes_first(values, counts, order, numbers, outcome > 0)]
        order, numbers = order[len(codes) :], numbers - len(codes)
        for symbol in codes:
            present, in_numbers = present - counts[symbol], in_numbers - counts[symbol]

    first_word = 0
    if not flags & IS_CATEGORY:
        first_word = numbers
        if numbers <= (MOST_CLASSES if outcome and whole else FEW) or flags & IS_CUT:
            for k in range(numbers):
                rule.marks[k] = values[order[k]]
            rule.named = rule.ordered = numbers
        elif not stated and whole and _are_serial(values, counts, order[:numbers], in_numbers):
            rule.kind = IDENTIFIER
            return present
        else:
            rule.bins = rule.ordered = _bin(rule.marks, values, counts, order[:numbers], in_numbers)

    # A feature's missing codes get a level each. An outcome's go in the last marks, and get none.
    for k, symbol in enumerate(codes):
        if outcome:
            rule.marks[MOST_MARKS - 1 - k] = values[symbol]
        else:
            rule.marks[rule.bins + rule.named] = values[symbol]
            rule.named += 1

    words = order[first_word:]
    in_all = present - (in_numbers if first_word else 0)
    room = min(MOST_MARKS if outcome else MOST_WORDS, MOST_MARKS - rule.bins - rule.named)
    room -= len(codes) if outcome else 0
    few = len(words) <= (room if outcome else FEW) and rule.kind == CATEGORY
    least = 1 if few and len(words) <= room else _least_common(counts, words, room)
    pooled = in_all
    for symbol in words:
        if counts[symbol] >= least:
            rule.marks[rule.bins + rule.named] = values[symbol]
            rule.named += 1
            pooled -= counts[symbol]
    scattered = 2 * (len(words) + counts[OVERFLOW]) > in_all or 10 * pooled > 9 * in_all
    if flags & IS_CODE and 2 * in_prose <= in_words and in_all < _ENOUGH_FOR_CODES:
        scattered = 20 * len(words) > 19 * in_all
    if rule.kind == CATEGORY and not stated and not few and scattered:
        rule.kind = TEXT if 2 * in_prose > in_words else IDENTIFIER
        rule.bins = rule.named = rule.ordered = 0
        for k in range(MOST_MARKS):
            rule.marks[k] = 0
        return present
    return pooled


@noalloc_kernel
def _add_last_levels(rule: Any, counts: Ints, pooled: int, flags: int) -> None:
    level = rule.bins + rule.named
    rule.rare = rule.missing = NO_LEVEL
    if rule.kind < NUMBER:
        rule.rare = rule.missing = 0
        return
    if pooled or (counts[TIME_SYMBOL] and not flags & IS_OUTCOME):
        rule.rare, level = level, level + 1
    if flags & IS_OUTCOME:
        rule.kind, rule.tested, rule.missing = OUTCOME, level, level
        return
    present = level > 0
    if counts[MISSING]:
        rule.missing, level = level, level + 1
    rule.tested = level
    if level < 2 and not (pooled and flags & IS_CODE):
        rule.kind = CONSTANT if present else EMPTY


@kernel
def _sorted(values: Ints, counts: Ints) -> tuple[Ints, int, int, int, int, bool]:
    """The symbols in use: numbers in order, then words in order of their hashes."""
    order, ranks = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    used = numbers = in_numbers = in_words = in_prose = 0
    whole = True
    for symbol in range(ZERO, len(values)):
        value, count = values[symbol], counts[symbol]
        if count > 0:
            # As integers, the bits of positive numbers are in order, and words' come after them.
            order[used], ranks[used] = symbol, value if value >= 0 else value ^ (1 << 63) - 1
            used += 1
            if is_word(value):
                in_words += count
                in_prose += count * (value & PROSE)
            else:
                numbers += 1
                in_numbers += count
                whole &= as_number(value) == np.floor(as_number(value))
    _sort_by(order[:used], ranks)
    return order[:used], numbers, in_numbers, in_words, in_prose, whole


@noalloc_kernel
def _sort_by(items: Ints, ranks: Ints) -> None:
    """Shell sort. numba's own argsort takes seconds to compile."""
    gap = len(items)
    while gap > 1:
        gap = max(1, int(gap / 2.25))
        for i in range(gap, len(items)):
            item, rank, j = items[i], ranks[i], i
            while j >= gap and ranks[j - gap] > rank:
                items[j], ranks[j] = items[j - gap], ranks[j - gap]
                j -= gap
            items[j], ranks[j] = item, rank


@inlined
def _least_common(counts: Ints, words: Ints, room: int) -> int:
    """The lowest count, from `COMMON` up, that no more than `room` words reach."""
    low, high = COMMON, 1 << 40
    while low < high:
        middle, reach = (low + high) // 2, 0
        for symbol in words:
            reach += counts[symbol] >= middle
        low, high = (low, middle) if reach <= room else (middle + 1, high)
    return low


@noalloc_kernel
def _are_serial(values: Ints, counts: Ints, order: Ints, records: int) -> bool:
    """Whether whole numbers were handed out, not measured.

    Either they are so dense that measurements would often coincide, and yet these all but never
    do. Or most are distinct and nearly all are long: eight digits, or seven and no bell curve.
    """
    low, high = len(order) // 4, 3 * len(order) // 4
    span = as_number(values[order[high]]) - as_number(values[order[low]])
    meetings = (high - low) ** 2 / (2 * span)
    if meetings > 12 + 50 * (records - len(order)):
        return True
    least = as_number(values[order[len(order) // 20]])
    is_flat = as_number(values[order[-1 - len(order) // 20]]) - least < 2.1 * span
    return len(order) > max(records // 2, 50) and least >= (1e6 if is_flat else 1e7)


@noalloc_kernel
def _bin(marks: Ints, values: Ints, counts: Ints, order: Ints, records: int) -> int:
    """Cut near the quantiles. Each cut shares out what is left, so a heavy value stands alone."""
    bins, inside, left = 1, 0, records
    marks[0] = as_value(-np.inf)
    for k in range(len(order) - 1):
        inside += counts[order[k]]
        share = max(left / (BINS - bins + 1), COMMON)
        below, above = as_number(values[order[k]]), as_number(values[order[k + 1]])
        heavy_zero = below == 0 and counts[order[k]] * BINS * 2 >= records
        following = counts[order[k + 1]]
        if k + 2 < len(order) and _are_one_bound(above, as_number(values[order[k + 2]])):
            following += counts[order[k + 2]]
        full = heavy_zero or inside + following / 2 > share
        if bins < BINS and full and not _are_one_bound(below, above):
            marks[bins] = 1 if heavy_zero else _round_cut(below, above)
            bins, inside, left = bins + 1, 0, left - inside
    return bins


@inlined
def _are_one_bound(below: float, above: float) -> bool:
    """Whether two numbers are `>60` and `>=60`, or `<=60` and `<60`: just to one side of 60."""
    if not 0 < above - below < 2e-7 * abs(above):
        return False
    unit = 10.0 ** (np.ceil(np.log10(abs(above))) - 5)
    bound = as_number(as_value(np.rint(above / unit) * unit))
    return abs(above - bound) < 3e-7 * abs(bound) and not below <= bound <= above


@inlined
def _round_cut(below: float, above: float) -> int:
    """The shortest decimal above `below` that is at most `above`."""
    top = np.ceil(np.log10(max(abs(below), abs(above))))
    for digits in range(12):
        unit = 10.0 ** (top - digits)
        for step in range(1, 3):
            cut = as_value((np.floor(below / unit) + step) * unit)
            if below < as_number(cut) <= above:
                return cut
    return as_value(above)
