"""How each column is read, in words. A value that fewer than 11 records share is not named."""

import numpy as np

from stream_fs.counting import rules
from stream_fs.counting.dictionary import LEADING, MISSING
from stream_fs.counting.tally import Tally
from stream_fs.counting.words import COMMON
from stream_fs.results import ColumnReading

RARE, UNNAMED, ABSENT, NOT_YET = (
    "(rare values)",
    "(a rare value)",
    "(missing)",
    "(not yet collected)",
)


def readings(tally: Tally) -> list[ColumnReading]:
    tally.settle()
    columns, dictionary = tally.columns, tally.intake.dictionary
    first = dictionary.start[:-1]
    missing = dictionary.counts[first + LEADING] + dictionary.counts[first + MISSING]
    shares = missing / max(tally.intake.counted, 1)
    found = [
        ColumnReading(
            name,
            rules.KINDS[kind],
            kind >= rules.OUTCOME,
            labels(tally, column),
            shares[column].item(),
        )
        for column, (name, kind) in enumerate(
            zip(columns.names, tally.codebook.rules["kind"].tolist(), strict=True)
        )
        if name not in columns.left_out
    ]
    return found + [ColumnReading(name, kind, False) for name, kind in columns.left_out.items()]


def labels(tally: Tally, column: int, least: int = COMMON) -> tuple[str, ...]:
    """A label for each of a column's levels."""
    rule, dictionary = tally.codebook.rules[column], tally.intake.dictionary
    bins, named = int(rule["bins"]), int(rule["named"])
    marks = rule["marks"][: bins + named]
    place = dictionary.column(column)
    counts = dictionary.counts[place]
    held = dict(zip(*(a[counts >= least].tolist() for a in (dictionary.values[place], counts))))  # noqa: B905
    cuts = tally.columns.cuts.get(tally.columns.names[column])
    found = _ranges(marks[1:bins].view(np.float64).tolist()) if bins else []
    for value, number in zip(marks[bins:].tolist(), marks[bins:].view(np.float64), strict=True):
        if column in tally.intake.lists.presence:
            found.append("present" if number else "absent")
        elif cuts and number == number:
            found.append(
                _ranges(cuts)[np.searchsorted(np.float32(cuts), np.float32(number), "right")]
            )
        elif value not in held:
            found.append(UNNAMED)
        else:
            found.append(
                _exact(number) if number == number else tally.intake.words.texts.get(value, UNNAMED)
            )
    if rule["kind"] in (rules.EMPTY, rules.CONSTANT) or rule["kind"] >= rules.OUTCOME:
        others = {
            int(rule["leading"]): NOT_YET,
            int(rule["missing"]): ABSENT,
            int(rule["rare"]): RARE,
        }
        count = (
            rule["tested"] if rule["kind"] == rules.OUTCOME else tally.codebook.shape.arity[column]
        )
        found += [others.get(level, ABSENT) for level in range(len(found), count)]
    return tuple(found)


def _ranges(cuts: "list[float] | tuple[float, ...]") -> list[str]:
    """Bins hold their lower bound. The least positive number stands for "above 0"."""
    if not cuts:
        return ["any number"]
    above_zero = np.nextafter(0, 1)
    texts = ["> 0" if cut == above_zero else _short(cut) for cut in cuts]
    tops = ["≤ 0" if cut == above_zero else f"< {_short(cut)}" for cut in cuts]
    inner = [f"{low} to {top}" for low, top in zip(texts, tops[1:], strict=False)]
    last = texts[-1] if cuts[-1] == above_zero else f"≥ {texts[-1]}"
    return [
        tops[0],
        *(text.replace("0 to ≤ 0", "0") if text == "0 to ≤ 0" else text for text in inner),
        last,
    ]


def _short(number: float) -> str:
    return f"{number:.6g}" if abs(number) < 1e6 else f"{number:.15g}"


def _exact(number: float) -> str:
    """A bound such as `<5` is held as the float32 next to 5."""
    nearest = np.float32(_short(number))
    if np.nextafter(nearest, np.float32(number)) == np.float32(number) != nearest:
        return f"{'<' if number < nearest else '>'}{_short(nearest)}"
    return _short(number)
