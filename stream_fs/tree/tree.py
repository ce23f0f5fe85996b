"""The count tree: a lazy AD-tree (Komarek and Moore 2000) over the ledger.

A branch is opened on first use, catches up with the ledger whenever it is used again, and is
evicted when the branches used since then fill the budget.
"""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_fs.kernels.arrays import Ints, Levels
from stream_fs.ledger.ledger import Ledger
from stream_fs.stats.counts import Shape, Tests
from stream_fs.tree.bitmaps import FEWEST_ROWS, MOST_STEPS, Bitmaps
from stream_fs.tree.branch import EVERY, Address, Branch
from stream_fs.tree.strata import STRATA

BUDGET = 256 << 20


class Tree:
    def __init__(self, ledger: Ledger, shape: Shape) -> None:
        self.ledger, self.shape = ledger, shape
        self.budget = BUDGET
        self.nbytes = 0
        self.branches: OrderedDict[Address, Branch] = OrderedDict()
        """The least recently used comes first."""
        self._bitmaps: Bitmaps | None = None
        self._shallow, self._packed_at = 0, ledger.cursor

    @property
    def branch_count(self) -> int:
        return len(self.branches)

    def branch(self, address: Address) -> Branch:
        branch, cursor = self.branches.get(address), self.ledger.cursor
        if cursor != self._packed_at:
            self._bitmaps, self._shallow, self._packed_at = None, 0, cursor
        if branch is None:
            branch = self._open(address)
            self.keep(address, branch)
        self.branches.move_to_end(address)
        if branch.cursor != cursor:
            before = branch.nbytes
            for rows, weights in self.ledger.changes(branch.cursor):
                branch.add(self.ledger.levels, rows, weights)
            branch.cursor = cursor
            self.nbytes += branch.nbytes - before
        while self.nbytes > self.budget and self.branches:
            self.nbytes -= self.branches.popitem(last=False)[1].nbytes
        return branch

    def keep(self, address: Address, branch: Branch) -> None:
        self.branches[address] = branch
        self.nbytes += branch.nbytes

    def prune(self, shape: Shape, columns: Ints | None = None) -> None:
        """Drop the branches that count any of `columns`, or all of them."""
        self.shape, self._bitmaps = shape, None
        changed = {EVERY, *(range(len(shape.arity)) if columns is None else columns.tolist())}
        for address in list(self.branches):
            outcome, target, given, feature = address
            if not changed.isdisjoint((outcome, target, feature, *given)):
                self.nbytes -= self.branches.pop(address).nbytes

    def _open(self, address: Address) -> Branch:
        """One feature's branch is counted from a deeper branch's patterns, if there is one."""
        branch = Branch(address, self.shape)
        if address.feature != EVERY:
            needed, cursor = {*address.given, address.feature}, self.ledger.cursor
            for deeper in reversed(self.branches):
                parent = self.branches[deeper]
                current = parent.cursor == cursor and deeper[:2] == address[:2]
                if current and needed.issubset(deeper.given):
                    branch.add(self.ledger.levels, *parent.patterns())
                    branch.cursor = cursor
                    break
        elif (bitmaps := self._bitmaps_for(branch)) is not None:
            bitmaps.fill(branch, address)
            branch.cursor = self.ledger.cursor
        return branch

    def _bitmaps_for(self, branch: Branch) -> Bitmaps | None:
        """A search opens only one branch of one given feature. A second says that more follow."""
        depth, cells = int(self.shape.arity.max()), self.ledger.rows * len(self.shape.arity)
        small = branch.most_strata * branch.classes * depth <= MOST_STEPS
        if not small or self.ledger.rows < FEWEST_ROWS or cells * depth // 8 > self.budget // 2:
            return None
        self._shallow += len(branch.path.given) == 1
        if self._bitmaps is None and self._shallow > 1:
            self._bitmaps = Bitmaps(self.ledger, self.shape)
        return self._bitmaps


@dataclass(frozen=True)
class TreeCounts:
    """A tree's `Counts` for one outcome."""

    tree: Tree
    names: Sequence[str]
    index: Mapping[str, int]
    outcome: int
    candidates: Ints
    records: int

    @property
    def shape(self) -> Shape:
        return self.tree.shape

    def tests(self, target: int, given: Sequence[int]) -> Tests:
        return self.test(EVERY, target, given)

    def test(self, feature: int, target: int, given: Sequence[int]) -> Tests:
        return self._branch(target, given, feature).tests(self.tree.ledger.levels)

    def table(self, features: Sequence[int]) -> tuple[Levels, Ints]:
        given = {*features} - {self.outcome}
        rows, counts = self._branch(self.outcome, list(given), self.outcome).patterns()
        cells = self.tree.ledger.levels[rows[:, None], np.array(features, np.int64)]
        combinations, which = np.unique(cells, axis=0, return_inverse=True)
        return combinations, np.bincount(which, counts, len(combinations)).astype(np.int64)

    def strata(self, features: Sequence[int]) -> int:
        return int(self._branch(self.outcome, features, self.outcome).nodes.used[STRATA])

    def margins(self) -> Ints:
        branch, arity = self._branch(self.outcome, (), EVERY), self.tree.shape.arity
        margins = np.zeros((len(arity), arity.max()), np.int64)
        margins[np.arange(arity.max()) < arity[:, None]] = branch.tables()[1:].sum(axis=(0, 1))
        return margins

    def _branch(self, target: int, given: Sequence[int], feature: int) -> Branch:
        return self.tree.branch(Address(self.outcome, target, tuple(sorted(given)), feature))


def test_patterns(cells: Levels, weights: Ints, shape: Shape) -> Tests:
    """Test a table's last column but one against its last, given the others."""
    *given, feature, outcome = range(cells.shape[1])
    branch, cells = Branch(Address(outcome, outcome, tuple(given), feature), shape), cells.copy()
    branch.add(cells, np.arange(len(cells)), weights)
    return branch.tests(cells)
