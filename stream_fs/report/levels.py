"""The levels that the page shows of each feature, and all the records that are in them.

They are the count tree's levels, except that a number's bin is cut in two where the outcome
changes sharply inside it. So risk in a rare extreme is not lost in a quartile.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from stream_fs.codebook import rules
from stream_fs.engine import Engine
from stream_fs.kernels.arrays import Floats, Ints
from stream_fs.ledger.dictionary import as_value
from stream_fs.model.phrases import label_order
from stream_fs.report.disclosure import SMALL
from stream_fs.stats.chance import log_chi2_tail
from stream_fs.tally.grading import patient_numbers
from stream_fs.tally.labels import ranges

_SHARP = 2.5
"""The odds ratio between the two parts of a bin that earns it a cut."""
_ALPHA = 0.001
"""The chance that a bin in which the outcome does not change is cut."""
_AS_GOOD = 6.0
"""A rounder cut is taken if its G² trails the best by less than this."""


class Levelled(NamedTuple):
    labels: list[str]
    ordered: set[str]
    """The labels that stand for numbers. They come first, and in order."""
    levels: Ints
    """Each record's place in `labels`."""


class Cohort:
    """Every record whose outcome is one of the `common` levels of it."""

    def __init__(self, engine: Engine, outcome: int, common: list[int]) -> None:
        self._engine = engine
        self._rows = engine.records.sample(outcome, None, False)
        self._kept = np.flatnonzero(np.isin(self._rows["labels"], 1 << np.array(common, np.int64)))
        places = np.zeros(max(common, default=0) + 1, np.int64)
        places[common] = np.arange(len(common))
        self.classes = places[self._rows["levels"][self._kept, outcome]]
        """Each record's place in `common`."""

    @cached_property
    def patients(self) -> Ints:
        return patient_numbers(self._rows["patients"][self._kept])

    def numbers(self, column: int) -> Floats:
        """NaN where a cell is missing or a word."""
        dictionary = self._engine.tally.dictionary
        values = dictionary.values[dictionary.column(column)].view(np.float64)
        return values[self._rows["symbols"][self._kept, column]]

    def levelled(self, column: int) -> Levelled:
        rule, labels = self._engine.tally.codebook.rules[column], self._engine.labels(column)
        count = int(rule["ordered"]) if rule["kind"] == rules.NUMBER else 0
        # The engine's order of words differs from run to run.
        words = sorted(range(count, len(labels)), key=lambda level: label_order(labels[level]))
        levels = np.argsort([*range(count), *words])[self._rows["levels"][self._kept, column]]
        ordered = list(labels[:count])
        if rule["bins"]:
            numbers = self.numbers(column)
            known = ~np.isnan(numbers)
            cuts = rule["marks"][1:count].view(np.float64).tolist()
            cuts = refined(cuts, numbers[known], self.classes[known], self.patients[known])
            ordered = ranges(cuts, numbers[known])
            levels += len(ordered) - count
            levels[known] = np.searchsorted(cuts, numbers[known], side="right")
        return Levelled([*ordered, *(labels[level] for level in words)], set(ordered), levels)


def refined(cuts: list[float], numbers: Floats, classes: Ints, patients: Ints) -> list[float]:
    """The cuts, and at most one more inside each of their bins."""
    if not len(numbers):
        return cuts
    order = np.argsort(numbers)
    numbers, classes, patients = numbers[order], classes[order], patients[order]
    units = round_units(numbers, numbers)
    bins = np.split(np.arange(len(numbers)), np.searchsorted(numbers, cuts))
    found = (_cut(numbers[b], units[b], classes[b], patients[b]) for b in bins if len(b))
    return sorted([*cuts, *(cut for cut in found if cut is not None)])


def round_units(numbers: Floats, among: Floats) -> Floats:
    """For each number, a power of ten on the scale of its distance from the median of `among`.

    It is never below the scale of their quartiles, or of their range if the quartiles are equal.
    """
    least, lower, median, upper, most = np.quantile(among, [0.01, 0.25, 0.5, 0.75, 0.99])
    spread = upper - lower or most - least or abs(median) or 1.0
    return 10.0 ** np.floor(np.log10(np.maximum(abs(numbers - median), spread)))


def _cut(numbers: Floats, units: Floats, classes: Ints, patients: Ints) -> float | None:
    """A round number at which the outcome changes sharply among these, which are in order."""
    cuts = np.array(_round_numbers(numbers, units))
    places = np.searchsorted(numbers, cuts)
    below = np.column_stack(
        [np.append(0, np.cumsum(classes == level))[places] for level in np.unique(classes)]
    )
    above = np.unique(classes, return_counts=True)[1] - below
    g2, odds_ratio = np.concatenate([_excess(below, above), _excess(above, below)], axis=2)
    # The roundest cut that is about as good as the best, in the comparison that is best.
    best = np.unravel_index(g2.argmax(), g2.shape)[1]
    at = (g2[:, best] > g2.max() - _AS_GOOD).argmax()
    if not g2[at, best] or odds_ratio[at, best] < _SHARP:
        return None
    visits = [np.unique(side, return_counts=True)[1] for side in np.split(patients, [places[at]])]
    if min(map(len, visits)) <= SMALL:
        return None
    # At worst, a patient's records all repeat one piece of evidence.
    repeats = max(side @ side / side.sum() for side in visits)
    tries = len(np.unique(places)) * below.shape[1]
    return (
        float(cuts[at]) if log_chi2_tail(g2.max() / repeats, 1.0) < np.log(_ALPHA / tries) else None
    )


def _round_numbers(numbers: Floats, units: Floats) -> list[float]:
    """Those near the given numbers: whole units first, then halves, then tenths."""
    near = (np.unique(np.round(numbers / step) * step) for step in (units, units / 2, units / 10))
    exact = (float(f"{number:.12g}") for numbers in near for number in numbers)
    # As values are held, so that one equal to a cut falls in the upper bin.
    held = np.array([as_value.py_func(number) for number in exact])  # type: ignore[attr-defined]
    return list(dict.fromkeys(held.view(np.float64).tolist()))


def _excess(high: Ints, low: Ints) -> Floats:
    """Cuts by classes: the G² and the odds ratio of a class being commoner in `high` than in `low`.

    A small count is taken at its least favourable, so that a cut says nothing about it.
    """
    high_others, low_others = (side.sum(axis=1, keepdims=True) - side for side in (high, low))
    cells = np.array([[high, high_others], [low, low_others]], float).clip(SMALL)
    odds_ratio = cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0])
    expected = cells.sum(axis=0) * cells.sum(axis=1)[:, None] / cells.sum(axis=(0, 1))
    g2 = 2 * (cells * np.log(cells / expected)).sum(axis=(0, 1))
    return np.array([g2 * ((high > SMALL) & (low_others > SMALL) & (odds_ratio > 1)), odds_ratio])
