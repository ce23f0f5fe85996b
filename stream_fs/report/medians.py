"""A numeric outcome's median at each level, with an interval, and with no one patient's value."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from stream_fs.kernels.arrays import Bools, Floats, Ints
from stream_fs.report.disclosure import POOLED, SMALL, rounded
from stream_fs.report.levels import round_units
from stream_fs.report.rates import Panel, Rate, Z, panel

FEWEST_PATIENTS = 40
"""In a group that gets a median. Its interval then has `SMALL` records or more beyond each end."""


class Medians:
    def __init__(self, values: Floats, patients: Ints) -> None:
        self._known = ~np.isnan(values)
        self._values, self._patients = values[self._known], patients[self._known]
        self._is_whole = bool((self._values == self._values.round()).all())
        everyone = np.ones(len(self._values), bool)
        self.overall = self._median("", everyone) if self._is_large(everyone) else None

    def panels(self, labels: Sequence[str], levels: Ints, ordered: Collection[str]) -> list[Panel]:
        """Small groups are pooled or, if they are still too few, counted with the largest."""
        levels = levels[self._known]
        every = ((label, levels == level) for level, label in enumerate(labels))
        groups = {label: rows for label, rows in every if self._is_large(rows)}
        if not groups or self.overall is None:
            return []
        rest = ~np.any(list(groups.values()), axis=0)
        if self._is_large(rest):
            groups[POOLED] = rest
        else:
            groups[max(groups, key=lambda label: groups[label].sum())] |= rest
        medians = [self._median(label, rows) for label, rows in groups.items()]
        return [panel("", self.overall.most, medians, ordered)] if len(medians) > 1 else []

    def _is_large(self, rows: Bools) -> bool:
        return int(np.count_nonzero(np.bincount(self._patients[rows]))) >= FEWEST_PATIENTS

    def _median(self, label: str, rows: Bools) -> Rate:
        """The interval is Woodruff's (1952), which allows for returning patients."""
        values = self._values[rows]
        ranked, middle = np.sort(values), (len(values) - 1) / 2
        sides = np.bincount(self._patients[rows], np.sign(values - np.median(values)))
        reach = Z * math.sqrt(max(float(sides @ sides), len(values))) / 2
        median = self._near(ranked, int(middle), round)
        low = self._near(ranked, math.floor(middle - reach), math.floor)
        high = self._near(ranked, math.ceil(middle + reach), math.ceil)
        return Rate(label, rounded(len(values)), median, median, low, high, unit="")

    def _near(self, ranked: Floats, rank: int, rounding: Callable[[float], int]) -> float:
        """The mean of the `SMALL` + 1 values around a rank, rounded."""
        first = min(max(rank, SMALL), len(ranked) - 1 - SMALL) - SMALL // 2
        mean = ranked[first : first + SMALL + 1].mean(keepdims=True)
        step = max(round_units(mean, self._values)[0] / 10, self._is_whole)
        return float(f"{rounding(round(mean[0] / step, 3)) * step:.12g}")
