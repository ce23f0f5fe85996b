"""The commands of a running stream: run, status, watch, produce, backup."""

import logging
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

from stream_fs.cli import units, views
from stream_fs.cli.failures import reported
from stream_fs.cli.options import (
    Config,
    Files,
    Json,
    KafkaOptions,
    MessageOptions,
    Name,
    NoHeader,
    RecordOptions,
    SearchOptions,
    Selector,
    State,
    Topics,
    WorkerOptions,
    flag,
    option,
)
from stream_fs.cli.terminal import progress, say, show_json
from stream_fs.model.errors import SettingsError
from stream_fs.model.opinion import REEVALUATORS, Reevaluator
from stream_fs.model.phrases import SELECTORS, plural
from stream_fs.service import logs
from stream_fs.service.config import (
    BATCH_SIZE,
    CHANGES_TOPIC,
    METRICS_PORT,
    REEVALUATIONS_TOPIC,
    REJECTS_TOPIC,
    RunConfig,
)

log = logging.getLogger(__name__)

_service = partial(option, panel="Running the service")
_topics = partial(option, "TOPIC", panel="Publishing")


def run(
    *,
    files: Files = None,
    state: State,
    records: RecordOptions,
    selector: Selector = "g2",
    search: SearchOptions,
    kafka: KafkaOptions,
    messages: MessageOptions,
    topic: Topics = None,
    until_end: Annotated[bool, flag("--until-end", "Stop at the topics' present end.")] = False,
    name: Name = None,
    changes_topic: Annotated[str, _topics("Gets each change of the set.")] = CHANGES_TOPIC,
    rejects_topic: Annotated[
        str, _topics("Gets the position of each bad message.")
    ] = REJECTS_TOPIC,
    reevaluations_topic: Annotated[str, _topics("Gets the second opinions.")] = REEVALUATIONS_TOPIC,
    batch_size: Annotated[
        int | None, _service("N", f"Records in a batch. By default up to {BATCH_SIZE:,}.")
    ] = None,
    batch_seconds: Annotated[
        float, _service("SECONDS", "Close a batch after this long, full or not.")
    ] = RunConfig.batch_seconds,
    reevaluate_every: Annotated[
        str, _service("N|SPAN", "Records or time between second opinions, or never.")
    ] = "1h",
    reevaluator: Annotated[
        list[Reevaluator] | None, _service("NAME", "Run only su-msu or bn-rough.")
    ] = None,
    memory: Annotated[
        str | None, _service("SIZE", "The most for the count tree's cache, as in 512MB.")
    ] = None,
    accept_gap: Annotated[
        bool,
        flag(
            "--accept-gap", "Go on although unread records are gone.", panel="Running the service"
        ),
    ] = False,
    metrics_host: Annotated[
        str, _service("HOST", "Where /metrics, /healthz and /readyz listen.")
    ] = RunConfig.metrics_host,
    metrics_port: Annotated[
        int | None, _service("PORT", f"Their port. By default {METRICS_PORT}, for an endless run.")
    ] = None,
    log_format: Annotated[Literal["text", "json"], _service(None, "How logs look.")] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        _service("LEVEL", "debug, info, warning or error."),
    ] = "info",
    workers: WorkerOptions,
    config: Config = None,
) -> None:
    """Keep the key features current over files or topics, and print each change as a JSON line."""
    logs.configure(log_format == "json", log_level)
    with reported(log.error):
        settings = RunConfig(
            state=state,
            reading=records.reading(message_key=messages.message_key),
            search=search.search(selector),
            name=name,
            files=tuple(files or ()),
            header=not records.no_header,
            kafka=kafka.config() if kafka.brokers else None,
            topics=tuple(topic or ()),
            registry=messages.registry_url(),
            changes_topic=changes_topic,
            rejects_topic=rejects_topic,
            reevaluations_topic=reevaluations_topic,
            until_end=until_end,
            accept_gap=accept_gap,
            batch_size=batch_size,
            batch_seconds=batch_seconds,
            reevaluate_every=None
            if reevaluate_every == "never"
            else units.records_or_span(reevaluate_every, "--reevaluate-every"),
            reevaluators=tuple(dict.fromkeys(reevaluator or REEVALUATORS)),
            memory=None if memory is None else units.size(memory, "--memory"),
            metrics_host=metrics_host,
            metrics_port=metrics_port,
        )
        from stream_fs.service import loop

        serve = partial(loop.run)
        if fleet := workers.fleet():
            from stream_fs.cluster import rounds

            serve = partial(rounds.run, fleet=fleet)
        with progress("Streaming") as advance:
            serve(
                settings,
                on_event=lambda event: show_json(event.to_dict()),
                on_progress=lambda now: advance(now.records, now.done, now.total),
            )


def status(*, state: State, json: Json = False, config: Config = None) -> None:
    """Show a state directory's current key features. It works while the service runs."""
    from stream_fs.store.status import read_status

    found = read_status(state)
    for target in found.missing_targets:
        log.warning("No record so far has the outcome field %s.", target)
    for event in found.events:
        opinions = [given for given in found.opinions if given.opinion.target == event.target]
        if json:
            extra = {"totals": vars(found.totals), "reevaluations": [o.to_dict() for o in opinions]}
            show_json(event.to_dict() | extra)
            continue
        views.selection(event)
        say(f"This is revision {event.revision}, made at {event.time}.")
        for given in opinions:
            chosen = ", ".join(given.opinion.names) or "nothing"
            say((SELECTORS[given.opinion.selector], "bold"), f" chose {chosen} at {given.time}.")
            say(f"  {views.opinion_summary(given.opinion)}")
        say()
    if not json:
        views.records(found.totals)
        say(
            (f"Stream {found.name}: ", "bold"),
            f"last batch at {found.updated}" if found.updated else "no batch yet",
            f", {found.disk_bytes / (1 << 20):,.1f} MB on disk",
            f", {plural(found.unpublished, 'message')} to publish" if found.unpublished else "",
        )


def watch(
    *,
    kafka: KafkaOptions,
    changes_topic: Annotated[
        str, option("TOPIC", "The topic of changes.", "--changes-topic", "--topic")
    ] = CHANGES_TOPIC,
    name: Annotated[str | None, option("TEXT", "Show only this stream.")] = None,
    target: Annotated[list[str] | None, option("COL", "Show only this outcome.")] = None,
    history: Annotated[bool, flag("--history", "Begin with all that the topic holds.")] = False,
    once: Annotated[bool, flag("--once", "Show what is there now, and stop.")] = False,
    json: Json = False,
    config: Config = None,
) -> None:
    """Show each outcome's current key features, then each change as it comes."""
    from stream_fs.kafka.subscribe import subscribe

    events = subscribe(kafka.config(), changes_topic, name=name, history=history, follow=not once)
    for event in events:
        if target and event.target not in target:
            continue
        if json:
            show_json(event.to_dict())
        else:
            views.change(event, label=f"{event.time[:19]}Z {event.key} ")
            say("  now: ", (", ".join(event.names) or "no features", "cyan"))


def produce(
    *,
    files: Files = None,
    kafka: KafkaOptions,
    topic: Annotated[str, option("TOPIC", "The topic to send to.", "--topic")],
    key: Annotated[str | None, option("COL", "Use this field as the message's key.")] = None,
    generated: Annotated[
        bool, flag("--generated", "Send the demo's generated patients, without end.")
    ] = False,
    limit: Annotated[int | None, option("N", "Stop after this many records.")] = None,
    rate: Annotated[float | None, option("N", "Send at most this many records a second.")] = None,
    no_header: NoHeader = False,
    config: Config = None,
) -> None:
    """Send the records of files to a topic, one JSON message each."""
    if bool(files) == generated:
        raise SettingsError("Give either a FILE or --generated.")
    if any(amount is not None and not amount > 0 for amount in (limit, rate)):
        raise SettingsError("--limit and --rate must be above zero.")
    from stream_fs.kafka.produce import produce as send
    from stream_fs.patients import patients
    from stream_fs.sources.files.reader import raw_records

    read = chain.from_iterable(raw_records(file, header=not no_header) for file in files or ())
    with progress("Sending") as advance:
        sent = send(
            islice(patients() if generated else read, limit),
            kafka.config(),
            topic,
            key=key,
            rate=rate,
            on_progress=lambda count: advance(count, count, limit),
        )
    say(f"Sent {plural(sent, 'record')} to {topic}.")


def backup(
    *,
    state: State,
    output: Annotated[Path, option("DIR", "The new state directory.", "--output", "--to")],
    config: Config = None,
) -> None:
    """Copy a state directory as of one batch. It works while the service runs."""
    from stream_fs.store.backup import backup as copy

    copy(state, output)
    say(f"Copied {state} to {output}. The copy holds patient data too.")
