"""Features that tell so much of the outcome that they were probably recorded after it."""

import numpy as np

from stream_fs.blanket.climber import information
from stream_fs.kernels.arrays import Bools, Floats, Ints, Levels
from stream_fs.stats.counts import Counts
from stream_fs.stats.information import entropy

_CERTAIN, _STRONG, _AHEAD, _MOST = 0.9, 0.4, 3, 3
_TWINS = 0.02
"""Shares that differ by less than this part of themselves count as one."""
_ONE_CLASS = 0.98
_MOST_OF_CLASS = 0.5
_SURE = np.log(1e-6)
_SLACK = 0.9
"""A feature that is marked already need only reach this part of each bar, so marks do not flap."""


def suspects(counts: Counts, missing: Levels, marked: list[int]) -> list[int]:
    """`missing` has each feature's level for a missing value."""
    candidates, tests = counts.candidates, counts.tests(counts.outcome, ())
    tables = counts.crosstabs()[candidates]
    shares = information(tests)[candidates] / entropy(tables[0].sum(axis=0)).clip(1e-12)

    def found(slack: float) -> Bools:
        whole = _explain_outcome(shares, slack)
        return whole | _tell_one_class(tables, missing[candidates], slack)

    suspect = found(1) | (np.isin(candidates, marked) & found(_SLACK)) if marked else found(1)
    return candidates[suspect & (tests.log_p[candidates] < _SURE)].tolist()


def _explain_outcome(shares: Floats, slack: float) -> Bools:
    """Those that explain nearly all of the outcome's entropy, or the first few if they explain
    much of it and far more than the next. Honest tables can have many strong measurements."""
    ranked = np.append(np.sort(shares)[::-1], 0)
    ends = np.flatnonzero(ranked[1:] < ranked[:-1] * (1 - _TWINS))[:_MOST]
    ahead = ranked[ends] >= slack * np.maximum(_STRONG, _AHEAD * ranked[ends + 1])
    return shares >= ranked[ends[ahead]].min(initial=slack * _CERTAIN)


def _tell_one_class(tables: Ints, missing: Levels, slack: float) -> Bools:
    """Those with a level that all but is one class, or that are filled in only for one class."""
    classes = tables[0].sum(axis=0)
    gaps = (tables * (np.arange(tables.shape[1]) == missing[:, None])[:, :, None]).sum(axis=1)
    purity = 1 - (1 - _ONE_CLASS) / slack**4

    def tell(groups: Ints, coverage: float) -> Bools:
        """The commonest class could fill a group by chance, unless the group has all of it."""
        others = groups.sum(axis=-1, keepdims=True) - groups
        pure = others <= (1 - purity) * np.minimum(groups, classes.sum() - classes)
        wanted = np.where(classes < classes.sum() / 2, coverage, purity) * classes
        return (pure & (groups >= wanted) & (groups > 0)).reshape(len(groups), -1).any(axis=1)

    by_gaps = tell(classes - gaps, slack * _MOST_OF_CLASS) | tell(gaps, slack * _MOST_OF_CLASS)
    return by_gaps | tell(tables, purity)
