"""The sum of the shards' tallies. It holds the one codebook, and no records."""

from collections.abc import Sequence
from dataclasses import astuple
from itertools import repeat
from typing import Any

import numpy as np

from stream_fs.cells.batch import FIRST_WORD, payloads
from stream_fs.cluster.deltas import Delta
from stream_fs.cluster.shard import Report, Shards, Translation, columns_of
from stream_fs.cluster.tree import Question, SummedTree
from stream_fs.codebook import rules
from stream_fs.kernels.arrays import Ints, spans, starts
from stream_fs.ledger.dictionary import LEADING, MISSING, ZERO
from stream_fs.ledger.words import COMMON
from stream_fs.model.errors import InputError
from stream_fs.model.results import Totals
from stream_fs.model.settings import Reading
from stream_fs.tally.tally import Tally

MOST_RECORDS = 2**31 - 1
"""What a cell of a table holds."""


class SummedTally(Tally):
    tree: SummedTree
    shards: Shards

    def __init__(self, reading: Reading, secret: bytes) -> None:
        super().__init__(reading, secret)
        self.tree = SummedTree(self.codebook.shape, self._deltas)
        self.in_sequence = False
        """Whether a shard's records follow the last one's, as files' do and partitions' do not."""
        self.reports: Sequence[Report] = ()
        self.to_symbols: list[Translation] = []
        self.stored_rules = self.codebook.rules
        self._overdue = False

    def take(self, reports: Sequence[Report]) -> None:
        """Begin a round: from now on, count just what the shards hold as they report this."""
        newest = max(report.newest for report in reports)
        if any(report.newest < newest for report in reports):
            reports = self._all("expire", newest)
        if sum(report.counted for report in reports) > MOST_RECORDS:
            raise InputError(
                f"More than {MOST_RECORDS:,} records cannot be counted together. Give a new "
                "--state directory and a --window."
            )
        before = self.reports
        self._hear(reports)
        if [report.extent for report in before] == [report.extent for report in reports]:
            return
        self._add_up()
        if len(self.stored_rules) > len(self.codebook.rules):
            self.adopt(np.arange(len(self.stored_rules)), self.stored_rules)
        if self._overdue or sum(report.cursor.rows for report in reports) >= 2 * self.tidy_rows:
            self.revise()
            return
        self._agree_on_columns()
        new = np.arange(len(self.codebook.rules), len(self.columns.names))
        if len(new):
            self._derive(new)
        drifted = self.codebook.drifted(np.arange(len(self.columns.names)))
        self._derive(np.union1d(self.codebook.level_new_rows(), drifted))
        self._hand_out()

    def settle(self) -> None:
        """`take` has seen to it."""

    def revise(self) -> None:
        self._tidy()
        self._add_up()
        self._agree_on_columns()
        self._derive(np.arange(len(self.columns.names)))
        self.tidy_rows, self._overdue = sum(report.cursor.rows for report in self.reports), False
        self._hand_out()

    def totals(self) -> Totals:
        return Totals(*map(sum, zip(*(astuple(r.totals) for r in self.reports), strict=True)))

    def _all(self, method: str, *arguments: Any) -> list[Any]:
        return self.shards.each(method, repeat(arguments))

    def _deltas(self, questions: Sequence[Question]) -> list[list[Delta]]:
        return self._all("deltas", questions)

    def _hear(self, reports: Sequence[Report]) -> None:
        if self.reports and [r.tidyings for r in self.reports] != [r.tidyings for r in reports]:
            self._start_over()
        self.reports = reports

    def _start_over(self) -> None:
        """Rows have moved, or values have merged."""
        self.tree.prune(self.codebook.shape)
        self._overdue = True

    def _tidy(self) -> None:
        dropped = self.intake.dictionary.dropped.copy()
        self.intake.tidy()
        if (dropped != self.intake.dictionary.dropped).any():
            self._start_over()

    def _add_up(self) -> None:
        """Sum the shards' dictionaries, and note what each of their symbols is here."""
        for report in self.reports:
            self._note_columns(report)
        self.columns.make_room()
        known = {key: column for column, key in enumerate(columns_of(self))}
        dictionary, tidyings = self.intake.dictionary, self.intake.tidyings
        dictionary.counts[:], self.intake.counted, self.to_symbols = 0, 0, []
        for report in self.reports:
            if self.intake.running_out():
                self._tidy()
            self._add(report, np.array([known.get(key, -1) for key in report.columns], np.int64))
        if tidyings != self.intake.tidyings:
            self._add_up()

    def _note_columns(self, report: Report) -> None:
        columns, lists = self.columns, self.intake.lists
        names = [key for key in report.columns if isinstance(key, str)]
        columns.add([name for name in names if name not in columns.index])
        lists.columns += sorted({columns.index[name] for name in report.lists} - {*lists.columns})
        for name, kind in report.left_out.items():
            if name not in columns.index:
                columns.left_out[name] = kind
            elif name not in columns.left_out and name in names:
                columns.make_room()
                columns.leave_out(columns.index[name], kind)
                self._overdue = True

    def _add(self, report: Report, places: Ints) -> None:
        """`places` has the column here of each of the shard's, or -1."""
        dictionary, own = self.intake.dictionary, np.full(len(self.columns.names), -1)
        own[places[places >= 0]] = np.flatnonzero(places >= 0)
        own[self.columns.flags & rules.IS_OUT > 0] = -1
        # A column that the shard lacks has one value, LEADING, which all of its records hold.
        size, first = np.append(report.size, 1)[own], starts(report.size)[own]
        entries, owners = spans(first, size), np.repeat(np.arange(len(own)), size)
        counts = np.append(report.counts, report.counted)[entries]
        if ((dropped := np.append(report.dropped, 0)[own]) > dictionary.dropped).any():
            dictionary.dropped = np.maximum(dictionary.dropped, dropped)
            self._start_over()
        symbols = entries - first[owners]
        held = (symbols >= ZERO) & (counts > 0)
        symbols[symbols >= ZERO] = LEADING
        symbols[held] = dictionary.intern(report.values[entries[held]], owners[held])
        if self.in_sequence:
            begun = dictionary.counts[dictionary.start[:-1] + LEADING] < self.intake.counted
            symbols[starts(size)[:-1][begun]] = MISSING
        np.add.at(dictionary.counts, dictionary.start[owners] + symbols, counts)
        self.intake.counted += report.counted
        self.to_symbols.append(Translation(own, starts(size), symbols.astype(np.uint16)))

    def _agree_on_columns(self) -> None:
        """Find the codes that are common in all shards together, and have each shard follow."""
        intake, columns = self.intake, self.columns
        for column in intake.lists.columns:
            place = intake.dictionary.column(column)
            common = intake.dictionary.values[place][intake.dictionary.counts[place] >= COMMON]
            words = common[payloads(common.view(np.float64)) >= FIRST_WORD]
            self._learn([(column, value) for value in words.tolist()])
        held = sum(report.cursor.rows - report.cursor.kills for report in self.reports)
        intake.add_presence(new := intake.common_codes(held))
        codes = {
            key: name.removeprefix(f"{key[0]}=")
            for key, name in zip(columns_of(self), columns.names, strict=True)
            if not isinstance(key, str)
        }
        erased = {name: kind for name, kind in columns.left_out.items() if name in columns.index}

        def lags(report: Report) -> bool:
            had = set(report.columns)
            unmarked = any(code[0] in had and code not in had for code in codes)
            return unmarked or bool(had & erased.keys() - report.left_out.keys())

        if new or any(map(lags, self.reports)):
            self._hear(self._all("follow", codes, erased))
            self._add_up()

    @property
    def _partitions(self) -> int:
        return 1 if self.in_sequence else len(self.reports)

    def _hand_out(self) -> None:
        """Tell each shard the level of each of its symbols."""
        self._learn(self.named_words())
        levels, start = self.codebook.levels, self.intake.dictionary.start[:-1]
        to_levels = [
            to._replace(meanings=levels[np.repeat(start, np.diff(to.starts)) + to.meanings])
            for to in self.to_symbols
        ]
        round = self.tree.next_round()
        self.shards.each("adopt", [(round, self.codebook.shape, to) for to in to_levels])

    def named_words(self, *, rare_classes: bool = True) -> list[tuple[int, int]]:
        """The column and the value of each common word that has a level of its own."""
        dictionary, (columns, symbols) = self.intake.dictionary, self.codebook.named_words()
        entries = dictionary.start[columns] + symbols
        shown = dictionary.counts[entries] >= COMMON
        shown |= rare_classes & (self.columns.flags[columns] & rules.IS_OUTCOME > 0)
        values = dictionary.values[entries[shown]]
        return list(zip(columns[shown].tolist(), values.tolist(), strict=True))

    def _learn(self, wanted: Sequence[tuple[int, int]]) -> None:
        words = self.intake.words
        if unknown := [word for word in wanted if word not in words.spellings]:
            named = [(self.columns.names[column], value) for column, value in unknown]
            for word, *texts in zip(unknown, *self._all("texts", named), strict=True):
                if text := next(filter(None, texts), None):
                    words.spellings[word] = text
                    words.texts.setdefault(word[1], text)
