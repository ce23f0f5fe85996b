"""Warnings about an outcome's values. None names a value that could be one patient's."""

from collections.abc import Iterator

import numpy as np

from stream_fs.engine import Engine
from stream_fs.ledger.dictionary import MISSING, OVERFLOW, TIME_SYMBOL
from stream_fs.model.names import hint_of
from stream_fs.model.phrases import listed


def outcome_warnings(engine: Engine) -> Iterator[str]:
    for target in engine.reading.targets:
        # Only numbers from a fixed list are ever taken as codes, so they are safe to show.
        if codes := sorted(engine.unknown_outcomes(target)):
            yield (
                f"In the outcome {target}, {listed((f'{code:g}' for code in codes), 'or')} is "
                "taken to mean unknown, and such records are not used. To count them, set its "
                f"kind to category: `--kind {target}=category`."
            )
        if target not in engine.reading.blank_is_no and (filled := _or_blank(engine, target)):
            yield (
                f"The outcome {target} is either {filled} or blank, and a blank is taken as "
                f"unknown. If it means no, give --blank-is-no {target}."
            )


def _or_blank(engine: Engine, target: str) -> str | None:
    """What an outcome holds where it is not blank, if that can only mean yes."""
    if (column := engine.tally.columns.index.get(target)) is None:
        return None
    counts = engine.tally.dictionary.counts[engine.tally.dictionary.column(column)]
    dropped, values = engine.totals.unlabelled, np.count_nonzero(counts[OVERFLOW:])
    if not values:  # Records with a key may just be waiting for their outcomes.
        return "a date" if counts[TIME_SYMBOL] or dropped else None
    if not (dropped or counts[: MISSING + 1].any()):
        return None
    return "one value" if values == 1 else "a date" if hint_of(target) == "date" else None
