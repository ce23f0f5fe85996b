"""The `stream-fs` command. Each command imports what it needs, so that `--help` loads little."""

import sys
from collections.abc import Sequence

import typer.main

from stream_fs.cli.app import app
from stream_fs.cli.failures import reported
from stream_fs.service import logs


def main(arguments: Sequence[str] | None = None) -> None:
    logs.configure()
    with reported(lambda message: print(f"Error: {message}", file=sys.stderr)):
        typer.main.get_command(app).main(arguments, prog_name="stream-fs")
