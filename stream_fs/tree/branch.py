"""One branch of the count tree: for each stratum of the given features, a table of counts."""

import math
from typing import NamedTuple

import numpy as np

from stream_fs.kernels.arrays import Floats, Int32s, Ints, Levels, grown, slots_for, starts
from stream_fs.kernels.lanes import LANES, zeroed
from stream_fs.ledger.ledger import Cursor
from stream_fs.stats import evidence
from stream_fs.stats.chance import KNOWN, LOGS
from stream_fs.stats.counts import Shape, Tests
from stream_fs.tree import strata
from stream_fs.tree.strata import LINKS, RECORDS, STRATA, TABLES, Nodes, Path

EVERY = -1
"""In place of a feature: all of them."""
_ROWS_FOR_LANES = 12
_NO_LANES = np.zeros((0, 0), np.uint8), np.zeros(0, np.uint8)


class Address(NamedTuple):
    """Among records whose `outcome` is known: `feature` against `target`, in strata of `given`."""

    outcome: int
    target: int
    given: tuple[int, ...]
    feature: int


class Branch:
    def __init__(self, address: Address, shape: Shape) -> None:
        outcome, target, given, feature = address
        columns = np.arange(len(shape.arity)) if feature == EVERY else np.array([feature])
        arity, classes = shape.arity[columns], int(shape.tested[target])
        tested = np.where(columns == target, 0, shape.tested[columns])
        offsets = starts(arity)
        longest_list = 0  # One feature's tables are small, and may be counted from patterns.
        if given and feature == EVERY:
            longest_list = min(max(2 * classes * offsets[-1] // len(columns), 16), 64)
        radixes = shape.arity[list(given)]
        self.path = Path(
            np.array([outcome, shape.tested[outcome], target, classes, longest_list]),
            np.array(given, np.int64),
            np.cumprod(np.concatenate([[1], radixes | 1]))[:-1],
            columns,
            offsets,
            np.maximum.reduceat(arity, np.arange(0, len(arity), LANES)),
            tested,
            np.flatnonzero((tested > 0) & (tested < arity)),
            evidence.layout(tested, classes),
        )
        self.nodes = Nodes(
            np.zeros(4, np.int64),
            slots_for(0),
            np.zeros(0, np.int64),
            np.zeros((0, 4), np.int32),
            np.zeros(classes * offsets[-1], np.int32),
            np.zeros((1, classes), np.int32),
            np.zeros((1, 2), np.int32),
            np.zeros(len(columns)),
        )
        self.cursor = Cursor()
        self.classes, self._table_size = classes, classes * int(offsets[-1])
        steps = int((self.path.depths - 1).sum())
        self._lanes_width = LANES * steps if 3 * steps < len(columns) else 0
        self._fixed_bytes = 4096 + 8 * int(self.path.at[-1])
        self.most_strata = math.prod(radixes.tolist())
        self._ordered = shape.ordered[columns], int(shape.ordered[target])
        self._sums: Floats | None = None
        self._tests: Tests | None = None

    @property
    def records(self) -> int:
        return int(self.nodes.used[RECORDS])

    @property
    def nbytes(self) -> int:
        count, tables, links, _ = self.nodes.used.tolist()
        table_bytes = 4 * (tables + 1) * (self._table_size + self.classes)
        return self._fixed_bytes + 40 * count + table_bytes + 8 * links

    def add(self, levels: Levels, rows: Ints, weights: Ints) -> None:
        """Count these rows, or take them out again, and keep the tests' sums current."""
        count = int(self.nodes.used[STRATA])
        self.reserve_strata(min(count + len(rows), self.most_strata))
        found, touched = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
        touches, tables, links = strata.locate(levels, rows, self.path, self.nodes, found, touched)
        touched, lanes = touched[:touches], _NO_LANES
        if tables or links:
            self._reserve(tables, links)
        cells = (self.nodes.used[TABLES] + tables + 1) * self.classes
        if self._lanes_width and len(rows) > _ROWS_FOR_LANES * cells:
            lanes = zeroed(cells, self._lanes_width), np.zeros(cells, np.uint8)
        if 2 * touches > count:
            self._sums = None
        self._add_terms(levels, touched, -1.0)
        strata.count(levels, rows, weights, found, touched, self.path, self.nodes, *lanes)
        self._add_terms(levels, touched, 1.0)
        self._tests = None

    def load(self, levels: Levels, examples: Ints, counts: Int32s) -> None:
        """Start from `counts`, which has each possible stratum's classes in turn, by levels.

        `examples` has a row of each, if it is not empty.
        """
        path, sizes = self.path, counts[:, : self.path.offsets[1]].sum(axis=1, dtype=np.int64)
        path.about[strata.LONGEST_LIST] = 0
        self.add(levels, examples[sizes > 0], sizes[sizes > 0])
        tables = counts.reshape(-1, self.classes, counts.shape[1])
        self.tables()[1:] = tables[tables.any(axis=(1, 2))]
        self.nodes.untested[path.late] = counts[:, path.offsets[path.late + 1] - 1].sum(axis=0)

    def tests(self, levels: Levels) -> Tests:
        if self._tests is None:
            path, (ordered, ordered_classes) = self.path, self._ordered
            if self._sums is None:
                self._sums = np.zeros(path.at[-1])
                self._add_terms(levels, np.arange(self.nodes.used[STRATA], dtype=np.int32), 1.0)
            g2, df, log_p, excess = evidence.conclude(
                self._sums,
                path.at,
                path.tested,
                ordered,
                self.classes,
                ordered_classes,
            )
            self._tests = Tests(g2, df, log_p, self.records - self.nodes.untested, excess)
        return self._tests

    def patterns(self) -> tuple[Ints, Ints]:
        return strata.patterns(self.path, self.nodes)

    def tables(self) -> Int32s:
        """Tables by classes by levels. The first is scratch space."""
        count = self.nodes.used[TABLES] + 1
        return self.nodes.tables[: count * self._table_size].reshape(count, self.classes, -1)

    def reserve_strata(self, count: int) -> None:
        nodes = self.nodes
        if count > len(nodes.keys):
            keys = grown(nodes.keys, count)
            slots = slots_for(len(keys))
            strata.rehash(slots, keys, nodes.used[STRATA])
            self.nodes = nodes._replace(slots=slots, keys=keys, strata=grown(nodes.strata, count))

    def _reserve(self, tables: int, links: int) -> None:
        nodes = self.nodes
        tables, links = tables + nodes.used[TABLES] + 1, links + nodes.used[LINKS] + 1
        if tables > len(nodes.examples) or links > len(nodes.links):
            self.nodes = nodes._replace(
                tables=grown(nodes.tables, tables * self._table_size),
                examples=grown(nodes.examples, tables),
                links=grown(nodes.links, links),
            )

    def _add_terms(self, levels: Levels, which: Int32s, sign: float) -> None:
        if self._sums is not None:
            tables = (self._sums, LOGS, KNOWN, *evidence.scratch())
            strata.add_terms(levels, which, sign, self.path, self.nodes, *tables)
