"""Forty-field hospital stays for the service's benchmarks."""

import numpy as np
import polars as pl

OUTCOME = "readmitted"
KEY = "encounter_id"


def stays(rows: int, first: int = 0, cause: int = 0) -> pl.DataFrame:
    """An identifier, 14 measurements, 8 counts, 16 categories and the outcome."""
    random = np.random.default_rng(first)
    labs = random.normal(100, 15, (14, rows)).round(1)
    counts = random.poisson(2, (8, rows))
    groups = random.integers(0, 3, (16, rows))
    risk = (labs[0] - 100) / 20 + (counts[0] - 2) / 3 + 2 * (groups[cause] == 0) - 1.5
    words = pl.Series(["down", "steady", "up"])
    return pl.DataFrame(
        {
            KEY: np.arange(first, first + rows),
            **{f"lab_{i}": values for i, values in enumerate(labs)},
            **{f"visits_{i}": values for i, values in enumerate(counts)},
            **{f"drug_{i}": words.gather(values) for i, values in enumerate(groups)},
            OUTCOME: (random.random(rows) < 1 / (1 + np.exp(-risk))).astype(np.int8),
        }
    )


def messages(frame: pl.DataFrame) -> list[bytes]:
    return frame.write_ndjson().encode().splitlines()
