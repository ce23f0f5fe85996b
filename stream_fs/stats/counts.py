"""All that a selector may ask of the data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

FEWEST_RECORDS = 20
"""Nothing is selected from fewer records than this."""


class Shape(NamedTuple):
    """For each column: its levels, those that take part in tests, and those in order."""

    arity: NDArray[np.int64]
    tested: NDArray[np.int64]
    ordered: NDArray[np.int64]


class Tests(NamedTuple):
    """Tests of conditional independence, one entry for each feature asked about."""

    g2: NDArray[np.float64]
    df: NDArray[np.float64]
    """The G² that chance would give on average, with each stratum's margins fixed."""
    log_p: NDArray[np.float64]
    """The natural log of the p-value: the best of the calibrated, pooled and trend tests."""
    records: int
    """How many records took part. `g2 / (2 * records)` is the mutual information in nats."""
    excess: NDArray[np.float64]
    """How far the best of the tests' statistics lies above its mean by chance."""


class Counts(Protocol):
    """The counts of the records whose `outcome` is known. Features are indexes into `names`."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def index(self) -> Mapping[str, int]: ...

    @property
    def shape(self) -> Shape: ...

    @property
    def outcome(self) -> int: ...

    @property
    def candidates(self) -> NDArray[np.int64]:
        """The features that may be selected, in increasing order."""

    @property
    def records(self) -> int: ...

    def tests(self, target: int, given: Sequence[int]) -> Tests:
        """Test every feature against `target`. Entry i is about feature i."""

    def test(self, feature: int, target: int, given: Sequence[int]) -> Tests:
        """Test one feature against `target`. The result has one entry."""

    def table(self, features: Sequence[int]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """The combinations of levels that occur, one in each row, and how often each does."""

    def strata(self, features: Sequence[int]) -> int:
        """How many combinations of these features' levels have occurred."""

    def crosstabs(self) -> NDArray[np.int64]:
        """Features by levels by the outcome's classes: how many records, padded with zeros."""
