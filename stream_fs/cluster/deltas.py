"""The coordinator's branches catch up from what has changed in each shard, not from a ledger."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stream_fs.kernels.arrays import Int32s, Ints, Levels, find, grown, slots_for
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.ledger.ledger import Cursor
from stream_fs.stats.counts import Shape
from stream_fs.tree.branch import Address, Branch
from stream_fs.tree.strata import rehash

Question = tuple[Address, int]
"""A branch, and the round after which its changes are wanted. Round 0 had no records."""


class Delta(NamedTuple):
    """A stratum with few records travels as their rows, and any other as a table."""

    rows: Levels
    weights: Ints
    """1 for a row that has joined the counts, -1 for one that has left."""
    examples: Levels
    """For each of `counts`, a row that is of its stratum and class."""
    counts: Int32s
    """For one stratum and class in each row: the change in every feature's every level."""

    @classmethod
    def joined(cls, deltas: Iterable["Delta"]) -> "Delta":
        return cls(*map(np.concatenate, zip(*deltas, strict=True)))


def delta_of(
    address: Address, shape: Shape, levels: Levels, changes: Iterable[tuple[Ints, Ints]]
) -> Delta:
    """`changes` are a ledger's. Rows that leave are counted apart, as if they joined."""
    branches: dict[int, Branch] = {1: Branch(address, shape)}
    for rows, weights in changes:
        for sign in (1, -1):
            if len(mine := rows[weights == sign]):
                if sign not in branches:
                    branches[sign] = Branch(address, shape)
                branches[sign].add(levels, mine, np.ones_like(mine))
    contents = ((sign, *branch.contents()) for sign, branch in branches.items())
    return Delta.joined(
        Delta(levels[rows], np.full(len(rows), sign), levels[examples], sign * counts)
        for sign, rows, examples, counts in contents
    )


class Deltas:
    """The tree's `Source` on the coordinator. Its cursor counts rounds in place of rows."""

    def __init__(self, ask: Callable[[Sequence[Question]], list[list[Delta]]]) -> None:
        """`ask` gives each shard's answer to each question."""
        self._ask, self.cursor = ask, Cursor()
        self._answers: dict[Question, Sequence[Delta]] = {}
        self._used: set[Address] = set()
        self._used_before: set[Address] = set()
        self._regular: set[Address] = set()
        """Used in each of the last two rounds, and so worth asking for in one go."""
        self.restart(0)

    @property
    def nbytes(self) -> int:
        return self.levels[: self._size].nbytes + self._keys[: self._size].nbytes

    def restart(self, width: int) -> None:
        """Begin a new generation, which drops every branch."""
        self.cursor, self._used = Cursor(generation=self.cursor.generation + 1), set()
        self.levels: Levels = np.zeros((0, width), np.uint8)
        """The rows that branches refer to. Equal rows are one, so one that leaves is found."""
        self._keys, self._slots, self._size = np.zeros(0, np.int64), slots_for(0), 0

    def next_round(self) -> int:
        self._regular = self._used & self._used_before
        self._used_before, self._used, self._answers = self._used, set(), {}
        self.cursor = self.cursor._replace(rows=self.cursor.rows + 1)
        return self.cursor.rows

    def catch_up(self, branch: Branch) -> None:
        self._used.add(branch.address)
        if (question := (branch.address, branch.cursor.rows)) not in self._answers:
            questions = list(
                {question, *((other, self.cursor.rows - 1) for other in self._regular)}
            )
            self._answers |= zip(questions, zip(*self._ask(questions), strict=True), strict=True)
            self._regular = set()
        delta = Delta.joined(self._answers.pop(question))
        examples, rows = self._intern(delta.examples), self._intern(delta.rows)
        if len(examples):
            branch.merge(self.levels, examples, delta.counts)
        if len(rows):
            branch.add(self.levels, rows, delta.weights)

    def _intern(self, rows: Levels) -> Ints:
        most, places = self._size + len(rows), np.empty(len(rows), np.int64)
        self.levels, self._keys = grown(self.levels, most), grown(self._keys, most)
        if 2 * most > len(self._slots):
            self._slots = slots_for(2 * most)
            rehash(self._slots, self._keys, self._size)
        self._size = _intern(rows, self._slots, self._keys, self.levels, self._size, places)
        return places


@noalloc_kernel
def _intern(new: Levels, slots: Int32s, keys: Ints, levels: Levels, size: int, places: Ints) -> int:
    for i in range(len(new)):
        key = 0
        for k in range(new.shape[1]):
            key = (key + new[i, k] + 1) * -0x61C8864680B583EB
            key ^= (key >> 32) & 0xFFFFFFFF
        slot = find(slots, keys, key)
        if slots[slot] == 0:
            for k in range(new.shape[1]):
                levels[size, k] = new[i, k]
            keys[size], size = key, size + 1
            slots[slot] = size
        places[i] = slots[slot] - 1
    return size
