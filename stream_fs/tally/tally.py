"""The ledger, the codebook and the count tree, kept in step."""

import os

import numpy as np

from stream_fs.codebook import rules
from stream_fs.codebook.codebook import Codebook
from stream_fs.kernels.arrays import Ints
from stream_fs.ledger.dictionary import LEADING, LISTED, OVERFLOW
from stream_fs.ledger.intake import Intake
from stream_fs.ledger.ledger import Cursor
from stream_fs.model.results import Totals
from stream_fs.model.settings import Reading
from stream_fs.tree.tree import Tree, TreeCounts

_REVIEWS_PER_DOUBLING = 32


class Tally:
    def __init__(self, reading: Reading, secret: bytes | None = None) -> None:
        self.intake = Intake(reading, secret)
        self.ledger, self.columns = self.intake.ledger, self.intake.columns
        self.codebook = Codebook(self.ledger, self.intake.dictionary)
        self.tree = Tree(self.ledger, self.codebook.shape)
        self.epoch = b""
        """Changes with the rules and whenever rows move. A stored branch is good for one epoch."""
        self.tidy_rows = 0
        """How many rows the last full revision left."""
        self.candidates: Ints = np.zeros(0, np.int64)
        self._young = self._has_values = self.candidates
        self._reviewed = self._tidyings = 0
        self._settled: Cursor | None = None
        self._totalled, self._counted, self._ambiguous = Cursor(), 0, 0

    def counts(self, outcome: int) -> TreeCounts | None:
        self.settle()
        if not self._has_values[outcome]:
            return None
        dictionary, columns = self.intake.dictionary, self.columns
        first = dictionary.start[outcome]
        known = self.intake.counted - sum(dictionary.counts[first : first + OVERFLOW].tolist())
        return TreeCounts(self.tree, columns.names, columns.index, outcome, self.candidates, known)

    def settle(self) -> None:
        """Give every row its levels, revising the codebook where it is due."""
        ledger, codebook, width = self.ledger, self.codebook, len(self.columns.names)
        moved = self._tidyings != self.intake.tidyings
        if ledger.cursor == self._settled and width == len(codebook.rules) and not moved:
            return
        if moved or ledger.rows >= 2 * self.tidy_rows or 2 * ledger.dead_rows > ledger.held:
            self.revise()
            return
        watched = self._young
        if (sum(ledger.cursor) - self._reviewed) * _REVIEWS_PER_DOUBLING > ledger.held:
            self._reviewed, watched = sum(ledger.cursor), np.arange(width)
            self.intake.add_codes()
        if len(self.columns.names) > len(codebook.rules):
            self._derive(np.arange(len(codebook.rules), len(self.columns.names)))
        due = codebook.level_new_rows()
        if len(watched):
            due = np.union1d(due, codebook.drifted(watched))
        if len(due):
            self._derive(due)
        self._settled = ledger.cursor

    def revise(self) -> None:
        """Compact the ledger and derive every rule from the records that are held now."""
        self.intake.tidy()
        self._notice_tidying()
        self.intake.add_codes()
        self._derive(np.arange(len(self.columns.names)))
        self.codebook.level_new_rows()
        self.tidy_rows = self._reviewed = self.ledger.rows
        self._settled = self.ledger.cursor

    def adopt(self, columns: Ints, new: rules.Rules) -> None:
        codebook = self.codebook
        if len(changed := codebook.adopt(columns, new)):
            self.tree.prune(codebook.shape, changed)
            self.epoch = os.urandom(8)
            self.candidates = np.flatnonzero(codebook.rules["kind"] >= rules.NUMBER)
            self._has_values = codebook.rules["bins"] + codebook.rules["named"]
        self._young = codebook.young()

    def totals(self) -> Totals:
        self._notice_tidying()
        outcomes = np.array(self.columns.outcomes, np.int64)
        for rows, weights in self.ledger.changes(self._totalled):
            symbols = self.ledger.symbols[rows[:, None], outcomes]
            known = (symbols >= OVERFLOW).any(axis=1) | (not self.intake.reading.targets)
            self._counted += int(weights[known].sum())
            self._ambiguous += int(weights[~known & (symbols == LISTED).any(axis=1)].sum())
        self._totalled = self.ledger.cursor
        waiting = self.ledger.held - self._counted - self._ambiguous
        return Totals(self._counted, waiting, self._ambiguous, **self.intake.fates)

    @property
    def _partitions(self) -> int:
        return len(self.intake.begun_on)

    def _derive(self, columns: Ints) -> None:
        """By chance, each partition has some gaps before its first value. Take their average."""
        summary = self.intake.dictionary.summary
        if self._partitions > 1:
            counts, leading = summary.counts.copy(), summary.start[:-1] + LEADING
            counts[leading] = -(-counts[leading] // self._partitions)
            summary = summary._replace(counts=counts)
        self.adopt(columns, rules.derive(summary, self.columns.flags, columns))

    def _notice_tidying(self) -> None:
        if self._tidyings != self.intake.tidyings:
            self._tidyings, self.epoch = self.intake.tidyings, os.urandom(8)
            self.tidy_rows, self._settled = 0, None
            self.codebook.forget_rows()
            self.tree.prune(self.codebook.shape)
            self._totalled, self._counted, self._ambiguous = Cursor(), 0, 0
