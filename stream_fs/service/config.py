"""The service's settings, validated once. Importing this loads no kernels and no Kafka client."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal, get_args

from stream_fs.cells.batch import MAX_SOURCES
from stream_fs.model.errors import SettingsError
from stream_fs.model.opinion import REEVALUATORS, Reevaluator
from stream_fs.model.settings import Reading, Search

Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]

CHANGES_TOPIC = "feature-changes"
REJECTS_TOPIC = "feature-rejects"
REEVALUATIONS_TOPIC = "feature-reevaluations"
BATCH_SIZE = 10_000
METRICS_PORT = 9464


def secret(value: str | None, file: Path | None) -> str | None:
    """A secret from its file, or else the value that came from the environment."""
    if file is None:
        return value
    try:
        return file.read_text(encoding="utf-8").rstrip("\r\n")
    except (OSError, UnicodeError):
        raise SettingsError(f"The secret in {file} cannot be read as text.") from None


@dataclass(frozen=True)
class KafkaConfig:
    """How every Kafka client connects. Its `repr` leaves the passwords out."""

    brokers: tuple[str, ...]
    security_protocol: Protocol = "PLAINTEXT"
    sasl_mechanism: Mechanism | None = None
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    ssl_cafile: Path | None = None
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None
    ssl_password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.brokers or not all(re.fullmatch(r"[^\s,/@]+", b) for b in self.brokers):
            raise SettingsError("--brokers takes HOST:PORT, or several with commas between.")
        if self.security_protocol not in get_args(Protocol):
            raise SettingsError(f"--security-protocol is one of {', '.join(get_args(Protocol))}.")
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if "SASL" not in self.security_protocol:
            if any(sasl):
                raise SettingsError("SASL settings need --security-protocol SASL_SSL.")
        elif not all(sasl) or self.sasl_mechanism not in get_args(Mechanism):
            raise SettingsError(
                f"{self.security_protocol} needs a user name, a password and a --sasl-mechanism "
                f"({', '.join(get_args(Mechanism))})."
            )
        for path in filter(None, (self.ssl_cafile, self.ssl_certfile, self.ssl_keyfile)):
            if "SSL" not in self.security_protocol:
                raise SettingsError("TLS files need --security-protocol SSL or SASL_SSL.")
            if not Path(path).is_file():
                raise SettingsError(f"There is no file {path}.")


@dataclass(frozen=True)
class RunConfig:
    """Everything that `run` needs. The input is either `files` or `topics`."""

    state: Path
    reading: Reading
    search: Search = field(default_factory=Search)
    name: str | None = None
    """Keys the events. By default the stored name, else the first topic's or file's."""

    files: tuple[str, ...] = ()
    """Read in order. `-` is standard input."""
    header: bool = True

    kafka: KafkaConfig | None = None
    topics: tuple[str, ...] = ()
    registry: str | None = field(default=None, repr=False)
    """The schema registry's URL, which may hold a password."""
    changes_topic: str = CHANGES_TOPIC
    rejects_topic: str = REJECTS_TOPIC
    reevaluations_topic: str = REEVALUATIONS_TOPIC
    until_end: bool = False
    """Stop at the end that the topics had at the start."""
    accept_gap: bool = False
    """Go on although retention, or a recreated topic, took records that were never read."""

    batch_size: int | None = None
    """By default `BATCH_SIZE`, or a tenth of a window that is smaller than ten of those."""
    batch_seconds: float = 1.0
    reevaluate_every: int | timedelta | None = timedelta(hours=1)
    """So many records or so much time. None turns re-evaluation off."""
    reevaluators: tuple[Reevaluator, ...] = REEVALUATORS
    memory: int | None = None
    """The most bytes for the count tree's cache."""
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None
    """By default `METRICS_PORT`, if it is free and topics are followed without end."""

    def __post_init__(self) -> None:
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
        if not set(self.reevaluators) <= set(REEVALUATORS):
            raise SettingsError(f"The re-evaluators are {' and '.join(REEVALUATORS)}.")
        every = self.reevaluate_every
        for option, amount in {
            "--batch-size": self.batch_size,
            "--batch-seconds": self.batch_seconds,
            "--reevaluate-every": every.total_seconds() if isinstance(every, timedelta) else every,
            "--memory": self.memory,
        }.items():
            if amount is not None and not amount > 0:
                raise SettingsError(f"{option} must be above zero.")
        if self.metrics_port is not None and not 0 <= self.metrics_port < 1 << 16:
            raise SettingsError("--metrics-port must lie between 0 and 65535.")

    @property
    def records_per_batch(self) -> int:
        if self.batch_size is not None:
            return self.batch_size
        window = self.reading.window
        return min(BATCH_SIZE, max(1, window // 10)) if isinstance(window, int) else BATCH_SIZE


def name_of(file: str) -> str:
    """What a file's stream is called by default."""
    name = Path(file).name.encode(errors="replace").decode()
    return "stdin" if file == "-" else name.partition(".")[0] or name


def check_topic(topic: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise SettingsError(f"{topic!r} is no topic name: use letters, digits, '.', '_' and '-'.")
