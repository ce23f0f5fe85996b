"""The commands that look at records and change nothing: inspect, select, explain, report."""

import logging
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from stream_fs.cli import settings_file, views
from stream_fs.cli.engines import FileInput, FilesOrState
from stream_fs.cli.options import Json, Without
from stream_fs.cli.terminal import progress, say, show_json
from stream_fs.kafka.config import KafkaConfig
from stream_fs.model.errors import SettingsError
from stream_fs.model.opinion import REEVALUATORS, SAMPLE_ROWS, Opinion, Reevaluator
from stream_fs.model.options import Option
from stream_fs.model.phrases import left_out_line
from stream_fs.model.results import Event
from stream_fs.model.settings import Cluster, MessageKey, Search, search_option
from stream_fs.model.suggestions import did_you_mean
from stream_fs.model.units import count
from stream_fs.service.config import Registry, Topics

if TYPE_CHECKING:
    from stream_fs.engine import Engine
    from stream_fs.opinions.su_msu import Redundancy

log = logging.getLogger(__name__)


def inspect(
    source: FileInput,
    kafka: Callable[[], KafkaConfig],
    topics: Topics = (),
    sample: Annotated[
        int, Option("N", "How many of a topic's messages to look at.", count)
    ] = 10_000,
    message_key: MessageKey = False,
    registry: Registry = None,
    json: Json = False,
) -> None:
    """Show how each column is read, and why any is left out."""
    if not (source.files or topics) or (source.files and settings_file.typed(source.ctx, "topic")):
        raise SettingsError("Give either a FILE, or --brokers and --topic.")
    if source.files:
        engine = source.counted(Search())
    else:
        from stream_fs.engine import Engine
        from stream_fs.service.field_checks import check_fields
        from stream_fs.service.topics import sample_topic

        engine = Engine(replace(source.reading, message_key=message_key))
        batch = sample_topic(kafka(), topics, engine.reading, registry=registry, most=sample)
        engine.add(batch)
        check_fields(engine, len(batch))
    if json:
        for column in engine.columns():
            show_json(asdict(column))
    else:
        views.records(engine.totals)
        views.columns(engine.columns())


def select(
    source: FileInput,
    search: Annotated[Search, Without("selector")],
    cluster: Cluster,
    selector: Annotated[
        Literal["g2", "g2-classic", "su-msu", "bn-rough", "all"],
        search_option(
            "NAME", "g2, g2-classic (as first published), su-msu, bn-rough, or all side by side."
        ),
    ] = "g2",
    redundancy: Annotated[
        Literal["outcome", "joint"],
        search_option("NAME", "For su-msu: outcome, or joint for the literal MSU."),
    ] = "outcome",
    json: Json = False,
) -> None:
    """Find an outcome's key features in files, in one look."""
    search = replace(search, selector="g2-classic" if selector == "g2-classic" else "g2")
    engine = source.selected(search, cluster)
    others = [other for other in REEVALUATORS if selector in (other, "all")]
    for event in engine.events.values():
        opinions = list(_opinions(engine, event, others, redundancy)) if others else []
        if json:
            if selector not in REEVALUATORS:
                show_json(event.to_dict())
            for opinion in opinions:
                show_json(opinion.to_dict())
        elif selector == "all":
            views.side_by_side(event, opinions)
        elif opinions:
            views.opinion(opinions[0])
        else:
            views.selection(event)
    if not json:
        views.records(engine.totals)
        views.left_out(engine.columns())
    elif line := left_out_line(engine.columns()):
        log.info("Left out: %s", line)


def _opinions(
    engine: "Engine", event: Event, selectors: Sequence[Reevaluator], redundancy: "Redundancy"
) -> Iterator[Opinion]:
    from stream_fs.opinions.opinions import Comparison

    comparison = Comparison(engine.sample(event.target, SAMPLE_ROWS), engine.search, event.names)
    for selector in selectors:
        with progress(f"Selecting with {selector}"):
            opinion = comparison.opinion(selector, redundancy)
        yield opinion


def explain(
    source: FilesOrState,
    feature: Annotated[tuple[str, ...], Option("COL", "Explain only this feature.")] = (),
    json: Json = False,
) -> None:
    """Say why each feature is selected, or why it is not."""
    engine, targets = source.open()
    for target in targets:
        reasons = {reason.name: reason for reason in engine.explain(target)}
        for name in feature:
            if name not in reasons:
                advice = did_you_mean(name, reasons)
                raise SettingsError(f"{name} is not a feature of {target}.{advice}")
        asked = [reasons[name] for name in feature or reasons]
        if json:
            for reason in asked:
                show_json({"target": target, **asdict(reason)})
        else:
            views.heading(engine.events[target])
            views.reasons(target, asked)
            views.leak_advice(engine.events[target])


def report(
    source: FilesOrState,
    output: Annotated[Path, Option("PAGE", "The page to write.")] = Path("report.html"),
) -> None:
    """Write one self-contained HTML page that explains the key features in plain words."""
    check_page(output)
    engine, targets = source.open()
    views.left_out(engine.columns())
    if source.files:
        with progress("Replaying as a stream"):
            history = source.replayed(engine)
    else:
        from stream_fs.store.status import read_history

        history = read_history(source.state or "")
    write_report(output, engine, targets, history, files=source.files, header=not source.no_header)


def check_page(page: Path) -> None:
    """Refuse, before any work is done, what cannot be written or could be someone's records."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise SettingsError("--output must name a file that ends in .html.")
    if not page.parent.is_dir():
        raise SettingsError(f"There is no directory {page.parent} to write the page in.")


def write_report(
    page: Path,
    engine: "Engine",
    targets: Sequence[str],
    history: Sequence[Event],
    *,
    files: Sequence[str] = (),
    header: bool = True,
) -> None:
    if files:
        names = shlex.join(Path(file).name for file in files)
        commands = [f"stream-fs report {names} --config settings.toml"]
    else:
        commands = [
            "stream-fs run <the same input> --config settings.toml --state state",
            "stream-fs report --state state",
        ]
    with progress("Writing the report"):
        from stream_fs.report.page import render

        settings = settings_file.dump(engine.reading, engine.search, header=header)
        html = render(
            engine, targets, history, replayed=bool(files), commands=commands, settings=settings
        )
    try:
        page.write_text(html, encoding="utf-8")
    except OSError as error:
        raise SettingsError(f"{page} cannot be written: {error.strerror}.") from None
    say("Wrote ", (str(page), "bold"), ". Open it in a browser.")
