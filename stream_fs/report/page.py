"""Fills the page's templates."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

import jinja2
from markupsafe import Markup

from stream_fs import __version__
from stream_fs.engine import Engine
from stream_fs.model import phrases
from stream_fs.model.results import TIME_NAME, Event
from stream_fs.report import charts, stability
from stream_fs.report.disclosure import about
from stream_fs.report.findings import gather
from stream_fs.report.medians import FEWEST_PATIENTS


def render(
    engine: Engine,
    targets: Sequence[str],
    history: Sequence[Event],
    *,
    replayed: bool,
    commands: Sequence[str],
    settings: str,
) -> str:
    """The page. `history` is a stream's events or, if `replayed`, those of a file read as one.

    `commands` make this page again, given a file that holds `settings`.
    """
    outcomes = [gather(engine, target, history) for target in targets]
    totals = {fate: about(count) for fate, count in asdict(engine.totals).items()}
    # Without the rare classes' records, or the outcome's table would give their number away.
    if rare := max(outcome.event.records - outcome.records for outcome in outcomes):
        common = engine.totals.counted - rare
        totals["counted"] = about(common) if common else "withheld"

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(about=about, shell=shlex.quote)
    templates.globals.update(charts=charts, phrases=phrases, halves=stability.HALVES)
    templates.globals.update(time_name=TIME_NAME, fewest_for_median=FEWEST_PATIENTS)
    with charts.style():
        return templates.get_template("page.html").render(
            name=engine.name,
            outcomes=outcomes,
            totals=totals,
            patient=next((column.name for column in engine.columns() if column.is_patient), None),
            replayed=replayed,
            commands=commands,
            settings=settings.split("\n"),
            date=datetime.now(UTC).date(),
            version=__version__,
        )


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return phrases.printable(value)
    return value
