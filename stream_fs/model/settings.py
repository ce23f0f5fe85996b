"""How records are read, how features are selected, and who shares the work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, Any, Literal, get_args

from stream_fs.model import units
from stream_fs.model.errors import SettingsError
from stream_fs.model.names import loosely
from stream_fs.model.options import Option, Settings, several
from stream_fs.model.phrases import listed

Kind = Literal["number", "category", "identifier", "timestamp", "text"]
StreamSelector = Literal["g2", "g2-classic"]

MAX_CUTS = 30

reading_option = partial(Option, panel="Reading records")
search_option = partial(Option, panel="Selecting")
_cluster_option = partial(Option, panel="Sharing the work, with Ray")

_cut = units.number(float, lambda _: True, "must be numbers")
_probability = units.number(float, lambda p: 0 < p < 1, "must lie between 0 and 1")
_nats = units.number(float, lambda nats: nats >= 0, "must be a number, and cannot be negative")

MessageKey = Annotated[bool, reading_option(help="The message's key identifies a record.")]


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise units.Invalid("is not a known encoding, such as utf-8 or cp1252") from None
    return name


Encoding = Annotated[
    str | None, reading_option("NAME", "The encoding of text files, such as cp1252.", _encoding)
]
Sheet = Annotated[
    str | None, reading_option("NAME|N", "The workbook's sheet to read, by name or number.")
]


def _cuts(given: Any) -> tuple[float, ...]:
    cuts = tuple(map(_cut, several(given)))
    if list(cuts) != sorted(set(cuts)) or len(cuts) > MAX_CUTS:
        raise units.Invalid(f"are at most {MAX_CUTS} increasing numbers")
    return cuts


@dataclass(frozen=True)
class Column(Settings):
    """What the user knows better about one column."""

    kind: Kind | None = None
    cuts: Annotated[tuple[float, ...], Option(parse=_cuts)] = ()
    """Where bins begin. A value equal to a cut falls in the upper bin."""
    missing: tuple[str, ...] | None = None
    """Spellings of a missing value, in place of the usual ones."""
    positive: tuple[str, ...] = ()
    """For an outcome: the values that mean yes, in place of `Reading.positive`."""

    def check(self) -> None:
        if self.cuts and self.kind not in (None, "number"):
            raise SettingsError("Only a number column can have cuts.")


def _columns(given: Mapping[Any, Any]) -> dict[str, Column]:
    """Each is a `Column`, or its fields as the TOML file and the store have them."""
    columns = {}
    for name, column in given.items():
        try:
            columns[str(name)] = column if isinstance(column, Column) else Column(**column)
        except SettingsError as error:
            raise SettingsError(f"For the column {name}: {error}") from None
    return columns


@dataclass(frozen=True)
class Reading(Settings):
    """How records become counts. Stored state is tied to the settings that are compared."""

    targets: Annotated[
        tuple[str, ...], Option("COL", "The outcome. Repeat it for several.", name="target")
    ] = ()
    positive: Annotated[
        tuple[str, ...],
        reading_option("VALUE", "An outcome value that means yes. The rest mean no."),
    ] = ()
    blank_is_no: Annotated[
        tuple[str, ...],
        reading_option("COL", "An outcome in which a blank means no, and a date or a mark yes."),
    ] = field(default=(), kw_only=True)
    label_separator: Annotated[
        str | None,
        reading_option("TEXT", "What separates an outcome's candidate labels, as in C|I."),
    ] = None
    key: Annotated[
        str | None,
        reading_option("COL", "Identifies a record, so that later messages can update it."),
    ] = None
    message_key: MessageKey = False
    window: Annotated[
        int | timedelta | None,
        reading_option(
            "N|SPAN", "Keep the last N records, or a span such as 90d.", units.records_or_span
        ),
    ] = None
    time_column: Annotated[
        str | None,
        reading_option("COL", "When a record is from. By default, the order of arrival."),
    ] = None
    patient: Annotated[
        str | None,
        reading_option("COL", "Says whose a record is. By default, one named like patient_id."),
    ] = None
    include: Annotated[tuple[str, ...], reading_option("GLOB", "Read only these columns.")] = ()
    exclude: Annotated[
        tuple[str, ...], reading_option("GLOB", "Leave these columns out.", cumulative=True)
    ] = ()
    columns: Annotated[
        Mapping[str, Column],
        reading_option(
            "COL=KIND", f"Read a column as {listed(get_args(Kind), 'or')}.", _columns, name="kind"
        ),
    ] = field(default_factory=dict)
    categorical: Annotated[bool, reading_option(help="Read every number as a category.")] = False
    encoding: Encoding = field(default=None, compare=False)
    sheet: Sheet = field(default=None, compare=False)

    def check(self) -> None:
        if len(set(self.targets)) < len(self.targets):
            raise SettingsError("The same --target is given twice.")
        if not set(self.blank_is_no) <= set(self.targets):
            raise SettingsError("--blank-is-no takes the name of a --target.")
        if self.key is not None and self.message_key:
            raise SettingsError("Give --key or --message-key, not both.")
        if self.key in self.targets or self.time_column in self.targets:
            raise SettingsError("An outcome cannot also be the --key or the --time-column.")
        if self.patient is not None and self.patient in (*self.targets, self.time_column):
            raise SettingsError("--patient cannot also be an outcome or the --time-column.")
        if isinstance(self.window, timedelta) and self.time_column is None:
            raise SettingsError("A --window that is a span of time needs --time-column.")

    @property
    def named_columns(self) -> list[str]:
        """The columns that have a role, and so must be found."""
        named = (*self.targets, self.key, self.patient, self.time_column)
        return [name for name in named if name is not None]

    def has_target_among(self, names: Iterable[str]) -> bool:
        return not set(map(loosely, self.targets)).isdisjoint(map(loosely, names))

    def excludes(self, name: str, *aliases: str) -> bool:
        """Whether `include` and `exclude` leave a column out. They never leave out an outcome."""

        def matches(globs: tuple[str, ...]) -> bool:
            names = (name, *aliases)
            return any(n == glob or fnmatchcase(n, glob) for glob in globs for n in names)

        unwanted = matches(self.exclude) or (bool(self.include) and not matches(self.include))
        return unwanted and name not in self.targets


@dataclass(frozen=True)
class Search(Settings):
    """How features are selected. These settings may change between runs on one state."""

    selector: Annotated[
        StreamSelector, search_option(help="g2-classic is the method as first published.")
    ] = "g2"
    alpha: Annotated[
        float,
        search_option(
            "P", "The accepted chance of selecting any feature by accident.", _probability
        ),
    ] = 0.05
    max_features: Annotated[
        int | None, search_option("N", "Select at most this many.", units.count)
    ] = None
    min_information: Annotated[
        float, search_option("NATS", "The least information that a feature must add.", _nats)
    ] = 0.0


@dataclass(frozen=True)
class Cluster(Settings):
    """How many workers there are, and where. Without `workers`, one process does everything."""

    workers: Annotated[
        int | None,
        _cluster_option(
            "N", "Share the topic's partitions, or the files, among so many workers.", units.count
        ),
    ] = None
    ray_address: Annotated[
        str | None,
        _cluster_option("HOST:PORT", "A Ray cluster's head. By default the workers run here."),
    ] = None

    def check(self) -> None:
        if self.ray_address is not None and self.workers is None:
            raise SettingsError("--ray-address needs --workers.")
        if self.ray_address is not None and "://" in self.ray_address:
            raise SettingsError("--ray-address takes the head node's HOST:PORT, or auto.")
