"""The coordinator's count tree. Its branches catch up from the shards' deltas, not from rows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stream_fs.cluster.deltas import Delta, add_counts
from stream_fs.kernels.arrays import Int32s, Ints, Levels, find, slots_for
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.ledger.ledger import Cursor, Ledger
from stream_fs.stats.counts import Shape
from stream_fs.tree.branch import Address, Branch
from stream_fs.tree.strata import rehash
from stream_fs.tree.tree import Tree

Question = tuple[Address, int]
"""A branch, and the round after which its changes are wanted. Round 0 had no records."""


class Pool(Ledger):
    """The rows that branches refer to. Equal rows are one, so a row that leaves is found again."""

    def __init__(self) -> None:
        super().__init__()
        self.round = 0
        self._slots = slots_for(0)

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.round)

    def changes(self, since: Cursor) -> Iterator[tuple[Ints, Ints]]:
        raise NotImplementedError("Only the shards know what has changed.")

    def intern(self, rows: Levels) -> Ints:
        self.reserve(len(rows))
        levels, keys = self.array("levels", np.uint8, rows.shape[1]), self.array("keys", np.int64)
        if 2 * (self.rows + len(rows)) > len(self._slots):
            self._slots = slots_for(2 * (self.rows + len(rows)))
            rehash(self._slots, keys, self.rows)
        places = np.empty(len(rows), np.int64)
        self.rows = _intern(rows, self._slots, keys, levels, self.rows, places)
        return places


class SummedTree(Tree):
    ledger: Pool

    def __init__(
        self, shape: Shape, ask: Callable[[Sequence[Question]], list[list[Delta]]]
    ) -> None:
        """`ask` gives each shard's answer to each question."""
        super().__init__(Pool(), shape)
        self._ask = ask
        self._used: set[Address] = set()
        self._used_before: set[Address] = set()
        self._regular: set[Address] = set()
        """Used in each of the last two rounds, and so worth asking for in one go."""

    def prune(self, shape: Shape, columns: Ints | None = None) -> None:
        """Every branch goes, since the pool's rows hold every column's levels."""
        super().prune(shape)
        self.ledger = Pool()

    def next_round(self) -> int:
        """To be called when the shards hold other records. Round 1 follows a pruning."""
        if self.ledger.nbytes > self.budget:
            self.prune(self.shape)
        self._regular = self._used & self._used_before
        self._used_before, self._used = self._used, set()
        self.ledger.round += 1
        return self.ledger.round

    def branch(self, address: Address) -> Branch:
        self._used.add(address)
        if address not in self.branches:
            self.keep(address, self._open(address))
        if self.branches[address].cursor != self.ledger.cursor:
            self._catch_up([address, *(self._regular & self.branches.keys() - {address})])
            self._regular = set()
        return super().branch(address)

    def _catch_up(self, addresses: Sequence[Address]) -> None:
        pool = self.ledger
        answers = self._ask(
            [(address, self.branches[address].cursor.rows) for address in addresses]
        )
        for address, deltas in zip(addresses, zip(*answers, strict=True), strict=True):
            branch, delta = self.branches[address], Delta.joined(deltas)
            examples, rows = pool.intern(delta.examples), pool.intern(delta.rows)
            before = branch.nbytes
            if len(examples):
                add_counts(branch, pool.levels, examples, delta.counts)
            if len(rows):
                branch.add(pool.levels, rows, delta.weights)
            branch.cursor = pool.cursor
            self.nbytes += branch.nbytes - before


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
