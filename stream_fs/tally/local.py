"""Records in this process: how a batch becomes rows of the ledger, and how that is kept small."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells import batch as cell
from stream_fs.cells.batch import Batch, just_below, payloads
from stream_fs.cells.reshaping import with_pressures_cleared
from stream_fs.codebook.codebook import Codebook
from stream_fs.kernels.arrays import Bools, Ints, Levels, Symbols
from stream_fs.ledger import keys
from stream_fs.ledger.dictionary import (
    HALF,
    LIST_SYMBOL,
    MISSING,
    MOST_NUMBERS,
    OVERFLOW,
    UNCHANGED,
    translate,
)
from stream_fs.ledger.dump import Dump, Part, Stored, is_head
from stream_fs.ledger.ledger import BARE, COUNTED, Cursor, Ledger
from stream_fs.ledger.lists import Lists
from stream_fs.ledger.origins import Origins
from stream_fs.ledger.window import Window
from stream_fs.ledger.words import COMMON
from stream_fs.model.results import Totals
from stream_fs.model.schema import IS_CATEGORY, IS_OUT, IS_OUTCOME
from stream_fs.model.settings import Reading
from stream_fs.tally.records import Rows
from stream_fs.tally.sample import stratified
from stream_fs.tally.summary import Summary
from stream_fs.tree.tree import Scan

_CROWDED = 3 * MOST_NUMBERS // 2


class LocalRecords:
    def __init__(self, reading: Reading, secret: bytes | None = None) -> None:
        self.reading, self.summary, self.ledger = reading, Summary(reading, secret), Ledger()
        self.columns, self.dictionary = self.summary.columns, self.summary.dictionary
        self.words, self.source = self.summary.words, Scan(self.ledger)
        self.lists = Lists(self.ledger, self.dictionary, self.columns)
        self.window = None if reading.window is None else Window(self.ledger, reading.window)
        self.reserve = self.ledger.reserve
        self._origins = Origins(self.ledger)
        self._discarded: Counter[str] = Counter()
        """The fields of `Totals` that count records no longer held."""
        self._owners: Levels = np.zeros(0, np.uint8)
        """For each column, a bit for each source topic that supplies it."""
        self._keys = keys.Keys(self.ledger)
        self._counted = self._levelled = self._totalled = Cursor()
        self._known = self._ambiguous = self._unmarked = 0

    @property
    def cursor(self) -> Cursor:
        return self.ledger.cursor

    @property
    def parts(self) -> list[Part]:
        parts: list[Part] = [self.dictionary, self.lists, self.ledger, self._origins]
        return [*parts, *filter(None, [self.window]), self]

    @property
    def has_patients(self) -> bool:
        return "patients" in self.ledger.arrays

    @property
    def nbytes(self) -> int:
        return self.ledger.nbytes

    @property
    def dead_rows(self) -> int:
        return self.ledger.dead_rows

    def totals(self) -> Totals:
        if self._totalled.generation != self.ledger.generation:
            self._totalled, self._known, self._ambiguous = Cursor(), 0, 0
        outcomes = np.array(self.columns.outcomes, np.int64)
        for rows, weights in self.ledger.changes(self._totalled):
            symbols = self.ledger.symbols[rows[:, None], outcomes]
            known = (symbols >= OVERFLOW).any(axis=1) | (not self.reading.targets)
            self._known += int(weights[known].sum())
            self._ambiguous += int(weights[~known & (symbols == LIST_SYMBOL).any(axis=1)].sum())
        self._totalled = self.cursor
        waiting = self.cursor.held - self._known - self._ambiguous
        return Totals(self._known, waiting, self._ambiguous, **self._discarded)

    def add(self, batch: Batch) -> None:
        self._discarded["rejected"] += batch.rejected
        batch = with_pressures_cleared(batch, self.columns.index)
        columns = self.columns.of(batch)
        self._widen()
        if len(batch) == 0:
            return
        words = self.words.values(batch.words)
        self.ledger.reserve(len(batch))
        # So few rows are encoded at once that a column cannot run out of symbols meanwhile.
        block = MOST_NUMBERS if batch.cells.dtype.kind == "f" else HALF
        for first in range(0, len(batch), block):
            if self.dictionary.size.max(initial=0) >= _CROWDED:
                self._make_room()
                columns = self.columns.of(batch)
            self._add_rows(batch, slice(first, first + block), columns, words)
            self._count_changes()
        if self.words.crowded:
            self._forget_words()

    def expire(self, newest: float | None = None) -> None:
        """Kill the rows that have left the window, after moving its end to `newest` if given."""
        assert self.window is not None
        if newest is not None:
            self.window.newest = newest
        self.ledger.kill(expired := self.window.expired())
        self._discarded["expired"] += len(expired)
        self._count_changes()

    def add_codes(self) -> None:
        self.add_presence(self.summary.common_codes(self.cursor.held))

    def add_presence(self, codes: Sequence[tuple[int, int, str]]) -> None:
        ledger, dictionary, first = self.ledger, self.dictionary, len(self.columns.names)
        if codes:
            self.columns.add_codes(codes)
            self._widen()
            self.lists.mark(np.arange(ledger.rows), first)
            dictionary.counts[dictionary.start[first:-1] + MISSING] = 0
            for rows, weights in ledger.changes(Cursor(0, ledger.dead_rows)):
                dictionary.count(ledger.symbols, rows, weights, dictionary.counts, first)

    def compact(self) -> None:
        old_start = self.dictionary.start
        self._renumber(old_start, self.summary.compact(self._held()))

    def assign_levels(self, codebook: Codebook, changed: Ints, budget: int) -> None:
        ledger = self.ledger
        done = self._levelled.rows if self._levelled.generation == ledger.generation else 0
        levels = ledger.array("levels", np.uint8, ledger.width)
        if len(changed):
            codebook.apply(ledger.symbols[:done], levels, changed)
        codebook.apply(ledger.symbols[done : ledger.rows], levels[done:])
        self._levelled = ledger.cursor

    def sample(self, outcome: int, most: int | None, balanced: bool) -> Rows:
        classes = self.dictionary.levels[self.dictionary.column(outcome)]
        rows = self.labelled(outcome, classes)
        rows = rows[stratified(self.ledger.levels[rows, outcome], most, balanced)]
        return self.take(rows, outcome, classes)

    def labelled(self, outcome: int, classes: Levels) -> Ints:
        """The counted rows that have a class of this outcome, or a list of candidates."""
        rows = self.ledger.where(COUNTED)
        symbols = self.ledger.symbols[rows, outcome]
        return rows[(classes[symbols] != classes[MISSING]) | (symbols == LIST_SYMBOL)]

    def take(self, rows: Ints, outcome: int, classes: Levels) -> Rows:
        """`classes` has the level of each of the outcome's symbols."""
        arrays = self.ledger.arrays
        taken = {name: arrays[name].take(rows, axis=0) for name in ("symbols", "levels")}
        for name, absent in (("times", np.nan), ("patients", 0)):
            taken[name] = arrays[name][rows] if name in arrays else np.full(len(rows), absent)
        bits = 1 << classes.astype(np.int64)
        taken["labels"] = bits[taken["symbols"][:, outcome]]
        if outcome in self.lists.columns:
            holders, items = self.lists.items(outcome, rows)
            np.bitwise_or.at(taken["labels"], holders, bits[items])
        return taken

    def dump(self, out: Dump) -> None:
        out.head |= {"fates": dict(self._discarded), "owners": self._owners}

    def load(self, stored: Stored) -> None:
        self._widen()
        if stored.get("presence"):  # The rows of earlier chunks lack these columns.
            self._unmarked = self.ledger.rows - len(stored.get("low", ()))
        if is_head(stored):
            self._discarded.update(stored["fates"])
            self._owners = stored["owners"].copy()
            self.lists.mark(np.arange(self._unmarked))
            self._count_changes()

    def _widen(self) -> None:
        if (width := len(self.columns.names)) > len(self._owners):
            self._owners = np.pad(self._owners, (0, width - len(self._owners)))
            self.ledger.widen(width)

    def _make_room(self) -> None:
        """Coarsen fractions early, which gives the same result and keeps a wide table small.

        Whole numbers wait until symbols run out, as they may yet prove to be an identifier.
        """
        dictionary, columns = self.dictionary, self.columns
        if dictionary.running_out():
            self.compact()
        elif (early := dictionary.holds_fractions() & ~columns.having(IS_CATEGORY)).any():
            before, old_start = dictionary.compacted_size, dictionary.start
            if (dictionary.size >= np.maximum(3 * before // 2, _CROWDED))[early].any():
                symbols = dictionary.compact(self._held(), ~early, columns.having(IS_OUT))
                self._renumber(old_start, symbols)
                dictionary.compacted_size = np.where(early, dictionary.size, before)

    def _held(self) -> Ints:
        """How many live rows hold each entry of the dictionary, counted or not."""
        held, bare = self.dictionary.counts.copy(), self.ledger.where(BARE)
        self._count(bare, np.ones_like(bare), held)
        return held

    def _renumber(self, old_start: Ints, symbols: Symbols | None) -> None:
        """Drop the dead rows, and give the others the new `symbols` of a compacted dictionary."""
        ledger = self.ledger
        if symbols is None and not ledger.dead_rows:
            return
        ledger.compact()
        self.lists.repack(old_start, symbols)
        if symbols is not None:
            rows, every = ledger.symbols[: ledger.rows], np.arange(ledger.width)
            translate(rows, every, old_start, symbols, rows)
        self._counted = ledger.cursor

    def _count_changes(self) -> None:
        """Bring the dictionary's counts up to date."""
        for rows, weights in self.ledger.changes(self._counted):
            self._count(rows, weights, self.dictionary.counts)
            self.dictionary.records += int(weights.sum())
        self._counted = self.ledger.cursor

    def _count(self, rows: Ints, weights: Ints, counts: Ints) -> None:
        self.dictionary.count(self.ledger.symbols, rows, weights, counts)
        self.lists.count(rows, weights, counts)

    def _cut(self, batch: Batch, part: slice) -> NDArray[Any]:
        """The cells in a type that the kernel takes. A number with set cuts becomes its bin."""
        cells, cuts = batch.cells[part], self.columns.cuts
        if cells.dtype == np.int8 and cells.min(initial=0) == 0:
            cells = cells.view(np.uint8)
        if cuts or cells.dtype not in (np.float64, np.int64, np.uint8):
            cells = cells.astype(np.float64)
        elif not batch.cells.flags.forc:
            cells = cells.copy(order="K")
        for name in cuts.keys() & batch.names if cuts else ():
            numbers, starts = cells[:, batch.names.index(name)], np.array(cuts[name])
            known, floors = ~np.isnan(numbers), np.insert(starts, 0, just_below(starts[0]))
            bins = np.searchsorted(np.float32(starts), np.float32(numbers[known]), side="right")
            numbers[known] = floors[bins]
        return cells

    def _add_rows(self, batch: Batch, part: slice, columns: Ints, words: Ints) -> None:
        ledger, dictionary, cells = self.ledger, self.dictionary, self._cut(batch, part)
        first, keyed = ledger.rows, batch.keys is not None
        taken = np.arange(len(cells))
        if not (labelled := self._worth_keeping(batch, cells, part)).all():
            taken, cells = taken[labelled], cells[labelled]
            self._discarded["unlabelled"] += len(labelled) - len(cells)
            if len(cells) == 0:
                return
        end = first + len(cells)
        symbols = ledger.symbols[first:end]
        if keyed or len(columns) < ledger.width:
            symbols[:, : ledger.width] = UNCHANGED if keyed else MISSING
        known = dictionary.size.copy()
        dictionary.encode(cells, columns, words, symbols, keyed)
        if self.words.respelled:
            self._note_spellings(batch, cells, columns, symbols, known)
        ledger.state[first:end] = COUNTED
        if batch.items is not None:
            self._add_items(batch.items, part.start + taken, columns, words)

        dying, previous, deletes = taken[:0], np.full(len(cells), -1), np.zeros(len(cells), bool)
        if keyed:
            previous, deletes, dying = self._link(batch, part, taken)
        ledger.rows = end
        self._note_origins(batch, part, taken, previous)
        if self.lists.presence:
            self.lists.mark(np.arange(first, end))
        if len(dying):
            ledger.kill(dying)
        if self.window is not None:
            times = None if batch.times is None else batch.times[part][taken]
            self.window.stamp(first, previous, deletes, times)
            self.expire()

    def _note_origins(self, batch: Batch, part: slice, taken: Ints, previous: Ints) -> None:
        first, origins = self.ledger.rows - len(taken), self._origins
        hashes = None if batch.patients is None else self.words.keys(batch.patients[part])[taken]
        origins.note_patients(first, previous, hashes)
        if self.reading.time_column is None:
            origins.note_arrivals(
                first, previous, None if batch.sent is None else batch.sent[part][taken]
            )
        else:
            times = np.full(len(taken), np.nan) if batch.times is None else batch.times[part][taken]
            origins.note_times(first, previous, times)

    def _note_spellings(
        self, batch: Batch, cells: NDArray[Any], columns: Ints, symbols: Symbols, known: Ints
    ) -> None:
        """`NO` in one column and `No` in another are one word, but each column shows its own."""
        dictionary = self.dictionary
        for place in np.flatnonzero((dictionary.size > known)[columns] & (columns >= 0)):
            column = int(columns[place])
            values = dictionary.values[dictionary.column(column)].tolist()
            for symbol in range(known[column], len(values)):
                if values[symbol] in self.words.respelled:
                    word = payloads(cells[symbols[:, column] == symbol, place])[0] - cell.FIRST_WORD
                    self.words.spellings[column, values[symbol]] = batch.words[word]

    def _worth_keeping(self, batch: Batch, cells: NDArray[Any], part: slice) -> Bools:
        """Which records have an outcome, or a key by which one could follow."""
        kept = np.full(len(cells), not self.reading.targets)
        for place in self.columns.outcomes_in_batch:
            outcomes = cells[:, place]
            kept |= cells.dtype != np.float64 or outcomes == outcomes
            if not kept.all():
                boxed = payloads(outcomes)
                kept |= (boxed == cell.LISTED) | (boxed >= cell.FIRST_WORD)
        if batch.keys is not None and not kept.all():
            kept |= np.array([key is not None for key in batch.keys[part]])
        return kept

    def _add_items(self, items: cell.Items, taken: Ints, columns: Ints, words: Ints) -> None:
        mine = np.isin(items.rows, taken) & (columns[items.columns] >= 0)
        cells = items.cells[mine]
        values, boxed = cells.view(np.int64), payloads(cells)
        values[boxed > 0] = words[boxed[boxed > 0] - cell.FIRST_WORD]
        rows = self.ledger.rows + np.searchsorted(taken, items.rows[mine])
        self.lists.add(rows, columns[items.columns[mine]], values)

    def _link(self, batch: Batch, part: slice, taken: Ints) -> tuple[Ints, Bools, Ints]:
        """Apply updates and deletes to the rows that are about to join the ledger."""
        assert batch.keys is not None
        ledger, columns, first = self.ledger, self.columns, self.ledger.rows
        deletes, sources = np.zeros(len(taken), bool), np.ones(len(taken), np.uint8)
        if batch.deletes is not None:
            deletes = batch.deletes[part][taken]
        if batch.sources is not None:
            sources <<= batch.sources[part][taken]
        previous, dying = self._keys.link(
            self.words.keys(batch.keys[part])[taken], deletes, sources
        )
        list_of = np.full(ledger.width, -1)
        list_of[self.lists.columns] = np.arange(len(self.lists.columns))
        features = ~columns.having(IS_OUTCOME)
        if batch.sources is None and not features.any():
            features = ~features
        arrays = (ledger.symbols, self.lists.places, ledger.state, ledger.arrays["sources"])
        keys.merge(*arrays, first, previous, sources, deletes, self._owners, features, list_of)
        ended = ledger.arrays["sources"][first : first + len(taken)] == 0
        self._discarded["deleted"] += int(np.count_nonzero(ended & (previous >= 0)))
        self._discarded["replaced"] += int(np.count_nonzero(~ended & (previous >= 0)))
        return previous, deletes, dying

    def _forget_words(self) -> None:
        dictionary = self.dictionary
        worth = dictionary.counts >= COMMON
        for outcome in self.columns.outcomes:
            worth[dictionary.column(outcome)] = True
        self.words.keep_only(dictionary.values[worth].tolist())
