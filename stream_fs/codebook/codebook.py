"""The rules in force, the level that they give each symbol, and when they need revising."""

import lz4.frame
import numpy as np

from stream_fs.codebook.rules import LIST, MOST_MARKS, NO_LEVEL, NUMBER, OUTCOME, RULE, Rules, shape
from stream_fs.kernels.arrays import Bools, Floats, Ints, Levels, Symbols, index, spans
from stream_fs.kernels.jit import kernel, noalloc_kernel
from stream_fs.ledger.dictionary import (
    LIST_SYMBOL,
    MISSING,
    OVERFLOW,
    ZERO,
    Dictionary,
    as_number,
    is_word,
    translate,
)
from stream_fs.ledger.dump import Dump, Stored
from stream_fs.ledger.words import COMMON
from stream_fs.stats.evidence import MOST_LEVELS


class Codebook:
    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary = dictionary
        self._set(np.zeros(0, RULE))
        self._basis: Floats = np.zeros((0, MOST_LEVELS))
        """How many records each level had when its rule was last derived. It is not stored."""

    def _set(self, rules: Rules) -> None:
        self.rules, self.shape = rules, shape(rules)
        self.candidates = np.flatnonzero(rules["kind"] >= NUMBER)
        self.has_values = rules["bins"] + rules["named"] > 0
        self._worded = np.flatnonzero(np.isnan(rules["marks"].view(np.float64)).any(axis=1))
        """The columns in which a word has a level of its own."""
        pooled = (rules["rare"] != NO_LEVEL) & (rules["kind"] >= NUMBER)
        self.lumped = (rules["bins"] > 0) | pooled
        """Which columns have a level for several values. An outcome's rare classes do not count."""
        self._packed: bytes | None = None

    @property
    def levels(self) -> Levels:
        """The level of each entry of the dictionary."""
        dictionary = self._dictionary
        if dictionary.levelled.tobytes() != dictionary.size.tobytes():
            _assign(self.rules, *dictionary.entries[:3], dictionary.levelled, dictionary.levels)
        return dictionary.levels

    def numbers(self) -> Floats:
        """The quantity that each entry of the dictionary stands for, and NaN if it is none.

        A word and a missing code such as 999 are none. In a column of bands it is the band's rank.
        """
        dictionary, levels, ordered = self._dictionary, self.levels, self.rules["ordered"]
        marks = self.rules["marks"].view(np.float64)
        banded = (np.isnan(marks) & (np.arange(MOST_MARKS) < ordered[:, None])).any(axis=1)
        entries = np.diff(dictionary.start)
        numbers = np.where(banded.repeat(entries), levels, dictionary.values.view(np.float64))
        numbers = np.where(np.isnan(numbers), levels, numbers)  # `no` among 0s, `yes` among 1s.
        return np.where(levels < ordered.repeat(entries), numbers, np.nan)

    def unknown_outcomes(self, outcome: int) -> dict[float, int]:
        """An outcome's missing codes, and how many records have each."""
        rule, dictionary = self.rules[outcome], self._dictionary
        if not rule["marks"][-1]:
            return {}
        place = dictionary.column(outcome)
        numbers, counts = dictionary.values[place].view(np.float64), dictionary.counts[place]
        coded = (self.levels[place] == rule["missing"]) & (counts > 0) & ~np.isnan(numbers)
        return dict(zip(numbers[coded].tolist(), counts[coded].tolist(), strict=True))

    def apply(self, symbols: Symbols, out: Levels, columns: Ints | None = None) -> None:
        """Write these rows' levels, in some columns or in all."""
        (start, size, _, counts), levels = self._dictionary.entries, self.levels
        if columns is None:
            columns = _shift(start, size, counts, levels, symbols, out)
        if len(columns):
            translate(symbols, columns, start, levels, out)

    def adopt(self, columns: Ints, rules: Rules) -> Ints:
        """Put rules in force, for every new column too. Returns the columns that changed."""
        if len(columns) == 0:
            return columns
        old, width = len(self.rules), len(self._dictionary.size)
        every = np.concatenate([self.rules, np.zeros(width - old, RULE)])
        changed = columns[(every[columns] != rules) | (columns >= old)]
        if len(changed):
            every[columns] = rules
            self._set(every)
            self._dictionary.levelled[changed] = 0
        self._note_basis(columns)
        return changed

    def outdated(self, *, review: bool) -> Ints:
        """The columns that have no rule, a value that no level fits, or a level that has doubled.

        Doubling is looked for only in a `review`.
        """
        ruled = len(self.rules)
        if len(self._basis) < ruled:
            self._note_basis(np.arange(ruled))
        start, size, _, counts = self._dictionary.entries
        due = _misfits(start, size, counts, self.levels, ruled)
        if review:
            now = _level_counts(start, size, counts, self.levels, np.arange(ruled))
            due[:ruled] |= (now > 2 * self._basis + COMMON).any(axis=1)
        return due.nonzero()[0]

    def named_words(self, least: int | Ints = COMMON) -> list[tuple[int, int]]:
        """The column and value of each word that has a level of its own and `least` records."""
        (start, size, values, counts), worded = self._dictionary.entries, self._worded
        entries = spans(start[worded] + ZERO, size[worded] - ZERO)
        columns = np.repeat(worded, size[worded] - ZERO)
        named = self.levels[entries] < (self.rules["bins"] + self.rules["named"])[columns]
        named &= np.isnan(values[entries].view(np.float64))
        named &= counts[entries] >= np.broadcast_to(least, len(size))[columns]
        return list(zip(columns[named].tolist(), values[entries[named]].tolist(), strict=True))

    def _note_basis(self, columns: Ints) -> None:
        (start, size, _, counts), rules = self._dictionary.entries, self.rules
        if added := len(rules) - len(self._basis):
            self._basis = np.pad(self._basis, ((0, added), (0, 0)))
        self._basis[columns] = _level_counts(start, size, counts, self.levels, columns)

    @property
    def packed(self) -> bytes:
        self._packed = self._packed or lz4.frame.compress(self.rules.tobytes())
        return self._packed

    def dump(self, out: Dump) -> None:
        if out.since("rules", self.packed) != self.packed:
            out.chunk["rules"] = self.packed

    def load(self, stored: Stored) -> None:
        if "rules" in stored:
            self._set(np.frombuffer(lz4.frame.decompress(stored["rules"]), RULE).copy())


@kernel
def _misfits(start: Ints, size: Ints, counts: Ints, levels: Levels, ruled: int) -> Bools:
    result = np.ones(len(size), np.bool_)
    for column in range(ruled):
        misfit = False
        for entry in range(index(start[column]), index(start[column] + size[column])):
            misfit |= (counts[entry] > 0) & (levels[entry] == NO_LEVEL)
        result[column] = misfit
    return result


@kernel
def _shift(
    start: Ints, size: Ints, counts: Ints, levels: Levels, symbols: Symbols, out: Levels
) -> Ints:
    """Where a column's levels are its symbols less a constant, subtract it. Returns the others.

    That is so for 0/1 and other small whole numbers, and much quicker than a look-up.
    """
    shifts, irregular = np.empty(len(size), np.uint16), np.zeros(len(size), np.bool_)
    for column in range(len(size)):
        first, shift = start[column], -1
        for symbol in range(size[column]):
            if counts[index(first + symbol)] > 0:
                level = levels[index(first + symbol)]
                irregular[column] |= symbol < level or shift not in (-1, symbol - level)
                shift = symbol - level
        shifts[column] = shift
    for row in range(index(len(symbols))):
        for column in range(index(len(shifts))):
            out[row, column] = symbols[row, column] - shifts[column]
    return np.flatnonzero(irregular)


@noalloc_kernel
def _assign(rules: Rules, start: Ints, size: Ints, values: Ints, known: Ints, out: Levels) -> None:
    """Give a level to each column's entries from `known` on, or `NO_LEVEL` if none fits."""
    for column in range(len(rules)):
        rule = rules[column]
        for symbol in range(known[column], size[column]):
            value, level = values[start[column] + symbol], rule.rare
            if symbol == MISSING or (symbol < OVERFLOW and rule.kind == OUTCOME):
                level = rule.missing
            elif symbol == LIST_SYMBOL and rule.kind != LIST:
                level = NO_LEVEL
            elif symbol >= ZERO:
                if rule.bins and not is_word(value):
                    level = 0
                    for k in range(1, rule.bins):
                        level += as_number(value) >= as_number(rule.marks[k])
                elif rule.ordered and not is_word(value):
                    level = NO_LEVEL
                named = rule.bins + rule.named
                for k in range(rule.bins, MOST_MARKS if rule.kind == OUTCOME and value else named):
                    if rule.marks[k] == value:
                        level = k if k < named else rule.missing
                for k in range(named, 0 if rule.bins else MOST_MARKS - 1, 2):
                    if rule.marks[k] == ~value:  # Another spelling of a yes or a no.
                        level = rule.marks[k + 1]
            out[start[column] + symbol] = level
        known[column] = size[column]


@kernel
def _level_counts(start: Ints, size: Ints, counts: Ints, levels: Levels, columns: Ints) -> Floats:
    """Columns by levels: how many records have a value of that level."""
    result = np.zeros((len(columns), MOST_LEVELS))
    for i, column in enumerate(columns):
        for entry in range(start[column] + LIST_SYMBOL, start[column] + size[column]):
            if levels[entry] != NO_LEVEL:
                result[i, levels[entry]] += counts[entry]
    return result
