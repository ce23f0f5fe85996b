"""Records that change: a new row takes over from the row that has the same key."""

import numpy as np
from numpy.typing import NDArray

from stream_fs.kernels.arrays import Bools, Int32s, Ints, Symbols, find, slots_for
from stream_fs.kernels.jit import kernel, noalloc_kernel
from stream_fs.ledger.dictionary import MISSING, UNCHANGED
from stream_fs.ledger.ledger import BARE, COUNTED, DEAD, Ledger

Masks = NDArray[np.uint8]
"""One bit for each source topic."""


class Keys:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._slots: Int32s = np.zeros(0, np.int32)
        self._generation = ledger.generation

    def link(self, keys: Ints, deletes: Bools, sources: Masks) -> tuple[Ints, Ints]:
        """Find the row that each of the ledger's next rows follows, or -1.

        Returns those, and the rows that die: the followed ones, and deletes that leave nothing.
        """
        ledger = self._ledger
        first, end = ledger.rows, ledger.rows + len(keys)
        all_keys, all_sources = ledger.array("keys", np.int64), ledger.array("sources", np.uint8)
        all_keys[first:end], all_sources[first:end] = keys, sources
        if 2 * end > len(self._slots) or self._generation != ledger.generation:
            self._slots, self._generation = slots_for(2 * end), ledger.generation
            _index(self._slots, all_keys, ledger.state, first)
        previous = _link(self._slots, all_keys, all_sources, ledger.state, first, deletes)
        ended = first + np.flatnonzero(all_sources[first:end] == 0)
        return previous, np.concatenate([previous[previous >= 0], ended])


@noalloc_kernel
def _index(slots: Int32s, keys: Ints, state: NDArray[np.uint8], rows: int) -> None:
    for row in range(rows):
        if keys[row] and state[row] < DEAD:
            slots[find(slots, keys, keys[row])] = row + 1


@kernel
def _link(
    slots: Int32s, keys: Ints, sources: Masks, state: NDArray[np.uint8], first: int, deletes: Bools
) -> Ints:
    previous = np.empty(len(deletes), np.int64)
    for i in range(len(deletes)):
        row, old, before = first + i, -1, 0
        if keys[row]:
            slot = find(slots, keys, keys[row])
            old, slots[slot] = slots[slot] - 1, row + 1
            if old >= 0 and state[old] < DEAD:
                before = sources[old]
        previous[i] = old if before else -1
        sources[row] = before & ~sources[row] if deletes[i] else before | sources[row]
    return previous


@noalloc_kernel
def merge(
    symbols: Symbols,
    lists: Ints,
    state: NDArray[np.uint8],
    sources: Masks,
    first: int,
    previous: Ints,
    came_from: Masks,
    deletes: Bools,
    owners: Masks,
    features: Bools,
    list_of: Ints,
) -> None:
    """Complete each new row from the one it follows, and say whether it has features yet.

    `owners` gains the sources that supply each column. A delete clears the columns that none of
    the record's other sources supplies.
    """
    for i in range(len(previous)):
        row, old = first + i, previous[i]
        described = old >= 0 and state[old] & COUNTED != 0 and not deletes[i]
        for column in range(len(owners)):
            symbol = symbols[row, column]
            if deletes[i]:
                stays = owners[column] & sources[row] != 0
                symbol = UNCHANGED if stays else MISSING
                described |= stays and features[column]
            elif symbol != UNCHANGED:
                owners[column] |= came_from[i]
                described |= features[column]
            if symbol == UNCHANGED:
                symbol = symbols[old, column] if old >= 0 else MISSING
                if old >= 0 and list_of[column] >= 0:
                    lists[row, list_of[column]] = lists[old, list_of[column]]
            symbols[row, column] = symbol
        state[row] = COUNTED if described else BARE
