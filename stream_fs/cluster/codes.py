"""Presence columns, which the coordinator chooses and every shard then fills in."""

from collections.abc import Sequence

import numpy as np

from stream_fs.counting import rules
from stream_fs.counting.dictionary import LEADING
from stream_fs.counting.intake import _CODE_SHARE, _MOST_CODES, Intake
from stream_fs.counting.ledger import Cursor
from stream_fs.counting.words import COMMON


def common_codes(intake: Intake, held: int) -> list[tuple[int, int, str]]:
    """The column, value and text of each code that has become common among `held` records."""
    dictionary, lists, texts, found = intake.dictionary, intake.lists, intake.words.texts, []
    least = max(COMMON, _CODE_SHARE * held)
    for column in lists.columns:
        if intake.columns.flags[column] & (rules.IS_OUTCOME | rules.IS_OUT):
            continue
        had = {value for owner, value in lists.presence.values() if owner == column}
        place = dictionary.column(column)
        values, counts = dictionary.values[place], dictionary.counts[place]
        common = zip(*(a[counts >= least].tolist() for a in (counts, values)), strict=True)
        new = sorted((-n, texts[v], v) for n, v in common if v in texts and v not in had)
        found += [(column, value, text) for _, text, value in new[: max(0, _MOST_CODES - len(had))]]
    return found


def add_presence(intake: Intake, codes: Sequence[tuple[int, int, str]]) -> None:
    dictionary, ledger, first = intake.dictionary, intake.ledger, len(intake.columns.names)
    for column, value, text in codes:
        intake.lists.presence[intake.columns.add_code(column, text)] = (column, value)
    if codes:
        intake.columns.make_room()
        intake.lists.mark(np.arange(ledger.rows), first)
        dictionary.counts[dictionary.start[first:-1] + LEADING] = 0
        for rows, weights in ledger.changes(Cursor(0, ledger.dead_rows)):
            dictionary.count(ledger.symbols, rows, weights, dictionary.counts, first)
