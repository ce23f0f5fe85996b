"""The records, the codebook and the count tree, kept in step."""

import numpy as np

from stream_fs.codebook import rules
from stream_fs.codebook.codebook import Codebook
from stream_fs.kernels.arrays import Ints
from stream_fs.ledger.dump import Dump, Stored, is_head
from stream_fs.ledger.ledger import Cursor
from stream_fs.tally.bands import with_bands_in_order
from stream_fs.tally.records import Records
from stream_fs.tally.yes_no import with_answers_joined
from stream_fs.tree.tree import Tree, TreeCounts

_REVIEWS_PER_DOUBLING = 32


class Tally:
    def __init__(self, records: Records) -> None:
        self.records, summary = records, records.summary
        self.columns, self.dictionary = summary.columns, summary.dictionary
        self.words = summary.words
        self.codebook = Codebook(self.dictionary)
        self.tree = Tree(records.source, self.codebook.shape)
        self._cursor = Cursor()
        """The version of the records that has its levels."""
        self._revised_rows = 0
        """How many rows the last full revision left."""
        self._reviewed = 0
        """How many rows and kills there had been when all rules were last checked."""

    def counts(self, outcome: int) -> TreeCounts | None:
        """None until the outcome has a class."""
        self.update()
        if not self.codebook.has_values[outcome]:
            return None
        names, index, known = self.columns.names, self.columns.index, self.dictionary.known(outcome)
        known -= sum(self.codebook.unknown_outcomes(outcome).values())
        return TreeCounts(self.tree, names, index, outcome, self.codebook.candidates, known)

    def update(self) -> None:
        """Give every row its levels, revising the codebook where that is due."""
        now, codebook, ruled = self.records.cursor, self.codebook, len(self.codebook.rules)
        if now == self._cursor and ruled == len(self.columns.names):
            return
        compacted = now.generation != self._cursor.generation
        if compacted or now.rows >= 2 * self._revised_rows or 2 * now.kills > now.held:
            self.revise()
            return
        review = (now.rows + now.kills - self._reviewed) * _REVIEWS_PER_DOUBLING > now.held
        if review:
            self._reviewed = now.rows + now.kills
            self.records.add_codes()
        self._derive(codebook.outdated(review=review))

    def revise(self) -> None:
        """Compact the records and derive every rule from those that are held now."""
        self.records.compact()
        self.records.add_codes()
        self._derive(np.arange(len(self.columns.names)))
        self._revised_rows = self._reviewed = self._cursor.rows

    def adopt(self, columns: Ints, new: rules.Rules) -> None:
        spelt = len(self.words.spellings)
        self._adopt(columns, new)
        if len(columns) and len(self.words.spellings) > spelt:
            self._adopt(columns, new)  # Shards have just told the words' texts, which may be bands.

    def _adopt(self, columns: Ints, new: rules.Rules) -> None:
        if len(columns):
            new = with_bands_in_order(new, columns, self.records.summary)
            new = with_answers_joined(new, columns, self.records.summary)
        changed = self.codebook.adopt(columns, new)
        self.records.assign_levels(self.codebook, changed, self.tree.budget)
        self.tree.prune(self.codebook.shape, changed)
        self._cursor = self.records.cursor

    def _derive(self, columns: Ints) -> None:
        self.adopt(columns, rules.derive(self.dictionary.entries, self.columns.flags, columns))

    def dump(self, out: Dump) -> None:
        out.head["tidy_rows"] = self._revised_rows

    def load(self, stored: Stored) -> None:
        """A column that has been excluded since makes a revision due, which erases its values."""
        if is_head(stored):
            self._revised_rows = 0 if self.columns.newly_excluded else stored["tidy_rows"]
            self._cursor = Cursor(generation=self.records.cursor.generation)
            self.tree.shape = self.codebook.shape
