"""Streams generated patients through the real service, and checks the result against the truth."""

import tempfile
import threading
from pathlib import Path
from typing import Annotated

from stream_fs.cli import views
from stream_fs.cli.analysis import check_page, write_report
from stream_fs.cli.terminal import Part, progress, say, show_table
from stream_fs.model.errors import SettingsError
from stream_fs.model.options import Option
from stream_fs.model.results import Event
from stream_fs.model.settings import Reading
from stream_fs.service import logs
from stream_fs.service.config import RunConfig

RECORDS = 20_000
_BATCH_SIZE = 250


def demo(
    output: Annotated[Path, Option("PAGE", "The report to write.")] = Path("stream-fs-demo.html"),
    save_records: Annotated[
        Path | None, Option("FILE", "Keep the generated patients, as a new CSV file.")
    ] = None,
) -> None:
    """Stream generated patients whose causal graph is known, with no broker, and write a report."""
    from stream_fs import patients
    from stream_fs.service import loop
    from stream_fs.store.state import load_engine
    from stream_fs.store.status import read_history

    check_page(output)
    if save_records and (save_records.exists() or not save_records.parent.is_dir()):
        raise SettingsError("--save-records must name a new file in a directory that exists.")
    logs.configure(level="WARNING")
    say(f"Streaming {RECORDS:,} generated stays. What bears on ", (patients.OUTCOME, "bold"), "?")
    say(f"The field {patients.LATE_CAUSE} is only recorded after the first {patients.LATE_FROM:,}.")
    say()
    with tempfile.TemporaryDirectory() as scratch:
        file = patients.write_csv(save_records or Path(scratch, "stays.csv"), RECORDS)
        config = RunConfig(
            state=Path(scratch, "state"),
            reading=Reading(targets=(patients.OUTCOME,)),
            name="Generated hospital stays",
            files=(str(file),),
            batch_size=_BATCH_SIZE,
            reevaluate_every=None,
        )
        with progress("Streaming") as advance:
            status = loop.run(
                config,
                on_event=lambda event: views.change(event, label="  "),
                on_progress=lambda now: advance(*now),
                stop=threading.Event(),  # So Ctrl-C ends the demo, and not only its stream.
            )
        _compare(status.events[0], patients.KEY_FEATURES)
        engine = load_engine(config.state)
        write_report(output, engine, [patients.OUTCOME], read_history(config.state))


def _compare(event: Event, truth: dict[str, str]) -> None:
    rows: list[list[Part]] = [
        [
            (name, "cyan"),
            truth.get(name, ("not a key feature", "red")),
            ("found", "green") if name in event.names else ("missed", "red"),
        ]
        for name in dict.fromkeys((*truth, *event.names))
    ]
    show_table(["feature", "in the true graph", "stream-fs"], rows)
    found = len(truth.keys() & event.names)
    wrong = len(event.names) - found
    say(f"Found {found} of the {len(truth)} true key features, and {wrong or 'no'} false ones.")
