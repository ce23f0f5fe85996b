"""Results go to standard output and progress to standard error, in colour only on a terminal.

Everything printed passes through `text`, so names and values are never markup or escape codes.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from stream_fs.model.phrases import printable

Part = str | tuple[str, str]
"""Some text, or some text and its style."""
Advance = Callable[[int, int | None, int | None], None]
"""Takes the records so far, and how much of the input is done and how much there is, if known."""

_UNWRAPPED = 100_000


def text(*parts: Part) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(words), style) for words, style in styled))


def say(*parts: Part) -> None:
    _console().print(text(*parts))


def show_json(value: Mapping[str, Any]) -> None:
    print(json.dumps(value), flush=True)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Part]], *, right: Sequence[int] = ()
) -> None:
    """`right` lists the columns of numbers. Names are folded, never cut, on a narrow terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        justify: Any = "right" if index in right else "left"
        table.add_column(text(title), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(text, row))
    console = _console()
    with console.capture() as captured:
        console.print(Padding(table, (1, 0, 1, 2), expand=False))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress(description: str) -> Iterator[Advance]:
    """A bar with the rate and the time left, which is gone when the work is done."""
    if not sys.stderr.isatty():
        yield lambda records, done, total: None
        return

    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[count]}", markup=False),
        TimeRemainingColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(printable(description), total=None, count="")

        def advance(records: int, done: int | None, total: int | None) -> None:
            rate = records / (bar.tasks[0].elapsed or 1)
            count = f"{records:,} records, {rate:,.0f} a second"
            bar.update(task, completed=done, total=total, count=count)

        yield advance


def _console() -> Console:
    """Lines are wrapped for a terminal, but left whole for a program to read."""
    return Console(width=None if sys.stdout.isatty() else _UNWRAPPED, highlight=False)
