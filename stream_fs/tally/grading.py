"""Sampled rows become the records that the adjusted test reads."""

import numpy as np

from stream_fs.adjusted.grades import Graded, Scale, grade
from stream_fs.adjusted.study import Study
from stream_fs.kernels.arrays import Floats, Ints, Levels, Symbols, index
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.ledger.dictionary import MISSING
from stream_fs.tally.labels import labels
from stream_fs.tally.records import Rows
from stream_fs.tally.tally import Tally

_MOST_CELLS = 1 << 28
_TILE = 1 << 10


def study_of(tally: Tally, outcome: int) -> Study | None:
    """None until the outcome has a class. It is good until the tally next changes."""
    counts, codebook = tally.counts(outcome), tally.codebook
    if counts is None:
        return None

    def draw(most: int) -> Graded:
        columns = np.arange(len(codebook.rules))
        rows = tally.records.sample(outcome, min(most, _MOST_CELLS // len(columns)), True)
        return graded(tally, outcome, rows, in_order_of_time(rows), columns)

    missing = codebook.rules["missing"]
    return Study(counts, codebook.lumped, missing, tally.records.has_patients, draw)


def in_order_of_time(rows: Rows) -> Ints:
    """The rows that have one certain label. One with no time follows the row before it."""
    certain, times = np.flatnonzero(np.bitwise_count(rows["labels"]) == 1), rows["times"]
    known = ~np.isnan(times)
    if not known.any():
        return certain
    filled = times[np.maximum.accumulate(np.where(known, np.arange(len(times)), known.argmax()))]
    return certain[np.argsort(filled[certain], kind="stable")]


def graded(tally: Tally, outcome: int, rows: Rows, order: Ints, columns: Ints) -> Graded:
    """These rows, in this order. A column whose levels are its values has them as its grades."""
    dictionary, codebook = tally.dictionary, tally.codebook
    table, rules = codebook.levels.copy(), codebook.rules[columns]
    marks = rules["marks"].view(np.float64)
    marks = np.where(np.isnan(marks), np.arange(marks.shape[1]), marks)  # A band has its rank.
    sizes, ordered = codebook.shape.arity[columns].tolist(), rules["ordered"].tolist()
    scales = [
        Scale(size, mine[:count]) for size, mine, count in zip(sizes, marks, ordered, strict=True)
    ]
    missing = np.where(rules["missing"] < sizes, rules["missing"], -1).astype(np.int64)
    lumped = np.flatnonzero(codebook.lumped[columns]).tolist()
    numbers = codebook.numbers() if lumped else np.zeros(0)
    for at in lumped:
        place = dictionary.column(columns[at])
        counts = dictionary.counts[place]
        table[place], scales[at] = grade(numbers[place], counts, MISSING)
        missing[at] = table[place][MISSING] if counts[MISSING] else -1
    grades = np.empty((len(columns), len(order)), np.uint8)
    _transpose(rows["symbols"], order, columns, dictionary.start, table, grades)
    return Graded(
        grades,
        scales,
        missing,
        numbers_of(tally, outcome, rows)[order]
        if codebook.lumped[outcome]
        else _classes(tally, outcome, rows)[order],
        ordinal=2 < codebook.shape.ordered[outcome] == codebook.shape.tested[outcome],
        patients=_repeats(rows["patients"][order]),
        timed=tally.columns.reading.time_column is not None,
    )


def class_order(tally: Tally, outcome: int) -> list[int]:
    """The outcome's levels in an order that does not depend on the hashes of words."""
    classes = labels(tally, outcome, least=1)
    order = list(range(len(classes)))
    return (
        order if tally.codebook.shape.ordered[outcome] else sorted(order, key=classes.__getitem__)
    )


def numbers_of(tally: Tally, outcome: int, rows: Rows) -> Floats:
    """A numeric outcome's values. A word among them counts as the median."""
    values = tally.codebook.numbers()[tally.dictionary.column(outcome)]
    numbers = values[rows["symbols"][:, outcome]]
    known = ~np.isnan(numbers)
    return (
        numbers
        if known.all() or not known.any()
        else np.where(known, numbers, np.median(numbers[known]))
    )


def _classes(tally: Tally, outcome: int, rows: Rows) -> Ints:
    places = np.argsort(class_order(tally, outcome))
    return places.take(np.bitwise_count(rows["labels"] - 1), mode="clip")


def patient_numbers(hashes: Ints) -> Ints:
    """Numbers from 0, in order of first appearance. A record with no patient is one of its own."""
    hashes = np.where(hashes == 0, np.arange(len(hashes)), hashes)
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[places]


def _repeats(hashes: Ints) -> Ints | None:
    if not hashes.any():
        return None
    numbers = patient_numbers(hashes)
    return numbers if numbers.max() + 1 < len(numbers) else None


@noalloc_kernel
def _transpose(
    symbols: Symbols, rows: Ints, columns: Ints, start: Ints, table: Levels, out: Levels
) -> None:
    for first in range(0, len(rows), _TILE):
        for k in range(len(columns)):
            column, base = index(columns[k]), start[columns[k]]
            for i in range(first, min(first + _TILE, len(rows))):
                out[k, index(i)] = table[index(base + symbols[index(rows[i]), column])]
