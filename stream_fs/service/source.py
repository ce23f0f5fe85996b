"""What the loop asks of its input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from stream_fs.cells.batch import Batch

NOTHING = Batch((), np.empty((0, 0)))


@dataclass(frozen=True)
class Step:
    """A batch, possibly empty, and where it leaves the input."""

    batch: Batch
    positions: Mapping[str, Any] = field(default_factory=dict)
    """Each entry takes the place of the stored one of its name. The others stay."""
    rejects: Sequence[Mapping[str, Any]] = ()
    """The `topic`, `partition`, `offset` and `reason` of each message that was turned away."""
    done: int = 0
    total: int | None = None
    behind: bool = False
    """Whether some of what the input held at the start is still to come."""
    last: bool = False
    lag: Mapping[str, int] = field(default_factory=dict)
    """For each topic, how many offsets are still to be read."""
    decode_seconds: Sequence[float] = ()
    """How long each batch of messages in it took to decode."""


class Source(Protocol):
    replayable: bool
    """Whether it ends, and could be read again."""

    def steps(self) -> Iterator[Step]:
        """Yield steps, empty ones if the input is idle, until it ends or a stop is asked for."""

    def stored(self, *, closing: bool = False) -> None:
        """Called once the last step is stored and published."""
