"""All that the search may ask of one outcome's records."""

from collections.abc import Callable
from dataclasses import dataclass

from stream_fs.adjusted.grades import Graded
from stream_fs.kernels.arrays import Bools, Levels
from stream_fs.stats.counts import Counts


@dataclass(frozen=True)
class Study:
    """The counts for the table test, and the records themselves for the adjusted test."""

    counts: Counts
    lumped: Bools
    """Which columns have a level for several values: a bin, or the rare words. Of the outcome,
    whether it is a number."""
    missing: Levels
    """Each column's level for a missing value, or one that it does not have."""
    has_patients: bool
    graded: Callable[[int], Graded]
    """Gives at most so many records."""

    @property
    def is_plain(self) -> bool:
        """Whether the levels of the outcome and of every candidate are their very values."""
        counts, lumped = self.counts, self.lumped
        return not (lumped[counts.outcome] or lumped[counts.candidates].any())
