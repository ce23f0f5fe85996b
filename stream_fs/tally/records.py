"""All that a tally asks of its records: a summary, sums for the count tree, and a sample.

`LocalRecords` holds them in this process, and `cluster.records.ShardedRecords` in shards.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from stream_fs.cells.batch import Batch
from stream_fs.codebook.codebook import Codebook
from stream_fs.kernels.arrays import Ints
from stream_fs.ledger.dump import Part
from stream_fs.ledger.ledger import Cursor
from stream_fs.model.results import Totals
from stream_fs.tally.summary import Summary
from stream_fs.tree.tree import Source

Rows = dict[str, NDArray[Any]]
"""Some records, as arrays with a row for each: `symbols` of the summary's dictionary, `levels`,
`labels` with a bit for each candidate level of the outcome, `times` (NaN for none) and
`patients` (0 for none)."""


class Records(Protocol):
    @property
    def summary(self) -> Summary: ...

    @property
    def cursor(self) -> Cursor:
        """The version of the records."""

    @property
    def source(self) -> Source:
        """What the count tree's branches catch up from."""

    @property
    def parts(self) -> Sequence[Part]:
        """What is stored besides the columns, the words and the codebook."""

    @property
    def has_patients(self) -> bool: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def dead_rows(self) -> int:
        """How many rows `compact` would erase."""

    def totals(self) -> Totals: ...

    def reserve(self, rows: int) -> None: ...

    def add(self, batch: Batch) -> None: ...

    def add_codes(self) -> None:
        """Give a presence column to each code that has become common."""

    def compact(self) -> None:
        """Drop dead rows, the values that only they held, and the values of identifiers."""

    def assign_levels(self, codebook: Codebook, changed: Ints, budget: int) -> None:
        """Give levels to the new rows, and to all rows in the `changed` columns.

        Rows that are copied only for the count tree may take `budget` bytes.
        """

    def sample(self, outcome: int, most: int | None, balanced: bool) -> Rows:
        """All rows with a candidate label, or `most` of them as `stratified` picks them."""
