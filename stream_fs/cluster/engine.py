"""The coordinator's engine. It selects as any other does, from the sum of the shards' counts."""

from collections.abc import Iterable
from itertools import chain
from typing import Self

import lz4.frame
import numpy as np

from stream_fs.cells.batch import Batch
from stream_fs.cluster.tally import SummedTally
from stream_fs.codebook import rules
from stream_fs.engine import Engine, Unsaved
from stream_fs.ledger.ledger import COUNTED, Ledger
from stream_fs.model.settings import Reading, Search
from stream_fs.tally import saving
from stream_fs.tally.sample import Sample
from stream_fs.tally.tally import Tally

_OVERSAMPLING = 3
"""Shards draw so many times the sample, which leaves enough of a rare class to stratify."""


class _Ledgers(Ledger):
    """Stands for the shards' ledgers, which erase their own dead rows."""

    def __init__(self, tally: SummedTally) -> None:
        super().__init__()
        self._tally = tally

    @property
    def nbytes(self) -> int:
        return sum(report.nbytes for report in self._tally.reports)


class SummedEngine(Engine):
    """Of what an engine stores it has the head, with the secret and the sets, and the codebook."""

    tally: SummedTally

    def __init__(
        self, reading: Reading, search: Search, name: str, tally: Tally | None = None
    ) -> None:
        self.secret = (tally or Tally(reading)).intake.words.secret
        """Every shard hashes words and keys with it."""
        super().__init__(reading, search, name, SummedTally(reading, self.secret))
        self.ledger = _Ledgers(self.tally)
        self._stored_codebook = b""

    def add(self, batch: Batch) -> None:
        """The shards have counted the records. The batch only says how many they were."""
        self._arrived += len(batch)

    def sample(self, target: str, most: int | None = None) -> Sample:
        """The shards' rows are in the ledger for as long as the draw takes."""
        tally, counts = self.tally, self.counts(target)
        share = 1 if most is None else _OVERSAMPLING * most / max(counts.records, 1)
        drawn = tally.shards.each("sample", [(counts.outcome, share, t) for t in tally.to_symbols])
        ledger, lists = tally.ledger, tally.intake.lists
        for symbols, holders, labels in drawn:
            ledger.reserve(len(symbols))
            rows = slice(ledger.rows, ledger.rows + len(symbols))
            ledger.symbols[rows, : symbols.shape[1]], ledger.state[rows] = symbols, COUNTED
            lists.add(rows.start + holders, np.full(len(labels), counts.outcome), labels.copy())
            ledger.rows = rows.stop
        tally.codebook.level_new_rows()
        sample = super().sample(target, most)
        ledger.kill(np.arange(ledger.rows))
        ledger.drop_dead()
        tally.codebook.forget_rows()
        lists.size = 0
        return sample

    def unsaved(self) -> Unsaved:
        codebook = self._codebook()
        if codebook != self._stored_codebook:
            self._saver = saving.Saver(Tally(self.reading, self.secret))
        self._stored_codebook, unsaved = codebook, super().unsaved()
        first = [lz4.frame.compress(codebook)] if unsaved.replace else []
        return unsaved._replace(chunks=chain(first, unsaved.chunks))

    def _codebook(self) -> bytes:
        tally, spellings = self.tally, self.tally.intake.words.spellings
        named = tally.named_words(rare_classes=False)
        return saving.pack(
            {
                "names": tally.columns.names,
                "left_out": tally.columns.left_out,
                "presence": [(c, *code) for c, code in tally.intake.lists.presence.items()],
                "dropped": tally.intake.dictionary.dropped,
                "rules": tally.codebook.rules.tobytes(),
                "texts": [(*word, spellings[word]) for word in named if word in spellings],
                "tidy_rows": tally.tidy_rows,
            }
        )

    def branches(self) -> bytes:
        return b""

    @classmethod
    def restore(
        cls,
        reading: Reading,
        search: Search,
        name: str,
        head: bytes,
        chunks: Iterable[bytes],
        branches: bytes | None = None,
    ) -> Self:
        chunks = iter(chunks)
        stored = saving.unpack(lz4.frame.decompress(next(chunks)))
        engine = super().restore(reading, search, name, head, chunks)
        tally = engine.tally
        tally.columns.add(stored["names"])
        tally.columns.left_out = dict(stored["left_out"])
        tally.columns.make_room()
        tally.intake.lists.presence = {c: (owner, value) for c, owner, value in stored["presence"]}
        tally.intake.dictionary.dropped = stored["dropped"].copy()
        tally.intake.words.spellings = {(c, value): text for c, value, text in stored["texts"]}
        tally.stored_rules = np.frombuffer(stored["rules"], rules.RULE)
        if tally.columns.left_out == stored["left_out"]:  # Otherwise a revision is due.
            tally.tidy_rows = stored["tidy_rows"]
        return engine
