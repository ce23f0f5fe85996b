"""The count tree: a lazy AD-tree (Komarek and Moore 2000) over the ledger.

A branch is opened on first use, catches up with the ledger whenever it is used again, and is
evicted when the branches used since then fill the budget.
"""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stream_fs.kernels.arrays import Ints, Levels
from stream_fs.ledger.ledger import Cursor, Ledger
from stream_fs.stats.counts import Shape, Tests
from stream_fs.tree.branch import EVERY, Address, Branch
from stream_fs.tree.strata import STRATA

BUDGET = 256 << 20


class Source(Protocol):
    """What branches catch up from."""

    @property
    def cursor(self) -> Cursor: ...

    @property
    def levels(self) -> Levels:
        """The rows that branches refer to by number."""

    def catch_up(self, branch: Branch) -> None:
        """Add to the branch what has changed since its cursor."""


@dataclass(frozen=True)
class Scan:
    """A ledger as a `Source`."""

    ledger: Ledger

    @property
    def cursor(self) -> Cursor:
        return self.ledger.cursor

    @property
    def levels(self) -> Levels:
        return self.ledger.levels

    def catch_up(self, branch: Branch) -> None:
        for rows, weights in self.ledger.changes(branch.cursor):
            branch.add(self.ledger.levels, rows, weights)


class Tree:
    def __init__(self, source: Source, shape: Shape) -> None:
        self.source, self.shape = source, shape
        self.budget = BUDGET
        self.nbytes = 0
        self._branches: OrderedDict[Address, Branch] = OrderedDict()
        """The least recently used comes first. All are of one generation."""

    @property
    def branch_count(self) -> int:
        return len(self._branches)

    def branch(self, address: Address) -> Branch:
        branch, cursor = self._branches.get(address) or self._open(address), self.source.cursor
        self._branches.move_to_end(address)
        if branch.cursor != cursor:
            before = branch.nbytes
            self.source.catch_up(branch)
            branch.cursor = cursor
            self.nbytes += branch.nbytes - before
        while self.nbytes > self.budget and self._branches:
            self.nbytes -= self._branches.popitem(last=False)[1].nbytes
        return branch

    def prune(self, shape: Shape, columns: Ints) -> None:
        """Drop the branches of an earlier generation, and those that count any of `columns`."""
        self.shape, oldest = shape, next(iter(self._branches.values()), None)
        if oldest and oldest.cursor.generation != self.source.cursor.generation:
            self._branches, self.nbytes = OrderedDict(), 0
        if len(columns):
            changed = {EVERY, *columns.tolist()}
            for address in list(self._branches):
                outcome, target, given, feature = address
                if not changed.isdisjoint((outcome, target, feature, *given)):
                    self.nbytes -= self._branches.pop(address).nbytes

    def dump(self, room: int) -> dict[str, Any]:
        """The most recently used of the branches that are up to date, within `room` bytes."""
        cursor, stored = self.source.cursor, []
        for address, branch in reversed(self._branches.items()):
            if branch.cursor == cursor and branch.nbytes <= room:
                room -= branch.nbytes
                stored.append((address, branch.dump()))
        return {"cursor": cursor, "branches": stored}

    def load(self, stored: Mapping[str, Any]) -> None:
        """Branches of another generation, or of rows that were never stored, are passed over."""
        then, now = Cursor(*stored["cursor"]), self.source.cursor
        if then.generation == now.generation and then.rows <= now.rows and then.kills <= now.kills:
            for (outcome, target, given, feature), nodes in stored["branches"]:
                branch = Branch(Address(outcome, target, tuple(given), feature), self.shape)
                branch.load(nodes, then)
                self._keep(branch)

    def _keep(self, branch: Branch) -> Branch:
        self._branches[branch.address] = branch
        self.nbytes += branch.nbytes
        return branch

    def _open(self, address: Address) -> Branch:
        """One feature's branch is counted from a deeper branch's patterns, if there is one."""
        branch, cursor = Branch(address, self.shape), self.source.cursor
        branch.cursor = Cursor(generation=cursor.generation)
        if address.feature != EVERY:
            needed = {*address.given, address.feature}
            for deeper, parent in reversed(self._branches.items()):
                current = parent.cursor == cursor and deeper[:2] == address[:2]
                if current and needed.issubset(deeper.given):
                    branch.add(self.source.levels, *parent.patterns())
                    branch.cursor = cursor
                    break
        return self._keep(branch)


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
        return self._branch(target, given, feature).tests(self.tree.source.levels)

    def table(self, features: Sequence[int]) -> tuple[Levels, Ints]:
        given = {*features} - {self.outcome}
        rows, counts = self._branch(self.outcome, list(given), self.outcome).patterns()
        cells = self.tree.source.levels[rows[:, None], np.array(features, np.int64)]
        combinations, which = np.unique(cells, axis=0, return_inverse=True)
        return combinations, np.bincount(which, counts, len(combinations)).astype(np.int64)

    def strata(self, features: Sequence[int]) -> int:
        return int(self._branch(self.outcome, features, self.outcome).nodes.used[STRATA])

    def crosstabs(self) -> Ints:
        branch, arity = self._branch(self.outcome, (), EVERY), self.tree.shape.arity
        tables = np.zeros((len(arity), arity.max(), branch.classes), np.int64)
        tables[np.arange(arity.max()) < arity[:, None]] = branch.tables()[1:].sum(axis=0).T
        return tables

    def _branch(self, target: int, given: Sequence[int], feature: int) -> Branch:
        return self.tree.branch(Address(self.outcome, target, tuple(sorted(given)), feature))
