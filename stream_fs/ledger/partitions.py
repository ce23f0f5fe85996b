"""A column's leading run of missing values, for each partition of a topic.

Partitions are read in no common order. So a record from before a column was collected can arrive
after that column's first value, on another partition.
"""

import numpy as np

from stream_fs.kernels.arrays import Bools, Ints, Symbols
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.ledger.dictionary import LEADING, MISSING


def mark_leading(symbols: Symbols, partitions: Ints, begun: Bools, width: int) -> Bools:
    """`begun` says which columns have had a value on each partition. Returns it up to date."""
    shape = (max(len(begun), int(partitions.max()) + 1), width)
    begun = np.pad(begun, [(0, new - old) for new, old in zip(shape, begun.shape, strict=True)])
    _mark(symbols, partitions, begun)
    return begun


@noalloc_kernel
def _mark(symbols: Symbols, partitions: Ints, begun: Bools) -> None:
    for row in range(len(partitions)):
        mine = begun[partitions[row]]
        for column in range(len(mine)):
            if not mine[column]:
                if symbols[row, column] > MISSING:
                    mine[column] = True
                else:
                    symbols[row, column] = LEADING
