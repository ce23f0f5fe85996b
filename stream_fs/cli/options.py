"""The options that several commands share, and the typed settings that they become."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_fs.cli import settings_file, units
from stream_fs.cluster.settings import Fleet
from stream_fs.model.errors import SettingsError
from stream_fs.model.settings import Column, Reading, Search, StreamSelector
from stream_fs.service.config import KafkaConfig, Mechanism, Protocol, secret


def option(metavar: str | None, help: str, *names: str, panel: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def flag(name: str, help: str, *, panel: str | None = None) -> Any:
    return option(" ", help, name, panel=panel)


_records = partial(option, panel="Reading records")
_search = partial(option, panel="Selecting")
_kafka = partial(option, panel="Connecting to Kafka")
_ray = partial(option, panel="Sharing the work, with Ray")

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, JSON, JSON Lines, Parquet or Excel, gzipped or not. - is standard input.",
    ),
]
Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help=f"A TOML file of options. Each can also be set as {settings_file.PREFIX}<OPTION>.",
        envvar=f"{settings_file.PREFIX}CONFIG",
        show_envvar=False,
        callback=settings_file.load,
        is_eager=True,
    ),
]
State = Annotated[Path, option("DIR", "The state directory, which holds patient data.")]
MaybeState = Annotated[Path | None, option("DIR", "A state directory to read, in place of FILE.")]
Json = Annotated[bool, flag("--json", "Print JSON lines.")]
NoHeader = Annotated[
    bool, flag("--no-header", "The files have no row of column names.", panel="Reading records")
]
Name = Annotated[
    str | None,
    option("TEXT", "The stream's name in its events. By default the first topic's or file's."),
]
Topics = Annotated[list[str] | None, option("TOPIC", "A topic of records. Repeat it for several.")]
Selector = Annotated[StreamSelector, _search(None, "g2-classic is the method as first published.")]


@dataclass(frozen=True)
class RecordOptions:
    ctx: typer.Context
    target: Annotated[list[str] | None, option("COL", "The outcome. Repeat it for several.")] = None
    positive: Annotated[
        list[str] | None, _records("VALUE", "An outcome value that means yes. The rest mean no.")
    ] = None
    exclude: Annotated[list[str] | None, _records("GLOB", "Leave these columns out.")] = None
    include: Annotated[list[str] | None, _records("GLOB", "Read only these columns.")] = None
    kind: Annotated[
        list[str] | None,
        _records("COL=KIND", "Read a column as number, category, identifier, timestamp or text."),
    ] = None
    categorical: Annotated[
        bool, flag("--categorical", "Read every number as a category.", panel="Reading records")
    ] = False
    key: Annotated[
        str | None, _records("COL", "Identifies a record, so that later messages can update it.")
    ] = None
    window: Annotated[
        str | None, _records("N|SPAN", "Keep the last N records, or a span such as 90d.")
    ] = None
    time_column: Annotated[str | None, _records("COL", "What a --window span is measured on.")] = (
        None
    )
    label_separator: Annotated[
        str | None, _records("TEXT", "What separates an outcome's candidate labels, as in C|I.")
    ] = None
    no_header: NoHeader = False

    def reading(self, *, message_key: bool = False) -> Reading:
        columns = dict(self.ctx.meta["columns"])
        for setting in self.kind or ():
            name, _, kind = setting.rpartition("=")
            if not name:
                raise SettingsError("--kind takes COL=KIND, as in ward=category.")
            columns[name] = replace(columns.get(name, Column()), kind=kind)
        return Reading(
            targets=tuple(self.target or ()),
            positive=tuple(self.positive or ()),
            label_separator=self.label_separator,
            key=self.key,
            message_key=message_key,
            window=None if self.window is None else units.records_or_span(self.window, "--window"),
            time_column=self.time_column,
            include=tuple(self.include or ()),
            exclude=tuple(self.exclude or ()),
            columns=columns,
            categorical=self.categorical,
        )


@dataclass(frozen=True)
class SearchOptions:
    alpha: Annotated[
        float, _search("P", "The accepted chance of selecting any feature by accident.")
    ] = Search.alpha
    max_features: Annotated[int | None, _search("N", "Select at most this many.")] = None
    min_information: Annotated[
        float, _search("NATS", "The least information that a feature must add.")
    ] = Search.min_information

    def search(self, selector: StreamSelector) -> Search:
        return Search(selector, self.alpha, self.max_features, self.min_information)


@dataclass(frozen=True)
class KafkaOptions:
    brokers: Annotated[
        list[str] | None, option("HOST:PORT", "Kafka brokers, with commas between.")
    ] = None
    security_protocol: Annotated[
        Protocol, _kafka("NAME", "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.")
    ] = "PLAINTEXT"
    sasl_mechanism: Annotated[
        Mechanism | None, _kafka("NAME", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.")
    ] = None
    sasl_username: Annotated[str | None, _kafka("TEXT", "The SASL user.")] = None
    sasl_password_file: Annotated[
        Path | None, _kafka("FILE", "Holds the password. Or set STREAM_FS_SASL_PASSWORD.")
    ] = None
    ssl_cafile: Annotated[Path | None, _kafka("FILE", "The authority to trust, as PEM.")] = None
    ssl_certfile: Annotated[Path | None, _kafka("FILE", "This client's certificate.")] = None
    ssl_keyfile: Annotated[Path | None, _kafka("FILE", "This client's private key.")] = None
    ssl_password_file: Annotated[
        Path | None, _kafka("FILE", "Holds the key's password. Or set STREAM_FS_SSL_PASSWORD.")
    ] = None

    def config(self) -> KafkaConfig:
        if not self.brokers:
            raise SettingsError("Say where Kafka is with --brokers HOST:PORT.")
        return KafkaConfig(
            brokers=tuple(part.strip() for part in ",".join(self.brokers).split(",")),
            security_protocol=self.security_protocol,
            sasl_mechanism=self.sasl_mechanism,
            sasl_username=self.sasl_username,
            sasl_password=secret(_environment("SASL_PASSWORD"), self.sasl_password_file),
            ssl_cafile=self.ssl_cafile,
            ssl_certfile=self.ssl_certfile,
            ssl_keyfile=self.ssl_keyfile,
            ssl_password=secret(_environment("SSL_PASSWORD"), self.ssl_password_file),
        )


@dataclass(frozen=True)
class MessageOptions:
    message_key: Annotated[
        bool,
        flag("--message-key", "The message's key identifies a record.", panel="Reading records"),
    ] = False
    registry: Annotated[str | None, _kafka("URL", "The schema registry, for Avro.")] = None
    registry_file: Annotated[
        Path | None, _kafka("FILE", "Holds the registry's URL, if that has a password in it.")
    ] = None

    def registry_url(self) -> str | None:
        return secret(self.registry, self.registry_file)


@dataclass(frozen=True)
class WorkerOptions:
    workers: Annotated[
        int | None, _ray("N", "Share the topic's partitions, or the files, among so many workers.")
    ] = None
    ray_address: Annotated[
        str | None, _ray("HOST:PORT", "A Ray cluster's head. By default the workers run here.")
    ] = None

    def fleet(self) -> Fleet | None:
        if self.workers is None and self.ray_address is not None:
            raise SettingsError("--ray-address needs --workers.")
        return None if self.workers is None else Fleet(self.workers, self.ray_address)


def _environment(name: str) -> str | None:
    return os.environ.get(settings_file.PREFIX + name) or None
