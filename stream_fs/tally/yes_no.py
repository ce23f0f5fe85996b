"""Gives `Y`, `Yes` and `true` one level, and `N`, `No` and `false` another.

Only the whole column shows that `N` or 1 is an answer. So the values are held as they came, and
this amends the rules. After a rule's named values come two marks for each further spelling: its
value with the bits inverted, so that it equals no value, and the level that it shares.
"""

import numpy as np

from stream_fs.cells.batch import USUAL_CODES
from stream_fs.codebook.rules import OUTCOME, Rules, derive
from stream_fs.kernels.arrays import Ints, spans
from stream_fs.ledger.dictionary import ZERO
from stream_fs.model.schema import IS_CUT
from stream_fs.tally.summary import Summary

_WORDS = ("n", "no", "0"), ("y", "yes", "1")
"""The words for 0 and 1. Under a name for a code, the digits are words too."""
_MOST_VALUES = 20


def with_answers_joined(rules: Rules, columns: Ints, summary: Summary) -> Rules:
    """`rules` are those of `columns`."""
    entries, flags = summary.dictionary.entries, summary.columns.flags
    start, sizes = entries.start[columns] + ZERO, entries.size[columns] - ZERO
    few = (rules["kind"] >= OUTCOME) & (rules["bins"] == 0) & (flags[columns] & IS_CUT == 0)
    words = [[summary.words.value(word) for word in answer] for answer in _WORDS]
    worded = np.isin(entries.values[spans(start[few], sizes[few])], words)
    shared = {}
    for at in np.unique(np.flatnonzero(few).repeat(sizes[few])[worded]).tolist():
        held = start[at] + np.flatnonzero(entries.counts[start[at] : start[at] + sizes[at]])
        if groups := _spellings(entries.values[held], entries.counts[held], words):
            shared[at] = [held[group] for group in groups]
    if not shared:
        return rules
    rules, counts, which = rules.copy(), entries.counts.copy(), list(shared)
    for group in (group for groups in shared.values() for group in groups):
        counts[group[0]], counts[group[1:]] = counts[group].sum(), 0
    rules[which] = derive(entries._replace(counts=counts), flags, columns[which])
    for at, groups in shared.items():
        marks, free = rules["marks"][at], int(rules["named"][at])
        named = marks[:free].tolist()
        for commonest, *others in (entries.values[group].tolist() for group in groups):
            for other in others if commonest in named else ():
                marks[free : free + 2] = ~other, named.index(commonest)
                free += 2
    return rules


def _spellings(values: Ints, counts: Ints, words: list[list[int]]) -> list[Ints]:
    """The places of each answer that has several spellings, the commonest first."""
    if len(values) > _MOST_VALUES:
        return []
    numbers = values.view(np.float64)
    answers = [np.isin(values, spellings) for spellings in words]
    if set(numbers[~np.isnan(numbers)].tolist()) <= {0, 1, *USUAL_CODES}:
        answers = [answer | (numbers == number) for number, answer in enumerate(answers)]
    order = np.lexsort((values, -counts))
    return [order[answer[order]] for answer in answers if answer.sum() > 1]
