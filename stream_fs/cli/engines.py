"""An engine that holds the records of some files, or those of a state directory."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_fs.cli.options import Without, option_names
from stream_fs.cli.settings_file import typed
from stream_fs.cli.terminal import progress
from stream_fs.model.errors import SettingsError
from stream_fs.model.options import Option, flag
from stream_fs.model.results import Event
from stream_fs.model.settings import Cluster, Reading, Search
from stream_fs.service.config import Files, NoHeader, name_of

if TYPE_CHECKING:
    from stream_fs.engine import Engine

log = logging.getLogger(__name__)

_REPLAY_BATCHES = 20


@dataclass(frozen=True, kw_only=True)
class FileInput:
    """Files, and how to read them."""

    ctx: typer.Context
    files: Files = ()
    reading: Annotated[Reading, Without("message_key")]
    no_header: NoHeader = False

    def counted(self, search: Search) -> "Engine":
        from stream_fs.sources.files.reader import read_files

        records = 0
        with progress("Reading") as advance:
            batches = read_files(
                self.files,
                self.reading,
                header=not self.no_header,
                on_progress=lambda *done: advance(records, *done),
            )
            from stream_fs.engine import Engine  # The files are read in a thread meanwhile.
            from stream_fs.service.driver import Driver, Step
            from stream_fs.service.field_checks import check_fields

            driver = Driver(Engine(self.reading, search, name_of(self.files[0])), reselect=False)
            for batch in batches:
                driver.apply(Step(batch))
                records = driver.read
        check_fields(driver.engine, records)
        return driver.engine

    def selected(self, search: Search, cluster: Cluster) -> "Engine":
        """An engine that has selected from all the records. Workers last as long as the command."""
        if not self.files:
            raise SettingsError("Name a FILE to read.")
        if not self.reading.targets:
            raise SettingsError(
                "Name the outcome with --target. `stream-fs inspect` lists the columns."
            )
        if cluster.workers:
            from stream_fs.cluster.files import shared_out
            from stream_fs.service.field_checks import check_fields

            with progress("Reading"):
                shared = shared_out(
                    self.files,
                    self.reading,
                    search,
                    cluster,
                    header=not self.no_header,
                )
                engine: Engine = self.ctx.with_resource(shared)
            check_fields(engine, sum(vars(engine.totals).values()) - engine.totals.rejected)
        else:
            engine = self.counted(search)
        with progress("Selecting"):
            events = engine.select()
        from stream_fs.service.outcome_checks import outcome_warnings

        for warning in outcome_warnings(engine):
            log.warning("%s", warning)
        if self.reading.positive and any(event.status == "constant_outcome" for event in events):
            log.warning("Check --positive. `stream-fs inspect` lists the outcome's values.")
        return engine

    def replayed(self, whole: "Engine") -> list[Event]:
        """The events that the files of `whole` give as a stream. A pipe cannot be read again."""
        from stream_fs.engine import Engine
        from stream_fs.service.driver import Driver, Step
        from stream_fs.sources.files.reader import file_readers

        if not all(file != "-" and Path(file).is_file() for file in self.files):
            return []
        totals = whole.totals
        size = max(100, -(-(totals.counted + totals.expired + totals.replaced) // _REPLAY_BATCHES))
        driver = Driver(Engine(whole.reading, whole.search, whole.name))
        readers = file_readers(self.files, self.reading, header=not self.no_header)
        return [
            event
            for reader in readers
            for batch in reader.batches(size, None)
            for event in driver.apply(Step(batch))
        ]


@dataclass(frozen=True, kw_only=True)
class FilesOrState(FileInput):
    search: Search
    state: Annotated[Path | None, Option("DIR", "A state directory to read, in place of FILE.")] = (
        None
    )

    def open(self) -> "tuple[Engine, Sequence[str]]":
        """The engine, and the outcomes that were asked about."""
        if self.files and typed(self.ctx, "state"):
            raise SettingsError("Give either a FILE or --state, not both.")
        if self.files and Path(self.files[0]).is_dir():
            raise SettingsError(
                f"{self.files[0]} is a directory. Give a state directory as --state."
            )
        if self.files:
            return self.selected(self.search, Cluster()), self.reading.targets
        if self.state is None:
            raise SettingsError("Give a FILE with --target, or --state DIR.")

        for name in option_names(FileInput, Search):
            if name != "target" and typed(self.ctx, name):
                raise SettingsError(
                    f"{flag(name)} applies to a FILE. A state directory keeps the settings that "
                    "`stream-fs run` was given."
                )
        from stream_fs.store.state import load_engine
        from stream_fs.store.status import read_status

        if read_status(self.state).sharded:
            from stream_fs.cluster.stored import load_summed

            engine: Engine = load_summed(self.state)
        else:
            engine = load_engine(self.state)
        targets = self.reading.targets or engine.reading.targets
        for target in targets:
            if target not in engine.latest:
                held = ", ".join(engine.latest) or "none yet"
                raise SettingsError(f"{self.state} has no result for {target}. It has: {held}.")
        return engine, targets
