"""The `stream-fs` command. Each command imports what it needs, so that `--help` loads little."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence

import typer.main

from stream_fs.cli.app import app
from stream_fs.cli.failures import reported
from stream_fs.service import logs


def main(arguments: Sequence[str] | None = None) -> None:
    # Importing numba makes a great many objects that live to the end. Searching them for garbage,
    # on the way and again at exit, would take a tenth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.unraisablehook = _interrupt_again
    logs.configure()
    with reported(lambda message: print(f"Error: {message}", file=sys.stderr)):
        typer.main.get_command(app).main(arguments, prog_name="stream-fs")


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer, and every import runs some."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)
