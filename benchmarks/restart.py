"""How soon the service is consuming again on a large state, and how much memory it holds."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.scenarios.feeds import KEY, OUTCOME, messages, stays
from benchmarks.tables import table
from stream_fs.store.status import read_status
from stream_fs.stream import Stream
from tests.broker import Broker
from tests.service.ward import COMMAND, Ward

BATCH = 100_000
LATER = 20_000


def restart(ward: Ward, held: int, options: list[str]) -> tuple[float, int]:
    """Seconds from launch to the first stored batch, and the most bytes held."""
    ward.send(messages(stays(LATER, held)))
    command = [*COMMAND, *ward.arguments("--batch-size", "1000", "--log-level", "error", *options)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as service:
        try:
            while ward.metrics().get(("records_read_total",), 0) <= held:
                assert service.poll() is None
                time.sleep(0.05)
            seconds = time.perf_counter() - began
            ward.await_read(held + LATER)
            memory = Path(f"/proc/{service.pid}/status").read_text()
        finally:
            service.kill()
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", memory)[0]) * 1024


def run(records: int = 10_000_000) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as home, Broker(Path(home)) as broker:
        for name, key in {"plain": None, "keyed": KEY}.items():
            ward = Ward(broker, name, Path(home, name))
            ward.create()
            with Stream(OUTCOME, state=ward.state, key=key) as stream:
                for first in range(0, records, BATCH):
                    stream.add(stays(BATCH, first))
            del stream
            options = ["--key", key] if key else []
            runs = [restart(ward, records + turn * LATER, options) for turn in range(3)]
            seconds, memory = sorted(s for s, _ in runs)[1], max(m for _, m in runs)
            disk = read_status(ward.state).disk_bytes
            rows.append([name, f"{seconds:.1f}", f"{memory / 1e9:.2f}", f"{disk / 1e9:.2f}"])
    header = ["Records", "Seconds (target 5)", "Peak memory, GB (target 2)", "Disk, GB"]
    return (
        "## Restart\n\n"
        f"With {records:,} records of 40 fields stored (14 of them measurements), the time from "
        "launching `stream-fs run` to its first new batch being stored and selected. The median of "
        "three starts, two of them after `kill -9`, with the state in the page cache.\n\n"
        + table(header, rows)
    )
