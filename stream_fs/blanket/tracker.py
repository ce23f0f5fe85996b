"""One outcome's published set, and how it follows a stream without flapping."""

import math
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from stream_fs.blanket import g2, leaks
from stream_fs.blanket.climber import Climber, Members, information
from stream_fs.blanket.g2 import WORK, from_nothing
from stream_fs.model.results import Event, Feature, Status
from stream_fs.model.settings import Search
from stream_fs.stats.counts import FEWEST_RECORDS, Counts, Tests

_LEAK_CHECKS_PER_DOUBLING = 8
_RARELY = 20_000
"""However small a window, so many records pass between searches from nothing."""


@dataclass
class Tracker:
    """Features are held by name, so that a set can be taken over before its columns arrive."""

    event: Event
    """The last revision. Revision 0 is none."""
    members: dict[str, list[str] | None] = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)
    without_leaks: list[str] | None = None
    searched_at: int = 0
    """How many records had arrived at the last search from nothing."""
    screened_at: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "event": self.event.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Tracker":
        return cls(**{**data, "event": Event.from_dict(data["event"])})

    def continue_from(self, event: Event) -> None:
        self.event = event
        self.members = {name: self.members.get(name) for name in event.names}

    def select(self, counts: Counts | None, search: Search, arrived: int) -> Event:
        """One look, from nothing."""
        members: Members = {}
        if counts is not None:
            climber = Climber.of(counts, search)
            self._hold(counts, members := from_nothing(climber))
            self._screen(climber, members, arrived, WORK)
        self.searched_at = arrived
        return self._publish(counts, search, g2.status(counts, members))

    def follow(self, counts: Counts | None, search: Search, arrived: int) -> Event | None:
        """One of many looks. Returns an event if the set or the status has changed."""
        members: Members = {}
        if counts is not None and counts.records >= FEWEST_RECORDS and len(counts.candidates):
            climber = Climber.of(counts, search, stream=True)
            before = self.held(counts)
            since = arrived - self.searched_at
            if afresh := since >= min(self.searched_at, max(counts.records, _RARELY)):
                self.searched_at = arrived
            members = g2.follow(climber, before, afresh=afresh)
            stale = (arrived - self.screened_at) * _LEAK_CHECKS_PER_DOUBLING >= counts.records
            if members != before or len(members) != len(self.members):
                self._hold(counts, members)
            if stale or members.keys() != before.keys():
                self._screen(climber, members, arrived, 0)
        else:
            self.members, self.without_leaks = {}, None
        status, last = g2.status(counts, members), self.event
        if last.revision and status == last.status and self.members.keys() == set(last.names):
            return None
        return self._publish(counts, search, status)

    def current(self, counts: Counts | None, search: Search) -> Event:
        """The last revision, with the evidence as it stands now."""
        if counts is None:
            return replace(self.event, records=0)
        members, climber = self.held(counts), Climber.of(counts, search)
        if len(members) < len(self.members):
            return replace(self.event, records=counts.records)
        features = [
            describe(name, climber.evidence(feature, members), 0, name in self.suspects)
            for feature, name in zip(members, self.members, strict=True)
        ]
        return replace(
            self.event,
            selector=search.selector,
            records=counts.records,
            features=tuple(sorted(features, key=lambda feature: (feature.log10_p, feature.name))),
            without_leaks=None if self.without_leaks is None else tuple(self.without_leaks),
        )

    def held(self, counts: Counts) -> Members:
        """The members that are candidates now."""
        index = counts.index
        return {
            index[name]: None if given is None else tuple(index[other] for other in given)
            for name, given in self.members.items()
            if name in index and index[name] in counts.candidates
        }

    def _hold(self, counts: Counts, members: Members) -> None:
        names = counts.names
        self.members = {
            names[feature]: None if given is None else [names[other] for other in given]
            for feature, given in members.items()
        }

    def _screen(self, climber: Climber, members: Members, arrived: int, work: float) -> None:
        counts = climber.counts
        suspects = leaks.suspects(counts) if members else []
        self.suspects, self.screened_at = [counts.names[f] for f in suspects], arrived
        self.without_leaks = None
        if not members.keys().isdisjoint(suspects):
            found = from_nothing(climber.without(suspects), work)
            self.without_leaks = sorted(counts.names[feature] for feature in found)

    def _publish(self, counts: Counts | None, search: Search, status: Status) -> Event:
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
        )
        self.event = self.current(counts, search)
        return self.event


def describe(name: str, tests: Tests, which: int, suspect: bool = False) -> Feature:
    """Rounded, so that the order in which strata were summed does not show."""
    g2, df, log_p = (float(column[which]) for column in tests[:3])
    added = float(information(tests)[which])
    return Feature(
        name,
        round(g2, 6),
        round(df, 6),
        round(log_p / math.log(10), 6) + 0.0,
        round(added, 9),
        suspect,
    )
