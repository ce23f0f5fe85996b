"""Puts levels such as `<=20`, `20-50` and `65+` in their order.

A band is held as a word, whose hash says nothing of its place. So this amends the rules that were
derived from counts alone, by reading the words that are common enough for their text to be kept.
"""

from itertools import pairwise

import numpy as np

from stream_fs.cells.bands import Band, band_of
from stream_fs.codebook.rules import NUMBER, Rules
from stream_fs.kernels.arrays import Ints
from stream_fs.ledger.words import COMMON
from stream_fs.model.schema import IS_CATEGORY, IS_CUT
from stream_fs.tally.summary import Summary


def with_bands_in_order(rules: Rules, columns: Ints, summary: Summary) -> Rules:
    """`rules` are those of `columns`. A column of bands becomes a number with ordered levels."""
    unbinned = (rules["kind"] >= NUMBER) & (rules["bins"] == 0)
    unbinned &= summary.columns.flags[columns] & (IS_CATEGORY | IS_CUT) == 0
    rules = rules.copy()
    for at in np.flatnonzero(unbinned & (rules["named"] > rules["ordered"])).tolist():
        rule = rules[at]
        marks = rule["marks"][: rule["named"]]
        if not (bands := _bands(summary, int(columns[at]), marks.tolist())):
            continue
        numbers = marks[: rule["ordered"]].view(np.float64).tolist()
        bands |= {level: Band(number, number) for level, number in enumerate(numbers)}
        rising = sorted(bands, key=bands.__getitem__)
        overlap = any(bands[a].high > bands[b].low for a, b in pairwise(rising))
        if 2 * len(bands) > len(marks) and not overlap:
            marks[:] = marks[rising + [level for level in range(len(marks)) if level not in bands]]
            rule["kind"], rule["ordered"] = NUMBER, len(bands)
    return rules


def _bands(summary: Summary, column: int, marks: list[int]) -> dict[int, Band]:
    """The levels that are bands written as words."""
    texts = (summary.words.text(column, value) for value in marks)
    bands = {level: band for level, text in enumerate(texts) if text and (band := band_of(text))}
    if not bands:
        return bands
    dictionary, place = summary.dictionary, summary.dictionary.column(column)
    common = set(dictionary.values[place][dictionary.counts[place] >= COMMON].tolist())
    return {level: band for level, band in bands.items() if marks[level] in common}
