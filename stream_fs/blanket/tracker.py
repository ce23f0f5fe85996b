"""One outcome's published set, and how it follows a stream without flapping."""

import math
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from stream_fs.adjusted.scores import Test
from stream_fs.adjusted.study import Study
from stream_fs.blanket import g2, leaks
from stream_fs.blanket.climber import Climber, Members, information
from stream_fs.blanket.search import Review, Selection
from stream_fs.kernels.arrays import Floats
from stream_fs.model.results import Event, Feature, Status
from stream_fs.model.settings import Search
from stream_fs.stats.counts import FEWEST_RECORDS, Counts, Tests

_LEAK_CHECKS_PER_DOUBLING = 8
_RARELY = 20_000
"""However small a window, so many records pass between searches from nothing."""
REVIEW_SHARE = 0.25
"""The adjusted test is run again when so many records have come, changed or gone, as a share."""
_MOVED, _MOVED_SHARE = 2.0, 0.15
"""Or when a feature's own G², as a z-score, has moved by this much and by this share of itself."""


@dataclass
class Tracker:
    """Features are held by name, so that a set can be taken over before its columns arrive.

    `arrived` is the engine's count of the records that have come in, changes included.
    """

    event: Event
    """The last revision. Revision 0 is none."""
    members: dict[str, list[str] | None] = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)
    without_leaks: list[str] | None = None
    searched_at: int = 0
    """How many records had arrived at the last search from nothing."""
    screened_at: int = 0
    is_exact: bool = False
    """Whether the table test decided all of the last review, and so decides each batch."""
    adjusted: dict[str, Feature] = field(default_factory=dict)
    """The evidence of the members that the adjusted test keeps."""
    evidence_at: list[int] = field(default_factory=list)
    """How many records had arrived, and how many were held, when that evidence was taken."""
    reviewed_at: list[int] = field(default_factory=list)
    """The same at the last review."""
    reviewed_with: str = ""
    """The settings of that review. Empty if a review is due."""
    watched: list[float] = field(default_factory=list)
    """Each feature's z-score at that review, unless it was exact."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Tracker":
        adjusted = {name: Feature(**found) for name, found in data.get("adjusted", {}).items()}
        return cls(**{**data, "event": Event.from_dict(data["event"]), "adjusted": adjusted})

    def continue_from(self, event: Event) -> None:
        self.event, self.reviewed_with = event, ""
        self.members = {name: self.members.get(name) for name in event.names}
        self.adjusted = {f.name: f for f in event.features if f.test == "adjusted"}

    def select(self, study: Study | None, search: Search, arrived: int) -> Event:
        """One look, from nothing."""
        if study is not None:
            review = Review(study, Climber.of(study.counts, search))
            self.suspects = []
            self._keep(review, review.select(), arrived)
            self._screen(review, arrived, g2.WORK)
        self.searched_at = arrived
        return self._publish(
            study, search, g2.status(study.counts if study else None, self.members)
        )

    def follow(self, study: Study | None, search: Search, arrived: int) -> Event | None:
        """One of many looks. Returns an event if the set, its marks or the status has changed."""
        counts = study.counts if study else None
        if study and counts and counts.records >= FEWEST_RECORDS and len(counts.candidates):
            self._look(Review(study, Climber.of(counts, search, stream=True)), arrived)
        else:
            self.members, self.adjusted, self.suspects, self.without_leaks = {}, {}, [], None
            self.reviewed_with = ""
        status, last = g2.status(counts, self.members), self.event
        same = self.members.keys() == set(last.names) and {*self.suspects} == {
            *last.suspected_leaks
        }
        if last.revision and status == last.status and same:
            return None
        return self._publish(study, search, status)

    def refresh(self, study: Study | None, search: Search, arrived: int) -> None:
        """Bring the adjusted evidence up to date. The set stays as it is."""
        if study is None or self.is_exact:
            return
        counts, members = study.counts, self.held(study.counts)
        review = Review(study, Climber.of(counts, search, stream=True))
        stale = self.evidence_at != [arrived, counts.records]
        if members and stale and not review.climber.is_classic:
            self._keep_evidence(counts, review.refresh(members), arrived)

    def current(self, study: Study | None, search: Search) -> Event:
        """The last revision, with the latest evidence."""
        if study is None:
            return replace(self.event, records=0)
        counts = study.counts
        members, climber = self.held(counts), Climber.of(counts, search)
        if len(members) < len(self.members):
            return replace(self.event, records=counts.records)
        features = [
            self.adjusted.get(name) or by_table(name, climber.evidence(feature, members))
            for feature, name in zip(members, self.members, strict=True)
        ]
        features = [
            replace(f, suspected_leak=True) if f.name in self.suspects else f for f in features
        ]
        return replace(
            self.event,
            selector=search.selector,
            records=counts.records,
            features=tuple(sorted(features, key=lambda feature: (feature.log10_p, feature.name))),
            without_leaks=None if self.without_leaks is None else tuple(self.without_leaks),
            suspected_leaks=tuple(self.suspects),
        )

    def held(self, counts: Counts) -> Members:
        """The members that are candidates now."""
        index = counts.index
        return {
            index[name]: None if given is None else tuple(index[other] for other in given)
            for name, given in self.members.items()
            if name in index and index[name] in counts.candidates
        }

    def _look(self, review: Review, arrived: int) -> None:
        """The table test looks at every batch. Where it is not exact, it only calls a review."""
        counts, climber = review.study.counts, review.climber
        held, names = self.held(counts), set(self.members)
        if afresh := arrived - self.searched_at >= min(
            self.searched_at, max(counts.records, _RARELY)
        ):
            self.searched_at = arrived
        due = afresh or self.reviewed_with != repr(climber.search) or len(held) < len(names)
        if climber.is_classic:
            self._keep(review, Selection(climber.climb({})), arrived)
        elif self.is_exact and review.study.is_plain:
            proposed = g2.follow(climber, held, afresh=afresh)
            if due or proposed != held:
                self._keep(review, review.judge(held, proposed), arrived)
        elif due or self.is_exact or self._has_moved(counts, arrived):
            # Where the table test could not vouch for a member, it need not be asked so often.
            asked = (afresh or not self.adjusted) and review.is_valid(held)
            proposed = g2.follow(climber, held, afresh=afresh) if asked else held
            self._keep(review, review.judge(held, proposed), arrived)
        elif names:
            return
        stale = (arrived - self.screened_at) * _LEAK_CHECKS_PER_DOUBLING >= counts.records
        if stale or self.members.keys() != names:
            self._screen(review, arrived, 0)

    def _has_moved(self, counts: Counts, arrived: int) -> bool:
        then, records = self.reviewed_at
        if max(arrived - then, abs(counts.records - records)) >= REVIEW_SHARE * records:
            return True
        now = _z_scores(counts)
        before = np.pad(self.watched[: len(now)], (0, max(len(now) - len(self.watched), 0)))
        return bool((abs(now - before) > np.maximum(_MOVED, _MOVED_SHARE * before)).any())

    def _keep(self, review: Review, selection: Selection, arrived: int) -> None:
        counts = review.study.counts
        names = counts.names
        self.members = {
            names[feature]: None if given is None else [names[other] for other in given]
            for feature, given in selection.members.items()
        }
        self.is_exact, self.reviewed_at = selection.is_exact, [arrived, counts.records]
        self.reviewed_with = repr(review.climber.search)
        self.watched = [] if self.is_exact else _z_scores(counts).round(1).tolist()
        self._keep_evidence(counts, selection, arrived)

    def _keep_evidence(self, counts: Counts, selection: Selection, arrived: int) -> None:
        self.adjusted = {
            counts.names[feature]: by_model(counts.names[feature], test, selection.records)
            for feature, test in selection.adjusted.items()
        }
        self.evidence_at = [arrived, counts.records]

    def _screen(self, review: Review, arrived: int, work: float) -> None:
        study, counts = review.study, review.study.counts
        marked = [counts.index[name] for name in self.suspects if name in counts.index]
        suspects = leaks.suspects(counts, study.missing, marked) if self.members else []
        self.suspects, self.screened_at = sorted(counts.names[f] for f in suspects), arrived
        self.without_leaks = None
        if not self.members.keys().isdisjoint(self.suspects):
            found = Review(study, review.climber.without(suspects)).select(work).members
            self.without_leaks = sorted(counts.names[feature] for feature in found)

    def _publish(self, study: Study | None, search: Search, status: Status) -> Event:
        last = self.event
        self.event = replace(
            last,
            selector=search.selector,
            revision=last.revision + 1,
            time=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            status=status,
            added=tuple(sorted(self.members.keys() - set(last.names))),
            removed=tuple(sorted(set(last.names) - self.members.keys())),
            features=(),
            without_leaks=None,
            suspected_leaks=(),
        )
        self.event = self.current(study, search)
        return self.event


def _z_scores(counts: Counts) -> Floats:
    return np.sqrt(counts.tests(counts.outcome, ()).excess)


def by_table(name: str, tests: Tests, which: int = 0) -> Feature:
    """Rounded, so that the order in which strata were summed does not show."""
    g2, df = (round(float(column[which]), 6) for column in tests[:2])
    added = round(float(information(tests)[which]), 9)
    return Feature(name, g2, df, round(float(tests.log_p[which]) / math.log(10), 6) + 0.0, added)


def by_model(name: str, test: Test, records: int) -> Feature:
    """Rounded more, since a fit stops a little short of its optimum."""
    statistic, df = float(test.statistic), float(test.df)
    added = round(max(statistic - df, 0) / (2 * records), 7)
    log10_p = round(test.log_p / math.log(10), 3) + 0.0
    return Feature(name, round(statistic, 3), df, log10_p, added, test="adjusted")
