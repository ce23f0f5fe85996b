"""One batch in, changes out. Files, Kafka and scikit-learn all come through here. No I/O."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from stream_fs.adjusted.study import Study
from stream_fs.blanket.climber import Climber
from stream_fs.blanket.reasons import Explainer
from stream_fs.blanket.search import Review
from stream_fs.blanket.tracker import Tracker
from stream_fs.cells.batch import Batch
from stream_fs.cells.times import check_first_times
from stream_fs.model.errors import InputError
from stream_fs.model.results import ColumnReading, Event, Reason, Totals
from stream_fs.model.settings import Reading, Search
from stream_fs.stats.counts import Counts
from stream_fs.tally import labels, sample, saving
from stream_fs.tally.grading import study_of
from stream_fs.tally.local import LocalRecords
from stream_fs.tally.records import Records
from stream_fs.tally.tally import Tally

_RECORDS_TO_BRANCHES = 8
"""The branches that are stored are at least so many times smaller than the records."""


class Unsaved(NamedTuple):
    replace: bool
    """Whether the chunks take the place of all earlier ones."""
    chunks: Iterator[bytes]
    """To be read once, before the engine is used again."""
    head: bytes


class Engine:
    def __init__(
        self,
        reading: Reading,
        search: Search = Search(),  # noqa: B008
        name: str = "records",
        records: Records | None = None,
    ) -> None:
        self.reading, self.search, self.name = reading, search, name
        self.records = records or LocalRecords(reading)
        self.tally = Tally(self.records)
        self.tree = self.tally.tree
        self._saver = saving.Saver(self.tally)
        self._arrived = 0
        self._trackers = {
            target: Tracker(Event(name, target, search.selector, 0, "", 0, "ok", (), (), ()))
            for target in reading.targets
        }

    def add(self, batch: Batch) -> None:
        timed = isinstance(self.reading.window, timedelta)
        if timed and batch.times is not None and not self.records.cursor.rows:
            check_first_times(batch.times, self.reading.time_column or "")
        self.records.add(batch)
        self._arrived += len(batch)

    def select(self) -> list[Event]:
        """Take one look at all the records, as if nothing had been published."""
        self.tally.revise()
        return [
            tracker.select(self._study(target), self.search, self._arrived)
            for target, tracker in self._trackers.items()
        ]

    def process(self, batch: Batch) -> list[Event]:
        """Count a batch and reselect. Returns an event for each set or status that changed."""
        self.add(batch)
        changes = (
            tracker.follow(self._study(target), self.search, self._arrived)
            for target, tracker in self._trackers.items()
        )
        return [event for event in changes if event is not None]

    def continue_from(self, event: Event) -> None:
        """Take `event` as the last revision that was published."""
        self._trackers[event.target].continue_from(event)

    @property
    def events(self) -> dict[str, Event]:
        """Each outcome's last revision, with the records and the evidence as they are now."""
        for target, tracker in self._trackers.items():
            tracker.refresh(self._study(target), self.search, self._arrived)
        return self.latest

    @property
    def latest(self) -> dict[str, Event]:
        """The same at little cost: the adjusted evidence is that of the last review."""
        return {
            target: tracker.current(self._study(target), self.search)
            for target, tracker in self._trackers.items()
            if tracker.event.revision
        }

    @property
    def totals(self) -> Totals:
        return self.records.totals()

    @property
    def fields(self) -> list[str]:
        """Every field that has been seen."""
        return list(self.tally.columns.index | self.tally.columns.schema)

    def columns(self) -> list[ColumnReading]:
        return labels.readings(self.tally)

    def labels(self, feature: int) -> tuple[str, ...]:
        """A label for each level, safe to show."""
        return labels.labels(self.tally, feature)

    def unknown_outcomes(self, target: str) -> dict[float, int]:
        """The numbers such as -9 that are taken as "not known", and how many records have each."""
        study = self._study(target)
        return {} if study is None else self.tally.codebook.unknown_outcomes(study.counts.outcome)

    def counts(self, target: str) -> Counts:
        return self.study(target).counts

    def study(self, target: str) -> Study:
        study = self._study(target)
        if study is None:
            raise InputError(f"The outcome {target!r} has no values, or none that records share.")
        return study

    def sample(self, target: str, most: int | None = None) -> sample.Sample:
        """All records with a label, or `most` of them. The same records give the same draw."""
        outcome = self.counts(target).outcome
        return sample.sample_of(self.tally, outcome, self.records.sample(outcome, most, False))

    def explain(self, target: str) -> list[Reason]:
        """The selected features, strongest first, then the other candidates, then the rest."""
        study, tracker = self.study(target), self._trackers[target]
        review, event = (
            Review(study, Climber.of(study.counts, self.search)),
            self.events.get(target),
        )
        reasons = Explainer(review, tracker.held(study.counts), event or tracker.event).reasons()
        told = {target, *(reason.name for reason in reasons)}
        others = (column for column in self.columns() if column.name not in told)
        return reasons + [
            Reason(other.name, "left_out", left_out_as=other.kind) for other in others
        ]

    def compact(self) -> None:
        """Forget deleted, replaced and expired records now."""
        self.tally.revise()

    def unsaved(self) -> Unsaved:
        """What has changed since the last call. It must be stored whole or not at all."""
        replace, chunks, head = self._saver.changes()
        trackers = {target: tracker.to_dict() for target, tracker in self._trackers.items()}
        head = {**head, "arrived": self._arrived, "trackers": trackers}
        return Unsaved(replace, chunks, saving.pack(head))

    def branches(self) -> bytes:
        """The count tree, as of the last `unsaved`. It is a cache: an old one or none will do."""
        stored = self.tree.dump(self.records.nbytes // _RECORDS_TO_BRANCHES)
        return saving.pack(stored | {"rules": self.tally.codebook.packed})

    def load(self, head: bytes, chunks: Iterable[bytes], branches: bytes | None = None) -> None:
        """Make a new engine carry on from what `unsaved` and `branches` gave."""
        stored = saving.unpack(head)
        self._saver.load(stored, chunks)
        self._arrived = stored["arrived"]
        self._trackers = {t: Tracker.from_dict(data) for t, data in stored["trackers"].items()}
        cache = saving.unpack(branches) if branches else {}
        if cache.get("rules") == self.tally.codebook.packed:
            self.tree.load(cache)
        self.tally.update()

    @property
    def dead_rows(self) -> int:
        return self.records.dead_rows

    @property
    def record_bytes(self) -> int:
        return self.records.nbytes

    def reserve(self, rows: int) -> None:
        self.records.reserve(rows)

    def _study(self, target: str) -> Study | None:
        """None until the outcome has a class."""
        outcome = self.tally.columns.index.get(target)
        return None if outcome is None else study_of(self.tally, outcome)
