"""Outcome rates by level, with intervals, from a folded table and nothing else."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from stream_fs.report.disclosure import POOLED, SMALL, Folded, rounded
from stream_fs.tally.labels import NO_VALUE, RARE

Z = 1.959964
_MOST_PANELS = 3
_MOST_ROWS = 10
_EXTREME = 0.15
"""A first or last bin with less than this share of the records is named in the direction."""


@dataclass(frozen=True)
class Rate:
    """How often one class occurs at one level, in percent, or a numeric outcome's median there."""

    label: str
    records: int
    """Rounded."""
    least: float
    most: float
    """The rate lies between these, which differ only where a small count is hidden."""
    low: float
    high: float
    """The 95% interval, wide enough for any value of the hidden counts."""
    unit: str = "%"

    @property
    def text(self) -> str:
        if self.least == self.most:
            return f"{self.most:,.12g}{self.unit}"
        if self.least == 0:
            return f"≤{self.most:g}%"
        if self.most == 100:
            return f"≥{self.least:g}%"
        return f"{self.least:g}\N{EN DASH}{self.most:g}%"


@dataclass(frozen=True)
class Panel:
    outcome_class: str
    overall: float
    rates: tuple[Rate, ...]
    omitted: int
    """How many more levels there are."""
    direction: str


def percent(share: float) -> float:
    """To two significant digits, or near 100 to one of what is left."""
    if share > 0.99:
        return 100 - float(f"{100 * (1 - share):.1g}")
    return float(f"{100 * share:.2g}")


def wilson(hits: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a proportion."""
    centre = hits + Z**2 / 2
    margin = Z * math.sqrt(hits * (total - hits) / max(total, 1) + Z**2 / 4)
    return max(centre - margin, 0) / (total + Z**2), (centre + margin) / (total + Z**2)


def class_rates(table: Folded, index: int) -> list[Rate]:
    rates = []
    for label, least, most in zip(table.labels, *table.bounds(), strict=True):
        fewest = int(least[index]), int(least[index] + most.sum() - most[index])
        greatest = int(most[index]), int(most[index] + least.sum() - least[index])
        ends = [hits / max(total, 1) for hits, total in (fewest, greatest)]
        if ends[1] - ends[0] < 0.05 * min(ends[0], 1 - ends[1]):
            ends = [sum(ends) / 2] * 2
        rates.append(
            Rate(
                label,
                rounded(max((least.sum() + most.sum()) / 2, SMALL + 1)),
                percent(ends[0]),
                percent(ends[1]),
                percent(wilson(*fewest)[0]),
                percent(wilson(*greatest)[1]),
            )
        )
    return rates


def panels(
    table: Folded, classes: Sequence[str], shown: Sequence[int], ordered: Collection[str]
) -> list[Panel]:
    """A panel for each class in `shown`, or for those whose rate varies most if they are many.

    `ordered` holds the labels that are bins of a number. They keep their order and come first.
    """
    if len(table.labels) < 2:
        return []
    totals = table.cells.sum(axis=0)
    rates = {index: class_rates(table, index) for index in shown}

    def spread(index: int) -> float:
        return max(rate.low for rate in rates[index]) - min(rate.high for rate in rates[index])

    chosen = sorted(shown, key=spread, reverse=True)[:_MOST_PANELS]
    chosen = [chosen[0], *(index for index in chosen[1:] if spread(index) > 0)]
    return [
        panel(classes[index], percent(totals[index] / totals.sum()), rates[index], ordered)
        for index in chosen
    ]


def panel(name: str, overall: float, rates: Sequence[Rate], ordered: Collection[str]) -> Panel:
    kept = sorted(_telling(rates, overall, ordered), key=lambda rate: _place(rate, ordered))
    return Panel(name, overall, tuple(kept), len(rates) - len(kept), direction(kept, ordered))


def _telling(rates: Sequence[Rate], overall: float, ordered: Collection[str]) -> list[Rate]:
    """Every bin, the largest level, and the levels whose intervals lie furthest from overall."""
    largest = max(rates, key=lambda rate: rate.records)

    def interest(rate: Rate) -> tuple[bool, float]:
        needed = rate.label in ordered or rate is largest
        if rate.unit == "%":
            return needed, max(rate.low / overall, overall / rate.high)
        return needed, max(rate.low - overall, overall - rate.high)

    kept = sorted(rates, key=interest, reverse=True)[: max(_MOST_ROWS, len(ordered) + 3)]
    return [rate for rate in rates if rate in kept]


def _place(rate: Rate, ordered: Collection[str]) -> tuple[int, float]:
    """Bins as they come, then named values by falling rate, then the rest."""
    if rate.label in ordered:
        return 0, 0
    return 2 if rate.label in (NO_VALUE, RARE, POOLED) else 1, -rate.least - rate.most


def direction(rates: Sequence[Rate], ordered: Collection[str]) -> str:
    """Say how the rate varies, claiming only differences that the intervals bear out."""
    top, bottom = max(rates, key=lambda rate: rate.low), min(rates, key=lambda rate: rate.high)
    if top.low <= bottom.high:
        if any(rate.least < rate.most for rate in rates):
            return "Its groups are too small to show a direction."
        return "Looked at alone, its groups do not clearly differ."
    bins = [rate for rate in rates if rate.label in ordered]
    if len(bins) > 2 and (shape := _shape(bins, top, bottom)):
        return shape
    return f"{_at(top, ordered)}, against {_at(bottom, ordered)}."


def _shape(bins: Sequence[Rate], top: Rate, bottom: Rate) -> str | None:
    """A number's pattern, if it is a plain one that takes in the `top` and `bottom` levels."""
    ordered, ends = [rate.label for rate in bins], (bins[0], bins[-1])
    lowest = min(bins[1:-1], key=lambda rate: rate.high)
    if top in ends and all(end.low > lowest.high for end in ends):
        both = " and ".join(_at(end, ordered) for end in ends)
        return f"High at both ends: {both}, against {_at(lowest, ordered)}."
    few = _EXTREME * sum(rate.records for rate in bins)
    start, finish = (
        f"{end.text} (when {_when(end, ordered)})" if end.records < few else end.text
        for end in ends
    )
    for verb, rising in (("Rises", bins), ("Falls", bins[::-1])):
        first, last = rising[0], rising[-1]
        never_turns = all(later.high >= earlier.low for earlier, later in pairwise(rising))
        between = all(first.least <= rate.most and rate.least <= last.most for rate in bins)
        spans_all = first.low <= bottom.high and last.high >= top.low
        only_extreme = last.records < few and rising[-2].low <= first.high
        if never_turns and between and spans_all and first.high < last.low and not only_extreme:
            return f"{verb} with higher values, from {start} to {finish}."
    return None


def _at(rate: Rate, ordered: Collection[str]) -> str:
    return f"{rate.text} when {_when(rate, ordered)}"


def _when(rate: Rate, ordered: Collection[str]) -> str:
    if rate.label in (NO_VALUE, RARE, POOLED):
        return "it is not recorded" if rate.label == NO_VALUE else "it has an uncommon value"
    return f"it is {rate.label}" if rate.label in ordered else f"it is “{rate.label}”"
