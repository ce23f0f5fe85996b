"""Small tables with known causes, and short ways to select from them."""

import numpy as np
import pandas as pd

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.frames.arrays import from_frame


def near(cause, correlation, random):
    return correlation * cause + np.sqrt(1 - correlation**2) * random.normal(size=len(cause))


def idle(rows, count, random):
    return {f"idle_{k}": random.normal(size=rows).round(2) for k in range(count)}


def looked_at(columns, search=None, target="y", **reading):
    """An engine that has taken one look at a frame, or at some columns."""
    engine = Engine(Reading((target,), **reading), search or Search())
    engine.add(from_frame(pd.DataFrame(columns), engine.reading))
    engine.select()
    return engine


def event_of(columns, search=None, target="y", **reading):
    return looked_at(columns, search, target, **reading).events[target]


def found(columns, search=None, **reading):
    return set(event_of(columns, search, **reading).names)


def reasons_of(columns, target="y", **reading):
    engine = looked_at(columns, target=target, **reading)
    return {reason.name: reason for reason in engine.explain(target)}
