"""Array types, and the few array chores that the counting modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.kernels.jit import inlined

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Levels = NDArray[np.uint8]
Symbols = NDArray[np.uint16]

index: Any = np.uint64
"""In a kernel, an unsigned index saves the test for counting from the end."""


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """`array` with room for `length` entries. Spare room is zero, and costs nothing until used."""
    if length <= len(array):
        return array
    larger = np.zeros((2 * length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def starts(lengths: NDArray[Any]) -> Ints:
    """Where each run begins when runs of these lengths lie end to end, and where the last ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def spans(firsts: Ints, lengths: Ints) -> Ints:
    """The indexes of runs that begin at `firsts`, one run after another."""
    ends = starts(lengths)
    return np.repeat(firsts - ends[:-1], lengths) + np.arange(ends[-1])


def slots_for(entries: int) -> Int32s:
    """An empty hash table for `find`, at most half full with so many entries."""
    return np.zeros(1 << (2 * max(entries, 4) - 1).bit_length(), np.int32)


@inlined
def scatter(key: int) -> int:
    """Spread keys that differ in only a few bits, high or low, over 32 bits."""
    return ((key ^ (key >> 32)) * -0x61C8864680B583EB >> 32) & 0xFFFFFFFF


@inlined
def find(slots: Int32s, keys: Ints, key: int) -> int:
    """The slot that holds 1 + the index of `key` in `keys`, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = scatter(key) & mask
    while slots[index(slot)] and keys[index(slots[index(slot)] - 1)] != key:
        slot = (slot + 1) & mask
    return index(slot)
