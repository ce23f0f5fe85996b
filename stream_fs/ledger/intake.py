"""How a batch becomes rows of the ledger, and how the ledger is kept small."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_fs.cells import batch as cell
from stream_fs.cells.batch import Batch, just_below, payloads
from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Bools, Ints, Symbols
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.ledger import keys
from stream_fs.ledger.columns import Columns
from stream_fs.ledger.dictionary import ABSENT, LEADING, MISSING, MOST_NUMBERS, Dictionary
from stream_fs.ledger.ledger import BARE, COUNTED, Cursor, Ledger
from stream_fs.ledger.lists import Lists
from stream_fs.ledger.partitions import mark_leading
from stream_fs.ledger.window import Window
from stream_fs.ledger.words import COMMON, Words
from stream_fs.model.settings import Reading

_BLOCK = 1 << 15
"""The most rows encoded at once: half of a column's symbols, so that it cannot run out."""
_CROWDED = 3 * MOST_NUMBERS // 2
_SURE_SERIALS = 2000
"""So many distinct numbers that look handed out are proof of an identifier."""
_MOST_CODES = 250
_CODE_SHARE = 0.001


class Intake:
    def __init__(self, reading: Reading, secret: bytes | None = None) -> None:
        self.reading = reading
        self.words, self.ledger, self.dictionary = Words(secret), Ledger(), Dictionary()
        self.columns = Columns(reading, self.ledger, self.dictionary)
        self.lists = Lists(self.ledger, self.dictionary)
        self.window = None if reading.window is None else Window(self.ledger, reading.window)
        self.fates: Counter[str] = Counter()
        """The fields of `Totals` that count records no longer held."""
        self.counted = 0
        """How many rows are in the dictionary's counts."""
        self.tidyings = 0
        """How often rows or symbols have moved."""
        self.begun_on: Bools = np.zeros((0, 0), bool)
        """Partitions by columns."""
        self._keys = keys.Keys(self.ledger)
        self._counted = Cursor()
        self._tidy_size: Ints = np.zeros(0, np.int64)

    def add(self, batch: Batch) -> None:
        self.fates["rejected"] += batch.rejected
        columns = self.columns.of(batch)
        if len(batch) == 0:
            return
        words = self.words.values(batch.words)
        self.ledger.reserve(len(batch))
        block = MOST_NUMBERS if batch.cells.dtype.kind == "f" else _BLOCK
        for first in range(0, len(batch), block):
            if self.dictionary.size.max(initial=0) >= _CROWDED:
                self._make_room()
                columns = self.columns.of(batch)
            self._add_rows(batch, slice(first, first + block), columns, words)
            self.count()
        if self.words.crowded:
            self._forget_words()

    def count(self) -> None:
        """Bring the dictionary's counts up to date."""
        for rows, weights in self.ledger.changes(self._counted):
            self._count(rows, weights, self.dictionary.counts)
            self.counted += int(weights.sum())
        self._counted = self.ledger.cursor

    def add_codes(self) -> None:
        self.add_presence(self.common_codes(self.ledger.held))

    def common_codes(self, held: int) -> list[tuple[int, int, str]]:
        """The column, value and text of each code that now deserves a presence column."""
        dictionary, lists, codes = self.dictionary, self.lists, list[tuple[int, int, str]]()
        least = max(COMMON, _CODE_SHARE * held)
        for column in lists.columns:
            if self.columns.flags[column] & (rules.IS_OUTCOME | rules.IS_OUT):
                continue
            had = {value for owner, value in lists.presence.values() if owner == column}
            place = dictionary.column(column)
            values, counts = dictionary.values[place], dictionary.counts[place]
            common = zip(*(a[counts >= least].tolist() for a in (counts, values)), strict=True)
            texts = self.words.texts
            new = sorted((-n, texts[v], v) for n, v in common if v in texts and v not in had)
            codes += [(column, v, text) for _, text, v in new[: max(0, _MOST_CODES - len(had))]]
        return codes

    def add_presence(self, codes: list[tuple[int, int, str]]) -> None:
        dictionary, lists, first = self.dictionary, self.lists, len(self.columns.names)
        for column, value, text in codes:
            lists.presence[self.columns.add_code(column, text)] = (column, value)
        if codes:
            self.columns.make_room()
            lists.mark(np.arange(self.ledger.rows), first)
            dictionary.counts[dictionary.start[first:-1] + LEADING] = 0
            for rows, weights in self.ledger.changes(Cursor(0, self.ledger.dead_rows)):
                dictionary.count(self.ledger.symbols, rows, weights, dictionary.counts, first)

    def tidy(self) -> None:
        """Drop dead rows, the values that only they held, and the values of identifiers."""
        self._find_serials()
        self._compact(self.columns.flags & rules.IS_CATEGORY > 0)
        self._tidy_size = self.dictionary.size.copy()

    def _make_room(self) -> None:
        """Whole numbers wait until they must, as they may yet prove to be an identifier. Fractions
        cannot, and are coarsened early: that ends the same, and keeps a wide table small."""
        dictionary, flags = self.dictionary, self.columns.flags
        if self.running_out():
            self.tidy()
        elif (early := dictionary.holds_fractions() & (flags & rules.IS_CATEGORY == 0)).any():
            before = self._size_when_tidied()
            if (dictionary.size >= np.maximum(3 * before // 2, _CROWDED))[early].any():
                self._compact(~early)
                self._tidy_size = np.where(early, dictionary.size, before)

    def _compact(self, exact: Bools) -> None:
        ledger, dictionary, flags = self.ledger, self.dictionary, self.columns.flags
        held, bare, old_start = dictionary.counts.copy(), ledger.where(BARE), dictionary.start
        self._count(bare, np.ones_like(bare), held)
        symbols = dictionary.tidy(held, exact, flags & rules.IS_OUT > 0)
        if symbols is None and not ledger.dead_rows:
            return
        if ledger.dead_rows:
            ledger.drop_dead()
            self._keys.forget()
        self.lists.repack(old_start, symbols)
        if symbols is not None:
            _rename(ledger.symbols, ledger.rows, old_start[:-1], symbols)
        self._counted = ledger.cursor
        self.tidyings += 1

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
        if not (labelled := self._labelled(batch, cells, part)).all():
            taken, cells = taken[labelled], cells[labelled]
            self.fates["unlabelled"] += len(labelled) - len(cells)
            if len(cells) == 0:
                return
        end, begun = first + len(cells), dictionary.begun
        symbols = ledger.symbols[first:end]
        if keyed or len(columns) < len(begun):
            symbols[:, : len(begun)] = ABSENT if keyed else np.where(begun, MISSING, LEADING)
        known = dictionary.size.copy()
        dictionary.encode(cells, columns, words, symbols, keyed)
        if self.words.respelled:
            self._note_spellings(batch, cells, columns, symbols, known)
        ledger.state[first:end] = COUNTED
        if batch.items is not None:
            self._add_items(batch.items, part.start + taken, columns, words)

        dying, previous, deletes = taken[:0], np.full(len(cells), -1), np.zeros(len(cells), bool)
        if keyed:
            previous, deletes, dying = self._link(batch, part, taken, begun)
        if batch.partitions is not None:
            mine = batch.partitions[part][taken]
            self.begun_on = mark_leading(symbols, mine, self.begun_on, len(begun))
        ledger.rows = end
        if self.lists.presence:
            self.lists.mark(np.arange(first, end))
        if len(dying):
            ledger.kill(dying)
        if self.window is not None:
            times = None if batch.times is None else batch.times[part][taken]
            self.window.stamp(first, previous, deletes, times)
            expired = self.window.expired()
            ledger.kill(expired)
            self.fates["expired"] += len(expired)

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

    def _labelled(self, batch: Batch, cells: NDArray[Any], part: slice) -> Bools:
        """Which records have an outcome, or a key by which one could follow."""
        kept = np.full(len(cells), not self.reading.targets)
        for place in self.columns.outcomes_in_batch:
            outcomes = cells[:, place]
            kept |= cells.dtype != np.float64 or outcomes == outcomes
            if not kept.all():
                kept |= payloads(outcomes) >= cell.LISTED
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

    def _link(
        self, batch: Batch, part: slice, taken: Ints, begun: Bools
    ) -> tuple[Ints, Bools, Ints]:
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
        list_of = np.full(len(begun), -1)
        list_of[self.lists.columns] = np.arange(len(self.lists.columns))
        features = columns.flags & rules.IS_OUTCOME == 0
        if batch.sources is None and not features.any():
            features = ~features
        arrays = (ledger.symbols, self.lists.places, ledger.state, ledger.arrays["sources"])
        keys.merge(
            *arrays, first, previous, sources, deletes, columns.owners, features, begun, list_of
        )
        ended = ledger.arrays["sources"][first : first + len(taken)] == 0
        self.fates["deleted"] += int(np.count_nonzero(ended & (previous >= 0)))
        self.fates["replaced"] += int(np.count_nonzero(~ended & (previous >= 0)))
        return previous, deletes, dying

    def running_out(self) -> bool:
        """Whether a column is short of symbols, and was not so after the last tidying."""
        size, before = self.dictionary.size, self._size_when_tidied()
        return bool(((size >= _BLOCK) & (before < _BLOCK // 2)).any())

    def _size_when_tidied(self) -> Ints:
        return np.pad(self._tidy_size, (0, len(self.dictionary.size) - len(self._tidy_size)))

    def _find_serials(self) -> None:
        dictionary = self.dictionary
        large = np.flatnonzero((dictionary.size > _SURE_SERIALS) & (dictionary.dropped == 0))
        kinds = rules.derive(dictionary.summary, self.columns.flags, large)["kind"]
        for column in large[kinds == rules.IDENTIFIER].tolist():
            numbers = ~np.isnan(dictionary.values[dictionary.column(column)].view(np.float64))
            if numbers.sum() > _SURE_SERIALS:
                self.columns.leave_out(column, "identifier")

    def _forget_words(self) -> None:
        dictionary = self.dictionary
        worth = dictionary.counts >= COMMON
        for outcome in self.columns.outcomes:
            worth[dictionary.column(outcome)] = True
        self.words.keep_only(dictionary.values[worth].tolist())


@noalloc_kernel
def _rename(symbols: Symbols, rows: int, start: Ints, new: Symbols) -> None:
    for row in range(rows):
        for column in range(len(start)):
            symbols[row, column] = new[start[column] + symbols[row, column]]
