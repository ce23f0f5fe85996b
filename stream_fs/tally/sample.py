"""A consistent copy of one outcome's records, for work that needs rows or runs beside a stream."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.study import Study
from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Bools, Floats, Ints, Levels
from stream_fs.ledger.ledger import Ledger
from stream_fs.stats.counts import Counts, Shape
from stream_fs.tally.grading import class_order, graded, in_order_of_time, patient_numbers
from stream_fs.tally.labels import labels
from stream_fs.tally.records import Rows
from stream_fs.tally.tally import Tally
from stream_fs.tree.tree import Scan, Tree, TreeCounts

_FEWEST_OF_A_CLASS = 50


class Origin(NamedTuple):
    """What a sample knows beyond levels and numbers."""

    graded: Graded
    """Of the whole sample's certain records, by the features and then the outcome."""
    lumped: Bools
    missing: Levels
    places: Ints
    """Where each record is in `graded`, or -1."""
    patients: Ints
    """Each record's patient. One with no known patient has a number of its own."""


@dataclass(frozen=True)
class Sample:
    """Only usable features are here, and only records with at least one candidate label."""

    target: str
    names: tuple[str, ...]
    levels: Levels
    """Records by features."""
    numeric: Bools
    """Which features are quantities."""
    numbers: NDArray[np.float32]
    """Records by numeric features, in order. NaN where a cell is missing, a code or a word."""
    classes: tuple[str, ...]
    """For pairing with the caller's labels. Not for showing: a rare class may be named."""
    labels: Bools
    """Records by classes: each record's candidate labels. A certain record has one."""
    shape: Shape | None = None
    """Of the features and then the outcome. By default every level is an unordered category."""
    origin: Origin | None = None

    @property
    def patients(self) -> Ints:
        """Each record's patient, as a number."""
        return np.arange(len(self.levels)) if self.origin is None else self.origin.patients

    @property
    def quantities(self) -> Floats | None:
        """Each record's outcome, if that is a number. NaN where it has several candidates."""
        if self.origin is None or not self.origin.lumped[-1]:
            return None
        return np.append(self.origin.graded.outcome, np.nan)[self.origin.places]

    def take(self, rows: Ints | Bools) -> Self:
        if (origin := self.origin) is not None:
            origin = origin._replace(places=origin.places[rows], patients=origin.patients[rows])
        levels, numbers, labels = self.levels[rows], self.numbers[rows], self.labels[rows]
        return replace(self, levels=levels, numbers=numbers, labels=labels, origin=origin)

    def study(self) -> Study:
        """The certain records, for a search. Its features are numbered as those of `counts`."""
        assert self.origin is not None
        graded, lumped, missing, places, _ = self.origin
        records = graded.take(np.sort(places[places >= 0]))
        return Study(
            self.counts(), lumped, missing, records.patients is not None, lambda _: records
        )

    def counts(self) -> Counts:
        """A count tree over the certain records. Feature i is `names[i]`; the outcome is last."""
        certain = self.labels.sum(axis=1) == 1
        outcome = self.labels[certain] @ np.arange(len(self.classes), dtype=np.uint8)
        levels = np.column_stack([self.levels[certain], outcome])
        return counts_of(levels, (*self.names, self.target), self.shape)


def counts_of(levels: Levels, names: Sequence[str], shape: Shape | None = None) -> Counts:
    """A count tree over these records. The last column is the outcome."""
    if shape is None:
        arity = levels.max(axis=0, initial=0).astype(np.int64) + 1
        shape = Shape(arity, arity, np.zeros_like(arity))
    tree = Tree(Scan(Ledger.of_levels(np.ascontiguousarray(levels))), shape)
    index = {name: column for column, name in enumerate(names)}
    return TreeCounts(tree, names, index, len(names) - 1, np.arange(len(names) - 1), len(levels))


def sample_of(tally: Tally, outcome: int, rows: Rows) -> Sample:
    dictionary, features = tally.dictionary, tally.codebook.candidates
    classes, order = labels(tally, outcome, least=1), class_order(tally, outcome)
    columns, in_time = np.append(features, outcome), in_order_of_time(rows)
    places = np.full(len(rows["labels"]), -1)
    places[in_time] = np.arange(len(in_time))
    numeric = tally.codebook.rules["kind"][features] == rules.NUMBER
    with np.errstate(invalid="ignore", over="ignore"):
        values = tally.codebook.numbers().astype(np.float32)
    entries = dictionary.start[features[numeric]] + rows["symbols"].take(features[numeric], axis=1)
    return Sample(
        tally.columns.names[outcome],
        tuple(tally.columns.names[feature] for feature in features),
        rows["levels"].take(features, axis=1),
        numeric,
        values[entries],
        tuple(classes[level] for level in order),
        rows["labels"][:, None] & 1 << np.array(order, np.int64) > 0,
        Shape(*(part[columns] for part in tally.codebook.shape)),
        Origin(
            graded(tally, outcome, rows, in_time, columns),
            tally.codebook.lumped[columns],
            tally.codebook.rules["missing"][columns],
            places,
            patient_numbers(rows["patients"]),
        ),
    )


def stratified(classes: Levels, most: int | None, balanced: bool = False) -> Ints | slice:
    """Which rows to keep: all, or `most` that keep the classes' shares.

    If `balanced`, rare classes stay whole and the common ones share the rest. Each row has a fixed
    lot, so the sample changes little when more rows follow.
    """
    if most is None or len(classes) <= most:
        return slice(None)
    sizes, lots = np.bincount(classes), np.random.default_rng(0).random(len(classes), np.float32)
    quotas = np.maximum(
        sizes * most // len(classes), np.minimum(sizes, min(_FEWEST_OF_A_CLASS, most // 100))
    )
    for done, level in enumerate(np.argsort(sizes) if balanced else ()):
        quotas[level] = min(sizes[level], most // (len(sizes) - done))
        most -= quotas[level]
    drawn = []
    for level in np.flatnonzero(quotas):
        mine = np.flatnonzero(classes == level)
        drawn.append(mine[np.argpartition(lots[mine], quotas[level] - 1)[: quotas[level]]])
    return np.sort(np.concatenate(drawn))
