"""Whole commands, from the start of the process to its end."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.peers.r import rscript
from benchmarks.scenarios.public import network
from benchmarks.tables import geomean, table
from stream_fs import patients

_OUTCOMES = 3
_BNLEARN = """
suppressMessages({library(data.table); library(bnlearn)})
given <- commandArgs(TRUE)
records <- fread(given[1], stringsAsFactors = TRUE, showProgress = FALSE)
records <- setDF(lapply(records, as.factor))
cat(learn.mb(records, given[2], method = "inter.iamb"))
"""
# A child's peak memory starts from its parent's, so a small parent stands in between.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run() -> str:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        selecting = [_small(scratch)]
        for net, words in (("alarm", False), ("alarm", True), ("andes", False)):
            selecting.append(_large(scratch, net, words))
        scaling = _report_scaling(scratch)
    return "\n\n".join(
        [
            "## Whole commands",
            "Wall time of `stream-fs select` with its kernels cached. The small file gives the "
            f"median of nine runs, taken in turn with the peer's. Large files give the geometric "
            f"mean over {_OUTCOMES} outcomes, beside an R script that calls `fread` and then "
            "bnlearn's `learn.mb` with `inter.iamb`.",
            table(["File", "Beside", "Ours", "Peer", "Ratio", "Target"], selecting),
            "`stream-fs report` on a CSV of generated patients, widened with columns of noise. "
            "Ten times the input should cost at most about ten times as much.",
            table(
                ["Rows", "Features", "Time", "Peak memory", "Growth in time", "In memory"], scaling
            ),
        ]
    )


def _python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _select(file: Path, target: str) -> float:
    return _seconds(partial(_python, "-m", "stream_fs", "select", file, "--target", target))


def _small(scratch: Path) -> list[str]:
    file = patients.write_csv(scratch / "small.csv", 1_000, late_from=0)
    imports = "import numpy, numba, polars"
    pairs = [
        (_select(file, patients.OUTCOME), _seconds(partial(_python, "-c", imports)))
        for _ in range(10)
    ]
    ours, peer = map(median, zip(*pairs[1:], strict=True))
    times = [f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.1f} times as long"]
    return ["1,000 generated patients", f"`{imports}`", *times, "at most 3, goal 2"]


def _large(scratch: Path, name: str, words: bool) -> list[str]:
    net, file = network(name), scratch / "large.csv"
    frame = pl.from_numpy(net.sample(1_000_000, 0), schema=list(net.names), orient="row")
    if words:
        frame = frame.select(pl.all().cast(pl.String).str.replace("^", "state_"))
    frame.write_csv(file)
    _python("-m", "stream_fs", "inspect", file)  # Both sides find the file in the page cache.
    outcomes = [
        net.names[(2 * i + 1) * len(net.names) // (2 * _OUTCOMES)] for i in range(_OUTCOMES)
    ]
    ours = geomean([_select(file, outcome) for outcome in outcomes])
    peer = geomean(
        [
            _seconds(partial(rscript, "bnlearn", _BNLEARN, str(file), outcome))
            for outcome in outcomes
        ]
    )
    times = [f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f} times as fast"]
    what = f"1M rows of `{name}`, as {'words' if words else 'integers'}"
    return [what, "`fread` and bnlearn", *times, "at least 2, goal 4"]


def _report_scaling(scratch: Path) -> list[list[str]]:
    sizes = [(20_000, 30), (200_000, 30), (20_000, 300)]
    _report(scratch, 2_000, 30)  # Compiles the re-evaluators' kernels, if need be.
    costs = [_report(scratch, *size) for size in sizes]
    return [
        [
            *(f"{count:,}" for count in size),
            f"{cost[0]:.1f} s",
            f"{cost[1]:,.0f} MB",
            *(f"{now / first:.1f} times" for now, first in zip(cost, costs[0], strict=True)),
        ]
        for size, cost in zip(sizes, costs, strict=True)
    ]


def _report(scratch: Path, rows: int, features: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    file = patients.write_csv(scratch / "stays.csv", rows, late_from=0)
    frame = pl.read_csv(file).drop(patients.IDENTIFIER)
    noise = np.random.default_rng(0).normal(size=(rows, features + 1 - frame.width)).round(2)
    frame.hstack(pl.from_numpy(noise, orient="row")).write_csv(file)
    command = ("report", file, "--target", patients.OUTCOME, "--output", scratch / "report.html")
    start = time.perf_counter()
    kilobytes = _python("-c", _PEAK, sys.executable, "-m", "stream_fs", *command).split()[-1]
    return time.perf_counter() - start, int(kilobytes) / 1024
