"""The service's settings. Importing this loads no kernels and no Kafka client."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from stream_fs.cells.batch import MAX_SOURCES
from stream_fs.kafka.config import CHANGES_TOPIC, KafkaConfig, check_topic, kafka_option
from stream_fs.model import units
from stream_fs.model.errors import SettingsError
from stream_fs.model.opinion import REEVALUATORS, Reevaluator
from stream_fs.model.options import Option, Settings
from stream_fs.model.settings import Reading, Search, reading_option

BATCH_SIZE = 10_000
METRICS_PORT = 9464

service_option = partial(Option, panel="Running the service")
_topic_option = partial(Option, "TOPIC", panel="Publishing")
_port = units.number(int, lambda port: 0 <= port < 1 << 16, "must lie between 0 and 65535")


def _interval(value: Any) -> int | timedelta | None:
    return None if value == "never" else units.records_or_span(value)


# The settings that other commands, or `Stream`, have too.
StateDirectory = Annotated[Path, Option("DIR", "The state directory, which holds patient data.")]
Files = Annotated[
    tuple[str, ...],
    Option(
        "FILE", "CSV, TSV, JSON, JSON Lines, Parquet or Excel, gzipped or not. - is standard input."
    ),
]
NoHeader = Annotated[bool, reading_option(help="The files have no row of column names.")]
Topics = Annotated[
    tuple[str, ...], Option("TOPIC", "A topic of records. Repeat it for several.", name="topic")
]
Registry = Annotated[
    str | None,
    kafka_option(
        "URL",
        "The schema registry, for Avro.",
        file_help="Holds the registry's URL, if that has a password in it.",
    ),
]
Memory = Annotated[
    int | None,
    service_option("SIZE", "The most for the count tree's cache, as in 512MB.", units.size),
]


@dataclass(frozen=True)
class RunConfig(Settings):
    """Everything that `run` needs. The input is either `files` or `topics`."""

    state: StateDirectory
    reading: Reading
    search: Search = field(default_factory=Search)
    name: Annotated[
        str | None,
        Option("TEXT", "The stream's name in its events. By default the first topic's or file's."),
    ] = None

    files: Files = ()
    no_header: NoHeader = False

    kafka: KafkaConfig | None = None
    topics: Topics = ()
    registry: Registry = field(default=None, repr=False)
    changes_topic: Annotated[str, _topic_option("Gets each change of the set.")] = CHANGES_TOPIC
    rejects_topic: Annotated[str, _topic_option("Gets the position of each bad message.")] = (
        "feature-rejects"
    )
    reevaluations_topic: Annotated[str, _topic_option("Gets the second opinions.")] = (
        "feature-reevaluations"
    )
    until_end: Annotated[bool, Option(help="Stop at the topics' present end.")] = False
    accept_gap: Annotated[bool, service_option(help="Go on although unread records are gone.")] = (
        False
    )

    batch_size: Annotated[
        int | None,
        service_option("N", f"Records in a batch. By default up to {BATCH_SIZE:,}.", units.count),
    ] = None
    batch_seconds: Annotated[
        float,
        service_option("SECONDS", "Close a batch after this long, full or not.", units.above_zero),
    ] = 1.0
    reevaluate_every: Annotated[
        int | timedelta | None,
        service_option("N|SPAN", "Records or time between second opinions, or never.", _interval),
    ] = timedelta(hours=1)
    reevaluators: Annotated[
        tuple[Reevaluator, ...],
        service_option("NAME", "Run only su-msu or bn-rough.", name="reevaluator"),
    ] = REEVALUATORS
    memory: Memory = None
    metrics_host: Annotated[
        str, service_option("HOST", "Where /metrics, /healthz and /readyz listen.")
    ] = "127.0.0.1"
    metrics_port: Annotated[
        int | None,
        service_option(
            "PORT", f"Their port. By default {METRICS_PORT}, for an endless run.", _port
        ),
    ] = None

    def check(self) -> None:
        if not self.reading.targets:
            raise SettingsError("Name the outcome with --target.")
        if bool(self.files) == bool(self.topics):
            raise SettingsError("Give either a FILE, or --brokers and --topic.")
        if self.topics and self.kafka is None:
            raise SettingsError("--topic needs --brokers.")
        if self.files and self.reading.message_key:
            raise SettingsError("A file has no message keys. Name the key column with --key.")
        if len(self.topics) > MAX_SOURCES:
            raise SettingsError(f"At most {MAX_SOURCES} topics can be read together.")
        topics = (*self.topics, self.changes_topic, self.rejects_topic, self.reevaluations_topic)
        for topic in topics:
            check_topic(topic)
        if len(set(topics)) < len(topics):
            raise SettingsError("The topics that are read and written must all differ.")
        if self.name is not None and (not self.name or "/" in self.name):
            raise SettingsError("--name cannot be empty or hold a slash.")

    @property
    def scheduled_reevaluators(self) -> tuple[Reevaluator, ...]:
        return tuple(dict.fromkeys(self.reevaluators)) if self.reevaluate_every else ()

    @property
    def records_per_batch(self) -> int:
        """By default `BATCH_SIZE`, or a tenth of a window that is smaller than ten of those."""
        if self.batch_size is not None:
            return self.batch_size
        window = self.reading.window
        return min(BATCH_SIZE, max(1, window // 10)) if isinstance(window, int) else BATCH_SIZE


def name_of(file: str) -> str:
    """What a file's stream is called by default."""
    name = Path(file).name.encode(errors="replace").decode()
    return "stdin" if file == "-" else name.partition(".")[0] or name
