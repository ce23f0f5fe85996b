"""An engine that holds the records of some files, or those of a state directory."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from stream_fs.cli.options import Files, MaybeState, RecordOptions, SearchOptions, Selector
from stream_fs.cli.settings_file import typed
from stream_fs.cli.terminal import progress
from stream_fs.cluster.settings import Fleet
from stream_fs.model.errors import SettingsError
from stream_fs.model.results import Event
from stream_fs.model.settings import Reading, Search
from stream_fs.service.config import name_of

if TYPE_CHECKING:
    from stream_fs.engine import Engine

log = logging.getLogger(__name__)

_REPLAY_BATCHES = 20


def counted(files: Sequence[str], reading: Reading, search: Search, *, header: bool) -> "Engine":
    from stream_fs.sources.files.reader import read_files

    records = 0
    with progress("Reading") as advance:
        batches = read_files(
            files, reading, header=header, on_progress=lambda *done: advance(records, *done)
        )
        from stream_fs.engine import Engine  # The files are read in a thread meanwhile.
        from stream_fs.service.driver import Driver
        from stream_fs.service.source import Step

        driver = Driver(Engine(reading, search, name_of(files[0])), reselect=False)
        for batch in batches:
            driver.apply(Step(batch))
            records = driver.read
    check_names(driver.engine, records)
    return driver.engine


def check_names(engine: "Engine", records: int) -> None:
    from stream_fs.service.outcomes import check_fields

    check_fields(engine, records)


def selected(
    files: Sequence[str] | None, records: RecordOptions, search: Search, fleet: Fleet | None = None
) -> "Engine":
    """An engine that has taken one look at these files. Workers last as long as the command."""
    reading = records.reading()
    if not files:
        raise SettingsError("Name a FILE to read.")
    if not reading.targets:
        raise SettingsError(
            "Name the outcome with --target. `stream-fs inspect` lists the columns."
        )
    if fleet is None:
        engine = counted(files, reading, search, header=not records.no_header)
    else:
        from stream_fs.cluster.files import shared_out

        with progress("Reading"):
            shared = shared_out(files, reading, search, fleet, header=not records.no_header)
            engine = records.ctx.with_resource(shared)
        check_names(engine, sum(vars(engine.totals).values()) - engine.totals.rejected)
    with progress("Selecting"):
        events = engine.select()
    if reading.positive and any(event.status == "constant_outcome" for event in events):
        log.warning("Check --positive. `stream-fs inspect` lists the outcome's values.")
    return engine


def replayed(files: Sequence[str], whole: "Engine", *, header: bool) -> list[Event]:
    """The events that the files of `whole` give as a stream. A pipe cannot be read again."""
    from stream_fs.engine import Engine
    from stream_fs.service.driver import Driver
    from stream_fs.service.source import Step
    from stream_fs.sources.files.reader import FileReader

    if not all(file != "-" and Path(file).is_file() for file in files):
        return []
    totals = whole.totals
    size = -(-(totals.counted + totals.expired + totals.replaced) // _REPLAY_BATCHES)
    driver = Driver(Engine(whole.reading, whole.search, whole.name))
    return [
        event
        for file in files
        for batch in FileReader(file, whole.reading, header=header).batches(max(size, 100), None)
        for event in driver.apply(Step(batch))
    ]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Either files and how to read them, or a state directory."""

    files: Files = None
    state: MaybeState = None
    records: RecordOptions
    selector: Selector = "g2"
    search: SearchOptions

    def open(self) -> "tuple[Engine, Sequence[str]]":
        """The engine, and the outcomes that were asked about."""
        ctx = self.records.ctx
        if self.files and typed(ctx, "state"):
            raise SettingsError("Give either a FILE or --state, not both.")
        if self.files and Path(self.files[0]).is_dir():
            raise SettingsError(
                f"{self.files[0]} is a directory. Give a state directory as --state."
            )
        if self.files:
            engine = selected(self.files, self.records, self.search.search(self.selector))
            return engine, engine.reading.targets
        if self.state is None:
            raise SettingsError("Give a FILE with --target, or --state DIR.")

        fixed = [field.name for field in (*fields(self.records), *fields(self.search))]
        for name in (*fixed, "selector"):
            if name != "target" and typed(ctx, name):
                raise SettingsError(
                    f"--{name.replace('_', '-')} applies to a FILE. A state directory keeps the "
                    "settings that `stream-fs run` was given."
                )
        from stream_fs.store.state import load_engine
        from stream_fs.store.status import read_status

        if read_status(self.state).sharded:
            from stream_fs.cluster.stored import load_summed

            engine = load_summed(self.state)
        else:
            engine = load_engine(self.state)
        targets = self.records.target or engine.reading.targets
        for target in targets:
            if target not in engine.events:
                held = ", ".join(engine.events) or "none yet"
                raise SettingsError(f"{self.state} has no result for {target}. It has: {held}.")
        return engine, targets
