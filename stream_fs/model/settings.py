"""How records are read and how features are selected, validated once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Literal, get_args

from stream_fs.model.errors import SettingsError

Kind = Literal["number", "category", "identifier", "timestamp", "text"]
StreamSelector = Literal["g2", "g2-classic"]

MAX_CUTS = 30


@dataclass(frozen=True)
class Column:
    """What the user knows better about one column."""

    kind: Kind | None = None
    cuts: tuple[float, ...] = ()
    """Where bins begin. A value equal to a cut falls in the upper bin."""
    missing: tuple[str, ...] | None = None
    """Spellings of a missing value, in place of the usual ones."""
    positive: tuple[str, ...] = ()
    """For an outcome: the values that mean yes, in place of `Reading.positive`."""

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in get_args(Kind):
            raise SettingsError(f"A column's kind is one of {', '.join(get_args(Kind))}.")
        if list(self.cuts) != sorted(set(self.cuts)) or len(self.cuts) > MAX_CUTS:
            raise SettingsError(f"A column's cuts are at most {MAX_CUTS} increasing numbers.")
        if self.cuts and self.kind not in (None, "number"):
            raise SettingsError("Only a number column can have cuts.")


@dataclass(frozen=True)
class Reading:
    """How records become counts. Stored state is tied to these settings."""

    targets: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    label_separator: str | None = None
    key: str | None = None
    message_key: bool = False
    """Whether the Kafka message key identifies a record."""
    window: int | timedelta | None = None
    time_column: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    columns: Mapping[str, Column] = field(default_factory=dict)
    categorical: bool = False
    """Whether every number is a category, not a quantity."""

    def __post_init__(self) -> None:
        if len(set(self.targets)) < len(self.targets):
            raise SettingsError("The same --target is given twice.")
        if self.key is not None and self.message_key:
            raise SettingsError("Give --key or --message-key, not both.")
        if self.key in self.targets or self.time_column in self.targets:
            raise SettingsError("An outcome cannot also be the --key or the --time-column.")
        if isinstance(self.window, timedelta) and self.time_column is None:
            raise SettingsError("A --window that is a span of time needs --time-column.")
        if self.window is not None and self.window <= self.window * 0:  # type: ignore[operator]
            raise SettingsError("--window must be above zero.")

    def excludes(self, name: str, *aliases: str) -> bool:
        """Whether `include` and `exclude` leave a column out. They never leave out an outcome."""

        def matches(globs: tuple[str, ...]) -> bool:
            names = (name, *aliases)
            return any(n == glob or fnmatchcase(n, glob) for glob in globs for n in names)

        unwanted = matches(self.exclude) or (bool(self.include) and not matches(self.include))
        return unwanted and name not in self.targets


@dataclass(frozen=True)
class Search:
    """How features are selected. These settings may change between runs on one state."""

    selector: StreamSelector = "g2"
    alpha: float = 0.05
    max_features: int | None = None
    min_information: float = 0.0
    """The least that a feature must add, in nats."""

    def __post_init__(self) -> None:
        if self.selector not in get_args(StreamSelector):
            raise SettingsError(f"The selector is one of {', '.join(get_args(StreamSelector))}.")
        if not 0 < self.alpha < 1:
            raise SettingsError("alpha must lie between 0 and 1.")
        if self.max_features is not None and self.max_features < 1:
            raise SettingsError("max_features must be at least 1.")
        if self.min_information < 0:
            raise SettingsError("min_information cannot be negative.")
