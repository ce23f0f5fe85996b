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
from stream_fs.tree.strata import LINKS, LONGEST_LIST, RECORDS, SIZE, STRATA, TABLES, Nodes, Path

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
        )
        self.address, self.cursor = address, Cursor()
        self.classes, self._table_size = classes, classes * int(offsets[-1])
        steps = int((self.path.depths - 1).sum())
        self._lanes_width = LANES * steps if 3 * steps < len(columns) else 0
        self._fixed_bytes = 4096 + 8 * int(self.path.at[-1])
        self._most_strata = math.prod(radixes.tolist())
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
        found, touched, cells = self._begin(levels, rows, self.path)
        lanes = _NO_LANES
        if self._lanes_width and len(rows) > _ROWS_FOR_LANES * cells:
            lanes = zeroed(cells, self._lanes_width), np.zeros(cells, np.uint8)
        strata.count(levels, rows, weights, found, touched, self.path, self.nodes, *lanes)
        self._add_terms(levels, touched, 1.0)

    def contents(self) -> tuple[Ints, Ints, Int32s]:
        """The rows to `add` and the examples and counts to `merge`, to add it to another branch."""
        tables = self.tables()[1:]
        occupied = tables[:, :, : self.path.offsets[1]].any(axis=2)
        examples = self.nodes.examples[1 : len(tables) + 1][occupied].astype(np.int64)
        listed = np.setdiff1d(self.patterns()[0], examples, assume_unique=True)
        return listed, examples, tables[occupied]

    def merge(self, levels: Levels, examples: Ints, counts: Int32s) -> None:
        """Add each row of `counts` to the table of its example's stratum and class."""
        path = self.path._replace(about=self.path.about.copy())
        path.about[LONGEST_LIST] = 0  # So a row of no weight just gives its stratum a table.
        found, touched, _ = self._begin(levels, examples, path)
        nodes, cells, nothing = self.nodes, found.copy(), np.zeros_like(examples)
        strata.count(levels, examples, nothing, cells, touched, path, nodes, *_NO_LANES)
        strata.add_rows(counts, cells, self.tables().reshape(-1, counts.shape[1]))
        records = counts[:, : path.offsets[1]].sum(axis=1, dtype=np.int32)
        np.add.at(nodes.strata[:, SIZE], found, records)
        nodes.used[RECORDS] += records.sum()
        self._add_terms(levels, touched, 1.0)

    def _begin(self, levels: Levels, rows: Ints, path: Path) -> tuple[Int32s, Int32s, int]:
        """Make room for these rows, and take their strata's terms out of the sums.

        Returns each row's stratum, the strata touched, and the number of tables times classes.
        """
        count = int(self.nodes.used[STRATA])
        self._reserve_strata(min(count + len(rows), self._most_strata))
        found, touched = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
        touches, tables, links = strata.locate(levels, rows, path, self.nodes, found, touched)
        if tables or links:
            self._reserve(tables, links)
        if 2 * touches > count:  # Summing afresh is then cheaper.
            self._sums = None
        self._tests, touched = None, touched[:touches]
        self._add_terms(levels, touched, -1.0)
        return found, touched, (self.nodes.used[TABLES] + tables + 1) * self.classes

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
            self._tests = Tests(g2, df, log_p, self.records, excess)
        return self._tests

    def patterns(self) -> tuple[Ints, Ints]:
        return strata.patterns(self.path, self.nodes)

    def tables(self) -> Int32s:
        """Tables by classes by levels. The first is scratch space."""
        count = self.nodes.used[TABLES] + 1
        return self.nodes.tables[: count * self._table_size].reshape(count, self.classes, -1)

    def dump(self) -> Nodes:
        """The nodes in use, without the hash table."""
        nodes, (count, tables, links, _) = self.nodes, self.nodes.used
        return nodes._replace(
            slots=nodes.slots[:0],
            keys=nodes.keys[:count],
            strata=nodes.strata[:count],
            tables=self.tables().ravel(),
            examples=nodes.examples[: tables + 1],
            links=nodes.links[: links + 1],
        )

    def load(self, nodes: Nodes, cursor: Cursor) -> None:
        self.nodes, self.cursor = Nodes._make(map(np.array, nodes)), cursor
        self._reserve_strata(len(self.nodes.keys) + 1)

    def _reserve_strata(self, count: int) -> None:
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
