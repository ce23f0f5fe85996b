"""The commands of a running stream: run, status, watch, produce, backup."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

from stream_fs.cli import views
from stream_fs.cli.failures import reported
from stream_fs.cli.options import Json
from stream_fs.cli.terminal import progress, say, show_json
from stream_fs.kafka.config import CHANGES_TOPIC, KafkaConfig
from stream_fs.model import units
from stream_fs.model.errors import SettingsError
from stream_fs.model.options import Option
from stream_fs.model.phrases import SELECTORS, plural
from stream_fs.model.settings import Cluster, Encoding, Reading, Sheet
from stream_fs.service import logs
from stream_fs.service.config import Files, NoHeader, RunConfig, StateDirectory, service_option

log = logging.getLogger(__name__)


def run(
    settings: Callable[[], RunConfig],
    workers: Callable[[], Cluster],
    log_format: Annotated[Literal["text", "json"], service_option(help="How logs look.")] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        service_option("LEVEL", "debug, info, warning or error."),
    ] = "info",
) -> None:
    """Keep the key features current over files or topics, and print each change as a JSON line."""
    logs.configure(log_format == "json", log_level)
    with reported(log.error), progress("Streaming") as advance:
        config, cluster = settings(), workers()
        from stream_fs.service import loop

        serve = partial(loop.run)
        if cluster.workers:
            from stream_fs.cluster import rounds

            serve = partial(rounds.run, cluster=cluster)
        serve(
            config,
            on_event=lambda event: show_json(event.to_dict()),
            on_progress=lambda now: advance(*now),
        )


def status(state: StateDirectory, json: Json = False) -> None:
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
    kafka: KafkaConfig,
    changes_topic: Annotated[
        str, Option("TOPIC", "The topic of changes.", aliases=("--topic",))
    ] = CHANGES_TOPIC,
    name: Annotated[str | None, Option("TEXT", "Show only this stream.")] = None,
    target: Annotated[tuple[str, ...], Option("COL", "Show only this outcome.")] = (),
    history: Annotated[bool, Option(help="Begin with all that the topic holds.")] = False,
    once: Annotated[bool, Option(help="Show what is there now, and stop.")] = False,
    json: Json = False,
) -> None:
    """Show each outcome's current key features, then each change as it comes."""
    from stream_fs.kafka.subscribe import subscribe

    events = subscribe(kafka, changes_topic, name=name, history=history, follow=not once)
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
    files: Files = (),
    kafka: KafkaConfig,
    topic: Annotated[str, Option("TOPIC", "The topic to send to.")],
    key: Annotated[str | None, Option("COL", "Use this field as the message's key.")] = None,
    generated: Annotated[
        bool, Option(help="Send the demo's generated patients, without end.")
    ] = False,
    limit: Annotated[int | None, Option("N", "Stop after this many records.", units.count)] = None,
    rate: Annotated[
        float | None, Option("N", "Send at most this many records a second.", units.above_zero)
    ] = None,
    no_header: NoHeader = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Send the records of files to a topic, one JSON message each."""
    if bool(files) == generated:
        raise SettingsError("Give either a FILE or --generated.")
    from stream_fs.kafka.produce import produce as send
    from stream_fs.patients import patients
    from stream_fs.sources.files.reader import raw_records

    reading = Reading(encoding=encoding, sheet=sheet)
    read = chain.from_iterable(raw_records(file, reading, header=not no_header) for file in files)
    with progress("Sending") as advance:
        sent = send(
            islice(patients() if generated else read, limit),
            kafka,
            topic,
            key=key,
            rate=rate,
            on_progress=lambda count: advance(count, count, limit),
        )
    say(f"Sent {plural(sent, 'record')} to {topic}.")


def backup(
    state: StateDirectory,
    output: Annotated[Path, Option("DIR", "The new state directory.", aliases=("--to",))],
) -> None:
    """Copy a state directory as of one batch. It works while the service runs."""
    from stream_fs.store.backup import backup as copy

    copy(state, output)
    say(f"Copied {state} to {output}. The copy holds patient data too.")
