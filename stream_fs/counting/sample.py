"""A consistent copy of one outcome's records, for work that needs rows or runs beside a stream."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_fs.counting.counts import Counts


@dataclass(frozen=True)
class Sample:
    """Only usable features are here, and only records with at least one candidate label."""

    target: str
    names: tuple[str, ...]
    levels: NDArray[np.uint8]
    """Records by features."""
    numeric: NDArray[np.bool_]
    """Which features are quantities."""
    numbers: NDArray[np.float32]
    """Records by numeric features, in order. NaN where a cell is missing or a word."""
    classes: tuple[str, ...]
    labels: NDArray[np.bool_]
    """Records by classes: each record's candidate labels. A certain record has one."""

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> Self:
        return replace(
            self, levels=self.levels[rows], numbers=self.numbers[rows], labels=self.labels[rows]
        )

    def counts(self) -> Counts:
        """A count tree over the certain records. Feature i is `names[i]`; the outcome is last."""
        raise NotImplementedError
