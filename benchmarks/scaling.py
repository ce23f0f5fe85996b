"""What ten times the rows, or ten times the features, costs each selector."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.tables import table
from stream_fs import BnRoughSelector, CausalSelector, SuMsuSelector

SELECTORS = {
    "g2": CausalSelector(),
    "su-msu, 10 features": SuMsuSelector(max_features=10),
    "su-msu, with its curve": SuMsuSelector(),
    "bn-rough": BnRoughSelector(),
}
BASES = [(2_000, 200), (50_000, 40)]


class Cost(NamedTuple):
    seconds: float
    added: int
    """The most bytes that the process held during `fit`, beyond what it had before."""
    peak: int


def measure(selector, rows, features):
    """The cost of `fit`, in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, selector, rows, features).result()


def _measure(selector, rows, features):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, features), np.float32)
    y = random.logistic(size=rows) < X[:, :8] @ np.linspace(1.5, 0.5, 8)
    selector.fit(X[:1_000, :20], y[:1_000])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _peak(), time.process_time()
    selector.fit(X, y)
    return Cost(time.process_time() - start, _peak() - before, _peak())


def _peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def run():
    lines = []
    for name, selector in SELECTORS.items():
        for rows, features in BASES:
            base = measure(selector, rows, features)
            line = [
                name,
                f"{rows:,} x {features}",
                f"{base.seconds:.2f} s, {base.added / 1e6:.0f} MB",
            ]
            for size in ((10 * rows, features), (rows, 10 * features)):
                cost = measure(selector, *size)
                line += [f"{cost.seconds / base.seconds:.1f}", f"{cost.added / base.added:.1f}"]
            lines.append(line)
    header = [
        "Selector",
        "Rows x features",
        "Cost",
        "Rows: time",
        "memory",
        "Features: time",
        "memory",
    ]
    return (
        "## Ten times the input\n\n"
        "`fit` on normal numbers, eight of which cause the outcome, and how many times as much it "
        "takes with ten times the rows or ten times the features. Time is CPU time. Memory is what "
        "`fit` adds to the process at its peak. The target is about 10 or less.\n\n"
        + table(header, lines)
    )
