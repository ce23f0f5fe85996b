"""Short ways to fill an engine, and to take it through storage and back."""

import numpy as np

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.frames.arrays import from_frame
from stream_fs.sources.messages.decoder import from_records


def records(columns):
    lists = (np.asarray(column, object).tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def engine_of(columns, /, search=None, **reading):
    """An engine that holds these columns, of which `y` is the outcome."""
    engine = Engine(Reading(**{"targets": ("y",), **reading}), search or Search())
    engine.add(from_records(records(columns), engine.reading))
    return engine


def selected(columns, search=None, **reading):
    return engine_of(columns, search, **reading).select()[0]


def follow(engine, rows, size):
    """The events of a stream of records."""
    batches = (from_records(rows[i : i + size], engine.reading) for i in range(0, len(rows), size))
    return [event for batch in batches for event in engine.process(batch)]


def array_batch(engine, X, y):
    return from_frame(X, engine.reading, outcome=("y", y))


def chance(random, log_odds):
    return (random.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))).astype(int)


class Disk:
    """What a store does with an engine."""

    def __init__(self):
        self.chunks, self.head, self.branches = [], b"", None

    def save(self, engine, branches=True):
        unsaved = engine.unsaved()
        self.chunks = [*([] if unsaved.replace else self.chunks), *unsaved.chunks]
        self.head = unsaved.head
        self.branches = engine.branches() if branches else self.branches

    def reopen(self, engine, branches=True):
        self.save(engine, branches)
        reopened = Engine(engine.reading, engine.search, engine.name)
        reopened.load(self.head, self.chunks, self.branches)
        return reopened

    @property
    def content(self):
        return b"".join([*self.chunks, self.head, self.branches or b""])
