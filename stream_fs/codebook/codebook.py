"""The rules in force, the level that they give each symbol, and when they need revising."""

import numpy as np

from stream_fs.codebook.rules import LIST, NO_LEVEL, OUTCOME, RULE, Rules, shape
from stream_fs.kernels.arrays import Bools, Floats, Ints, Levels, Symbols, index, spans
from stream_fs.kernels.jit import kernel, noalloc_kernel
from stream_fs.ledger.dictionary import (
    LEADING,
    LISTED,
    MISSING,
    OVERFLOW,
    ZERO,
    Dictionary,
    as_number,
    is_word,
)
from stream_fs.ledger.ledger import Ledger
from stream_fs.ledger.words import COMMON
from stream_fs.stats.evidence import MOST_LEVELS


class Codebook:
    def __init__(self, ledger: Ledger, dictionary: Dictionary) -> None:
        self._ledger, self._dictionary = ledger, dictionary
        self.rules: Rules = np.zeros(0, RULE)
        self.shape = shape(self.rules)
        self._basis: Floats = np.zeros((0, MOST_LEVELS))
        """How many records each level had when its rule was last checked."""
        self._start = dictionary.start
        self._levels: Levels = np.zeros(0, np.uint8)
        self._known: Ints = np.zeros(0, np.int64)
        self._levelled = 0

    @property
    def levels(self) -> Levels:
        """The level of each entry of the dictionary."""
        start, size, values, _ = self._dictionary.summary
        if start is not self._start:
            self._start, self._levels = start, np.zeros(len(values), np.uint8)
            self._known = np.zeros(len(size), np.int64)
        _assign(self.rules, start, size, values, self._known, self._levels)
        return self._levels

    def forget_rows(self) -> None:
        """To be called when rows have moved."""
        self._levelled = 0

    def adopt(self, columns: Ints, rules: Rules) -> Ints:
        """Put rules in force, for every new column too. Returns the columns that changed."""
        old = len(self.rules)
        if added := len(self._dictionary.size) - old:
            self.rules = np.concatenate([self.rules, np.zeros(added, RULE)])
            self._basis = np.pad(self._basis, ((0, added), (0, 0)))
        changed = columns[(self.rules[columns] != rules) | (columns >= old)]
        if len(changed):
            self.rules[columns] = rules
            self.shape = shape(self.rules)
            self._known[changed[changed < len(self._known)]] = 0
            self._level((0, self._levelled), np.zeros(0, np.uint16), changed)
        self._drift(columns, reset=True)
        return changed

    def level_new_rows(self) -> Ints:
        """Returns the columns in which a record has a value that no level fits."""
        first, self._levelled = self._levelled, self._ledger.rows
        start, size, _, counts = self._dictionary.summary
        shifts = np.empty(len(size), np.uint16)
        irregular, misfits = _survey(start, size, counts, self.levels, shifts)
        self._level((first, self._levelled), shifts, irregular)
        return misfits

    def drifted(self, columns: Ints) -> Ints:
        """Those of `columns` in which a level has doubled."""
        return columns[self._drift(columns, reset=False)]

    def young(self) -> Ints:
        """The columns whose first values are too few to tell whether they began late."""
        waited = self._dictionary.counts[self._dictionary.start[:-1] + LEADING] > 0
        untold = self.rules["leading"] != self.rules["tested"]
        return np.flatnonzero(waited & untold & (self._basis.sum(axis=1) < 1000))

    def named_words(self) -> tuple[Ints, Ints]:
        """The columns and symbols of the words that have a level of their own."""
        start, size, values, _ = self._dictionary.summary
        owners = np.repeat(np.arange(len(size)), size - ZERO)
        entries = spans(start[:-1] + ZERO, size - ZERO)
        own = self.levels[entries] < (self.rules["bins"] + self.rules["named"])[owners]
        own &= np.isnan(values[entries].view(np.float64))
        return owners[own], entries[own] - start[owners[own]]

    def _level(self, rows: tuple[int, int], shifts: Symbols, irregular: Ints) -> None:
        ledger, start = self._ledger, self._dictionary.start
        out = ledger.array("levels", np.uint8, len(self.rules))
        _level(ledger.symbols, rows, shifts, irregular, start, self.levels, out)

    def _drift(self, columns: Ints, *, reset: bool) -> Bools:
        start, size, _, counts = self._dictionary.summary
        return _drifted(start, size, counts, self.levels, self._basis, columns, reset)


@kernel
def _survey(
    start: Ints, size: Ints, counts: Ints, levels: Levels, shifts: Symbols
) -> tuple[Ints, Ints]:
    """The columns whose levels are not just their symbols less a shift, and the misfits."""
    irregular, misfits = np.empty(len(size), np.int64), np.empty(len(size), np.int64)
    irregulars = misses = 0
    for column in range(len(size)):
        first, shift, regular, fits = start[column], -1, True, True
        for symbol in range(size[column]):
            level = levels[index(first + symbol)]
            if counts[index(first + symbol)] > 0:
                regular &= symbol >= level and shift in (-1, symbol - level)
                fits &= level != NO_LEVEL
                shift = symbol - level
        shifts[column], irregular[irregulars], misfits[misses] = shift, column, column
        irregulars += not regular
        misses += not fits
    return irregular[:irregulars], misfits[:misses]


@noalloc_kernel
def _level(
    symbols: Symbols,
    rows: tuple[int, int],
    shifts: Symbols,
    irregular: Ints,
    start: Ints,
    levels: Levels,
    out: Levels,
) -> None:
    """Shift all columns at once, if `shifts` has them, and then look up the irregular ones."""
    for row in range(index(rows[0]), index(rows[1])):
        for column in range(index(len(shifts))):
            out[row, column] = symbols[row, column] - shifts[column]
        for k in range(len(irregular)):
            column = index(irregular[k])
            out[row, column] = levels[index(start[column] + symbols[row, column])]


@noalloc_kernel
def _assign(rules: Rules, start: Ints, size: Ints, values: Ints, known: Ints, out: Levels) -> None:
    """Give a level to each column's entries from `known` on, or `NO_LEVEL` if none fits."""
    for column in range(len(size)):
        rule = rules[column]
        for symbol in range(known[column], size[column]):
            value, level = values[start[column] + symbol], rule.rare
            if symbol == LEADING:
                level = rule.leading
            elif symbol == MISSING or (symbol < OVERFLOW and rule.kind == OUTCOME):
                level = rule.missing
            elif symbol == LISTED and rule.kind != LIST:
                level = NO_LEVEL
            elif rule.bins and not is_word(value):
                level = 0
                for k in range(1, rule.bins):
                    level += as_number(value) >= as_number(rule.marks[k])
            elif symbol >= ZERO:
                if rule.ordered and not is_word(value):
                    level = NO_LEVEL
                for k in range(rule.bins, rule.bins + rule.named):
                    if rule.marks[k] == value:
                        level = k
            out[start[column] + symbol] = level
        known[column] = size[column]


@kernel
def _drifted(
    start: Ints, size: Ints, counts: Ints, levels: Levels, basis: Floats, which: Ints, reset: bool
) -> Bools:
    """Which of these columns have a level with twice the records that `basis` has for it."""
    result, now = np.zeros(len(which), np.bool_), np.zeros(NO_LEVEL + 1)
    for i in range(len(which)):
        column = which[i]
        for entry in range(start[column] + LISTED, start[column] + size[column]):
            now[levels[entry]] += counts[entry]
        for level in range(basis.shape[1]):
            result[i] |= now[level] > 2 * basis[column, level] + COMMON
            if reset:
                basis[column, level] = now[level]
            now[level] = 0
    return result
