"""How each column is read, in words. A value that fewer than 11 records share is not named."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stream_fs.cells.batch import BOUNDS, bounded
from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Floats
from stream_fs.ledger.dictionary import MISSING
from stream_fs.ledger.words import COMMON
from stream_fs.model.phrases import label_order
from stream_fs.model.results import ColumnReading
from stream_fs.model.schema import patient_column
from stream_fs.tally.tally import Tally

RARE, UNNAMED = "(other values)", "(a rare value)"
NO_VALUE = "(missing)"
_ABOVE_ZERO = math.ulp(0)


def readings(tally: Tally) -> list[ColumnReading]:
    tally.update()
    columns, dictionary = tally.columns, tally.dictionary
    first = dictionary.start[:-1]
    missing = dictionary.counts[first + MISSING]
    shares = missing / max(dictionary.records, 1)
    found = [
        ColumnReading(
            name,
            rules.KINDS[kind],
            kind >= rules.OUTCOME,
            _in_reading_order(labels(tally, column), tally.codebook.shape.ordered[column]),
            shares[column].item(),
        )
        for column, (name, kind) in enumerate(
            zip(columns.names, tally.codebook.rules["kind"].tolist(), strict=True)
        )
        if not columns.schema[name].left_out
    ]
    left_out = columns.left_out
    patient = patient_column(left_out, columns.reading)
    return found + [
        ColumnReading(n, kind, False, is_patient=n == patient) for n, kind in left_out.items()
    ]


def _in_reading_order(levels: tuple[str, ...], ordered: int) -> tuple[str, ...]:
    """The levels of words follow their hashes, which differ from run to run."""
    return (*levels[:ordered], *sorted(levels[ordered:], key=label_order))


def labels(tally: Tally, column: int, least: int = COMMON) -> tuple[str, ...]:
    """A label for each of a column's levels."""
    rule, dictionary = tally.codebook.rules[column], tally.dictionary
    if rules.CONSTANT < rule["kind"] < rules.OUTCOME:
        return ()
    place, bins = dictionary.column(column), int(rule["bins"])
    values, counts = dictionary.values[place], dictionary.counts[place]
    found = []
    if bins:
        numbers = values[(counts > 0) & (tally.codebook.levels[place] < bins)].view(np.float64)
        found = ranges(rule["marks"][1:bins].view(np.float64).tolist(), numbers[numbers == numbers])
    common = set(values[counts >= least].tolist())
    for value in rule["marks"][bins : bins + rule["named"]].tolist():
        found.append(_name(tally, column, value, value in common))
    others = {rule["missing"]: NO_VALUE, rule["rare"]: RARE}
    count = rule["tested"] if rule["kind"] == rules.OUTCOME else tally.codebook.shape.arity[column]
    return (*found, *(others.get(level, NO_VALUE) for level in range(len(found), count)))


def _name(tally: Tally, column: int, value: int, common: bool) -> str:
    number = float(np.int64(value).view(np.float64))
    cuts = tally.columns.cuts.get(tally.columns.names[column])
    if column in tally.columns.presence:
        return "present" if number else "absent"
    if number != number:
        return (common and tally.words.text(column, value)) or UNNAMED
    if cuts:
        return ranges(cuts)[bisect(cuts, np.float32(number), key=np.float32)]
    return _exact(number) if common else UNNAMED


def ranges(cuts: Sequence[float], numbers: Floats | None = None) -> list[str]:
    """Bins hold their lower bound. The least positive number stands for "above 0"."""
    if not cuts:
        return ["any number"]
    from_zero = numbers is not None and numbers.min(initial=0) == 0
    if numbers is not None and ((numbers == np.floor(numbers)) & (abs(numbers) < 1e15)).all():
        lows = [math.ceil(cut) for cut in cuts]
        inner = [f"{a}" if b == a + 1 else f"{a} to {b - 1}" for a, b in pairwise(lows)]
        return ["0" if from_zero and lows[0] == 1 else f"≤ {lows[0] - 1}", *inner, f"≥ {lows[-1]}"]
    above = [cut == _ABOVE_ZERO or _exact(cut).startswith(">") for cut in cuts]
    ends = [_short(0 if cut == _ABOVE_ZERO else cut) for cut in cuts]
    bottoms = [f"> {end}" if over else end for end, over in zip(ends, above, strict=True)]
    tops = [f"≤ {end}" if over else f"< {end}" for end, over in zip(ends, above, strict=True)]
    inner = [f"{bottom} to {top}" for bottom, top in zip(bottoms, tops[1:], strict=False)]
    first = "0" if from_zero and cuts[0] == _ABOVE_ZERO else tops[0]
    last = bottoms[-1] if above[-1] else f"≥ {bottoms[-1]}"
    single = {f"{end} to ≤ {end}": end for end in ends}
    return [first, *(single.get(text, text) for text in inner), last]


def _short(number: float) -> str:
    return f"{number:.6g}" if abs(number) < 65536 else f"{number:.15g}"


def _exact(number: float) -> str:
    """A bound such as `<5` is held as a float32 next to 5."""
    nearest = float(f"{number:.5g}") if abs(number) > 1e-40 else 0
    for operator in BOUNDS if number != nearest and abs(number) < 1e38 else ():
        if number == bounded(operator, nearest):
            return f"{operator}{_short(nearest)}"
    return _short(number)
