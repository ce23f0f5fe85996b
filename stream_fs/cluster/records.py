"""Records that are kept in shards. The coordinator has only the sum of their summaries."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from itertools import repeat, zip_longest
from typing import Any

import numpy as np

from stream_fs.cells.batch import FIRST_WORD, Batch, payloads
from stream_fs.cluster.deltas import Deltas
from stream_fs.cluster.shard import InProcess, Report, Shards, Translation, columns_of
from stream_fs.codebook.codebook import Codebook
from stream_fs.codebook.rules import NO_LEVEL
from stream_fs.engine import Engine
from stream_fs.kernels.arrays import Ints, spans, starts
from stream_fs.ledger.dictionary import MISSING, ZERO
from stream_fs.ledger.dump import Dump, Stored
from stream_fs.ledger.ledger import Cursor
from stream_fs.ledger.words import COMMON
from stream_fs.model.errors import InputError
from stream_fs.model.results import Totals
from stream_fs.model.schema import IS_OUT, IS_OUTCOME
from stream_fs.model.settings import Reading, Search
from stream_fs.tally.records import Rows
from stream_fs.tally.sample import stratified
from stream_fs.tally.summary import Summary

MOST_RECORDS = 2**31 - 1
"""What a cell of a table holds."""
_OVERSAMPLING = 3
"""Shards draw so many times the sample, which leaves enough of a rare class to stratify."""


def sharded_engine(reading: Reading, search: Search, name: str) -> Engine:
    return Engine(reading, search, name, ShardedRecords(reading))


class ShardedRecords:
    dead_rows = 0
    """Each shard erases its own."""

    def __init__(self, reading: Reading) -> None:
        self.summary, self.parts = Summary(reading), [self]
        self.columns, self.dictionary = self.summary.columns, self.summary.dictionary
        self.words, self.source = self.summary.words, Deltas(partial(self._all, "deltas"))
        self.shards: Shards = InProcess()
        self.reports: Sequence[Report] = ()
        self._to_symbols: list[Translation] = []
        self._generation, self._levelled_generation = 0, -1

    @property
    def cursor(self) -> Cursor:
        cursors = [report.cursor for report in self.reports]
        return Cursor(sum(c.rows for c in cursors), sum(c.kills for c in cursors), self._generation)

    @property
    def has_patients(self) -> bool:
        return any(report.has_patients for report in self.reports)

    @property
    def nbytes(self) -> int:
        return sum(report.nbytes for report in self.reports)

    def totals(self) -> Totals:
        return Totals(*map(sum, zip(*(astuple(r.totals) for r in self.reports), strict=True)))

    def reserve(self, rows: int) -> None:
        """No rows are kept here."""

    def add(self, batch: Batch) -> None:
        """The shards have counted these records, and `take` has their reports."""

    def take(self, reports: Sequence[Report]) -> None:
        """From now on, count just what the shards hold as they report this."""
        newest = max(report.newest for report in reports)
        if any(report.newest < newest for report in reports):
            self._all("expire", newest)
            reports = self._all("report")
        if sum(report.counted for report in reports) > MOST_RECORDS:
            raise InputError(
                f"More than {MOST_RECORDS:,} records cannot be counted together. Give a new "
                "--state directory and a --window."
            )
        before, self.reports = self.reports, reports
        if [report.version for report in before] != [report.version for report in reports]:
            for old, new in zip_longest(before, reports) if before else ():
                self._generation += old is None or old.cursor.generation != new.cursor.generation
            self._add_up()
            self._align_shards()

    def add_codes(self) -> None:
        """Find the codes that are common in all shards together, and have each shard follow."""
        dictionary = self.dictionary
        for column in self.columns.lists:
            place = dictionary.column(column)
            common = dictionary.values[place][dictionary.counts[place] >= COMMON]
            words = common[payloads(common.view(np.float64)) >= FIRST_WORD]
            self._learn([(column, value) for value in words.tolist()])
        if codes := self.summary.common_codes(self.cursor.held):
            self.columns.add_codes(codes)
            self._add_up()
            self._align_shards()

    def compact(self) -> None:
        self._compact_summary()
        self._add_up()
        self._align_shards()

    def assign_levels(self, codebook: Codebook, changed: Ints, budget: int) -> None:
        """Begin a round, by telling each shard the level of each of its symbols."""
        self._learn(codebook.named_words(np.where(self.columns.having(IS_OUTCOME), 1, COMMON)))
        moved = self._levelled_generation != self._generation
        if moved or len(changed) or self.source.nbytes > budget:
            self._levelled_generation = self._generation
            self.source.restart(len(codebook.rules))
        levels, start, round = codebook.levels, self.dictionary.start[:-1], self.source.next_round()
        to_levels = [
            to._replace(table=levels[np.repeat(start, np.diff(to.start)) + to.table])
            for to in self._to_symbols
        ]
        self.shards.each("adopt", [(round, codebook.shape, to) for to in to_levels])

    def sample(self, outcome: int, most: int | None, balanced: bool) -> Rows:
        place, shares = self.dictionary.column(outcome), np.ones(NO_LEVEL + 1)
        sizes = np.bincount(
            self.dictionary.levels[place], self.dictionary.counts[place], len(shares)
        )
        if most is not None:
            among = sizes if balanced else self.dictionary.known(outcome)
            shares *= _OVERSAMPLING * most / np.maximum(among, 1)
        asked = [(outcome, shares, to) for to in self._to_symbols]
        drawn = [rows for rows in self.shards.each("sample", asked) if rows]
        joined = {name: np.concatenate([rows[name] for rows in drawn]) for name in drawn[0]}
        kept = stratified(joined["levels"][:, outcome], most, balanced)
        return {name: array[kept] for name, array in joined.items()}

    def dump(self, out: Dump) -> None:
        """The values and their counts are the shards' to store."""
        self.dictionary.dump_precision(out)

    def load(self, stored: Stored) -> None:
        self.dictionary.load(stored)

    def _all(self, method: str, *arguments: Any) -> list[Any]:
        return self.shards.each(method, repeat(arguments))

    def _compact_summary(self) -> None:
        """Values that are coarsened merge, which begins a new generation."""
        before = self.dictionary.dropped_bits.copy()
        self.summary.compact(self.dictionary.counts)
        self._generation += bool((before != self.dictionary.dropped_bits).any())

    def _add_up(self) -> None:
        """Sum the shards' dictionaries, and note what each of their symbols is here."""
        for report in self.reports:
            self._note_columns(report)
        known = {key: column for column, key in enumerate(columns_of(self.columns))}
        dictionary, renumbered = self.dictionary, False
        dictionary.counts[:], dictionary.records, self._to_symbols = 0, 0, []
        for report in self.reports:
            if dictionary.running_out():
                self._compact_summary()
                renumbered = True
            self._add(report, np.array([known.get(key, -1) for key in report.columns], np.int64))
        if renumbered:
            self._add_up()

    def _note_columns(self, report: Report) -> None:
        columns = self.columns
        names = [key for key in report.columns if isinstance(key, str)]
        columns.add([name for name in names if name not in columns.index])
        columns.lists += sorted({columns.index[name] for name in report.lists} - {*columns.lists})
        for name, why in report.left_out.items():
            if name not in columns.index:
                columns.leave_out({name: why})
            elif not columns.schema[name].left_out and name in names:
                columns.leave_out({name: why})
                self._generation += 1

    def _add(self, report: Report, places: Ints) -> None:
        """`places` has the column here of each of the shard's, or -1."""
        dictionary, own = self.dictionary, np.full(len(self.columns.names), -1)
        own[places[places >= 0]] = np.flatnonzero(places >= 0)
        own[self.columns.having(IS_OUT)] = -1
        # A column that the shard lacks has one value, MISSING, which all of its records hold.
        size, first = np.append(report.size, 1)[own], starts(report.size)[own]
        entries, owners = spans(first, size), np.repeat(np.arange(len(own)), size)
        counts = np.append(report.counts, report.counted)[entries]
        if ((dropped := np.append(report.dropped_bits, 0)[own]) > dictionary.dropped_bits).any():
            dictionary.dropped_bits = np.maximum(dictionary.dropped_bits, dropped)
            self._generation += 1
        symbols = entries - first[owners]
        held = (symbols >= ZERO) & (counts > 0)
        symbols[symbols >= ZERO] = MISSING
        symbols[held] = dictionary.intern(report.values[entries[held]], owners[held])
        np.add.at(dictionary.counts, dictionary.start[owners] + symbols, counts)
        dictionary.records += report.counted
        self._to_symbols.append(Translation(own, starts(size), symbols.astype(np.uint16)))

    def _align_shards(self) -> None:
        """Have every shard add the presence columns, and erase the columns that are left out."""
        columns = self.columns
        codes = {
            key: name.removeprefix(f"{key[0]}=")
            for key, name in zip(columns_of(columns), columns.names, strict=True)
            if not isinstance(key, str)
        }
        erased = {name: kind for name, kind in columns.left_out.items() if name in columns.index}

        def lags(report: Report) -> bool:
            had = set(report.columns)
            unmarked = any(code[0] in had and code not in had for code in codes)
            return unmarked or bool(had & erased.keys() - report.left_out.keys())

        if any(map(lags, self.reports)):
            self._all("follow", codes, erased)
            self.take(self._all("report"))

    def _learn(self, wanted: Sequence[tuple[int, int]]) -> None:
        """Ask the shards for the texts of these words."""
        words = self.words
        if unknown := [word for word in wanted if word not in words.spellings]:
            named = [(self.columns.names[column], value) for column, value in unknown]
            for word, *texts in zip(unknown, *self._all("texts", named), strict=True):
                if text := next(filter(None, texts), None):
                    words.spellings[word] = text
                    words.texts.setdefault(word[1], text)
