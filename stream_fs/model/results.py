"""What the engine reports, as plain values. Importing this loads no kernels."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import msgspec

SCHEMA = 1

Status = Literal["ok", "too_few_records", "constant_outcome", "nothing_found"]
TIME_NAME = "(time)"
"""Stands for the passage of time where features are named."""

Verdict = Literal[
    "selected", "independent", "explained_away", "related", "left_out", "too_little_data"
]


@dataclass(frozen=True)
class Feature:
    """A selected feature and the test that keeps it in the set."""

    name: str
    g2: float
    df: float
    log10_p: float
    information: float
    """What it adds about the outcome, in nats, beyond what chance would."""
    suspected_leak: bool = False
    test: Literal["g2", "adjusted"] = "g2"
    """Whether the figures are those of the table test or of the adjusted likelihood-ratio test."""


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval."""

    measure: Literal["odds_ratio", "difference"]
    """A difference is in standard deviations of a numeric outcome's normal scores."""
    estimate: float
    low: float
    high: float


class Published:
    """A dataclass with `features` that travels as JSON."""

    features: tuple[Any, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def to_dict(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self)}  # type: ignore[call-overload]

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Fields that a later release added are passed over."""
        return msgspec.convert(data, cls)


@dataclass(frozen=True)
class Event(Published):
    """An outcome's whole set of key features, and how it differs from the revision before."""

    name: str
    target: str
    selector: str
    revision: int
    time: str
    """When this revision was made: ISO 8601, UTC."""
    records: int
    status: Status
    added: tuple[str, ...]
    removed: tuple[str, ...]
    features: tuple[Feature, ...]
    without_leaks: tuple[str, ...] | None = None
    """The set that is found without the suspected leaks, if there are any."""
    suspected_leaks: tuple[str, ...] = ()
    """All of them, whether or not they are in the set."""

    @property
    def key(self) -> str:
        return f"{self.name}/{self.target}"


@dataclass(frozen=True)
class Totals:
    """What became of the records."""

    counted: int = 0
    """Held now, with at least one known outcome."""
    waiting: int = 0
    """Held now, but lacking an outcome or features."""
    ambiguous: int = 0
    """Held now, with several candidate labels and no certain one."""
    unlabelled: int = 0
    """Dropped, having neither an outcome nor a key by which one could follow."""
    replaced: int = 0
    deleted: int = 0
    expired: int = 0
    rejected: int = 0


@dataclass(frozen=True)
class ColumnReading:
    """How one column is read."""

    name: str
    kind: str
    """number, category, outcome, list, or for a column left out the reason: identifier, text,
    timestamp, constant, empty, excluded, key, patient or time."""
    used: bool
    levels: tuple[str, ...] = ()
    """A label for each level. A value that fewer than 11 records share is not named."""
    missing: float = 0.0
    """The share of records that have no value."""
    is_patient: bool = False
    """Whether it says whose a record is, so that the tests go by it."""


@dataclass(frozen=True)
class Reason:
    """Why one feature is in the set, or is not."""

    name: str
    verdict: Verdict
    evidence: Feature | None = None
    """Its test given the other selected features. None if it is left out."""
    left_out_as: str | None = None
    explained_by: tuple[str, ...] = ()
    """For `explained_away`: the selected features, or `TIME_NAME`, that account for it."""
    stand_ins: tuple[str, ...] = ()
    """For `selected`: features that could take its place with no loss that the data can show."""
    signal: Literal["value", "measured", "both"] | None = None
    """For `selected`: whether its value matters, or only that it was measured."""
    only_with: tuple[str, ...] = ()
    """For `selected`: empty if it matters alone, else the features that it needs beside it."""
    effect: Effect | None = None
    """For one that is not selected: its least certain comparison, given the selected features."""
