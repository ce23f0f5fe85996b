"""Samples made by hand, with no engine between the test and the formula, and small engines."""

import numpy as np

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.messages.decoder import from_records
from stream_fs.tally.sample import Sample


def sample_of(columns, labels):
    """Columns of floats are quantities, in quartiles, and others are categories.

    `labels` holds each record's class, or is a mask of records by candidate labels.
    """
    columns = {name: np.asarray(column) for name, column in columns.items()}
    numeric = np.array([column.dtype.kind == "f" for column in columns.values()], bool)
    labels = np.asarray(labels)
    if labels.ndim == 1:
        labels = labels[:, None] == np.arange(max(2, labels.max() + 1))
    numbers = [column for column in columns.values() if column.dtype.kind == "f"]
    return Sample(
        "y",
        tuple(columns),
        np.array([_levels(column) for column in columns.values()], np.uint8).T,
        numeric,
        np.array(numbers, np.float32).reshape(-1, len(labels)).T,
        tuple(f"class {number}" for number in range(labels.shape[1])),
        labels.astype(bool),
    )


def _levels(column):
    if column.dtype.kind != "f" or np.isnan(column).all():
        return np.unique(column, return_inverse=True)[1]
    cuts = np.nanquantile(column, [0.25, 0.5, 0.75])
    return np.where(np.isnan(column), 4, np.searchsorted(cuts, column))


def noise(random, records, features):
    return {f"noise {number}": random.normal(size=records) for number in range(features)}


def returning(random, features=20):
    """200 patients of 8 records each. Their outcome and their idle features never change."""
    columns = {f"trait {n}": random.integers(3, size=200) for n in range(features)}
    columns |= {"patient_id": 1_000 + np.arange(200), "y": random.integers(2, size=200)}
    rows = random.permutation(1_600) // 8
    return {name: column[rows] for name, column in columns.items()}


def engine_of_columns(columns, /, search=None, **reading):
    """The outcome is `y`."""
    engine = Engine(Reading(targets=("y",), **reading), search or Search())
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    engine.add(from_records([dict(zip(columns, row, strict=True)) for row in rows], engine.reading))
    return engine


def names(picks):
    return [pick.name for pick in picks]
