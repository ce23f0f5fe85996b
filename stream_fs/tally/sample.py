"""A consistent copy of one outcome's records, for work that needs rows or runs beside a stream."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Bools, Ints, Levels
from stream_fs.ledger.ledger import Ledger
from stream_fs.stats.counts import Counts, Shape
from stream_fs.tally.labels import labels
from stream_fs.tally.records import Rows
from stream_fs.tally.tally import Tally
from stream_fs.tree.tree import Scan, Tree, TreeCounts

_FEWEST_OF_A_CLASS = 50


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

    def take(self, rows: Ints | Bools) -> Self:
        return replace(
            self, levels=self.levels[rows], numbers=self.numbers[rows], labels=self.labels[rows]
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
    classes = labels(tally, outcome, least=1)
    order = list(range(len(classes)))
    if not tally.codebook.shape.ordered[outcome]:
        order.sort(key=classes.__getitem__)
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
        Shape(*(part[np.append(features, outcome)] for part in tally.codebook.shape)),
    )


def stratified(classes: Levels, most: int | None) -> Ints | slice:
    """Which rows to keep: all, or `most` that keep the classes' shares. The draw is seeded."""
    if most is None or len(classes) <= most:
        return slice(None)
    drawn = []
    for level in np.flatnonzero(np.bincount(classes)):
        mine = np.flatnonzero(classes == level)
        fewest = min(len(mine), _FEWEST_OF_A_CLASS, most // 100)
        size = max(len(mine) * most // len(classes), fewest)
        drawn.append(np.random.default_rng(0).choice(mine, size, replace=False))
    return np.sort(np.concatenate(drawn))
