"""What the loop asks of its input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stream_fs.cells.batch import Batch

NOTHING = Batch((), np.empty((0, 0)))


@dataclass(frozen=True)
class Step:
    """A batch, possibly empty, and where it leaves the input."""

    batch: Batch
    positions: Mapping[str, Any]
    rejects: Sequence[Mapping[str, Any]] = ()
    """The `topic`, `partition`, `offset` and `reason` of each message that was turned away."""
    done: int = 0
    total: int | None = None
    behind: bool = False
    """Whether some of what the input held at the start is still to come."""
    last: bool = False


class Source(Protocol):
    replayable: bool
    """Whether it ends, and could be read again."""

    def steps(self) -> Iterator[Step]:
        """A step at least every batch's time, until the input ends or a stop is asked for."""

    def stored(self, *, closing: bool = False) -> None:
        """Hear that the last step is stored and published."""
