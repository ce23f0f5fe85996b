"""Runs the `stream-fs` command, in this process or in its own."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass

from stream_fs.cli import main


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self) -> list[dict]:
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def stream_fs(*arguments) -> Result:
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            return Result(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("The command returned with no exit code.")


def spawned(*arguments, python=(), **options) -> Result:
    command = [sys.executable, *python, "-m", "stream_fs", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    return Result(done.returncode, done.stdout, done.stderr)
