"""A bit for each record and level, so that a branch of few nodes is counted 64 records at a time.

Packing costs about one scan, so it pays where many such branches are opened on the same records.
"""

import numpy as np

from stream_fs.kernels.arrays import Ints, Levels
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.kernels.lanes import count_bits
from stream_fs.ledger.ledger import COUNTED, Ledger
from stream_fs.stats.counts import Shape
from stream_fs.tree.branch import Address, Branch

FEWEST_ROWS = 20_000
MOST_STEPS = 64
"""Beyond so many nodes times classes times levels, a scan is quicker."""


class Bitmaps:
    def __init__(self, ledger: Ledger, shape: Shape) -> None:
        self._levels, self._shape = ledger.levels, shape
        self._bits = np.zeros(
            (-(-ledger.rows // 64), shape.arity.max(), len(shape.arity)), np.int64
        )
        _pack(ledger.levels, ledger.state[: ledger.rows], self._bits)

    def fill(self, branch: Branch, address: Address) -> None:
        """Count every record into a new branch for every feature."""
        arity, tested, _ = self._shape
        columns = np.array([*address.given, address.target])
        cells = np.argwhere(np.ones([*arity[columns[:-1]], branch.classes]))
        counts = np.zeros((len(cells), *self._bits.shape[1:]), np.int64)
        examples, gate = np.zeros(len(cells), np.int64), (address.outcome, tested[address.outcome])
        _count(self._bits, gate, columns, np.ascontiguousarray(cells), counts, examples)
        counts[:, 0] = counts[:, :1, 0] - counts[:, 1:].sum(axis=1)
        tables = counts.transpose(0, 2, 1)[:, np.arange(arity.max()) < arity[:, None]]
        branch.load(self._levels, examples, tables.astype(np.int32))


@noalloc_kernel
def _pack(levels: Levels, state: Levels, bits: Ints) -> None:
    for row in range(len(state)):
        if state[row] == COUNTED:
            cells, bit = levels[row], 1 << (row & 63)
            for level in range(bits.shape[1]):
                words, wanted = bits[row >> 6, level], np.uint8(level)
                for column in range(len(words)):
                    words[column] |= bit if cells[column] == wanted else 0


@noalloc_kernel
def _count(
    bits: Ints, gate: tuple[int, int], columns: Ints, cells: Ints, counts: Ints, examples: Ints
) -> None:
    """Level 0 is left to be found by subtraction. Its first column gets the cell's size."""
    for block in range(len(bits)):
        known = 0
        for level in range(gate[1]):
            known |= bits[block, level, gate[0]]
        for cell in range(len(cells)):
            inside = known
            for k in range(len(columns)):
                inside &= bits[block, cells[cell, k], columns[k]]
            if inside:
                examples[cell] = 64 * block + count_bits(inside ^ (inside - 1)) - 1
                counts[cell, 0, 0] += count_bits(inside)
                for level in range(1, bits.shape[1]):
                    words, totals = bits[block, level], counts[cell, level]
                    for column in range(len(words)):
                        totals[column] += count_bits(words[column] & inside)
