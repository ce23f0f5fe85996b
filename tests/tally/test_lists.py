import numpy as np
import pytest

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from tests.engines import chance, follow, records, selected


def stays(lists):
    """A cause among the first list's codes, as lists and as the same facts in 0/1 columns."""
    random = np.random.default_rng(0)
    flags = {f"{name}={code}": random.random(3000) < 0.3 for name in lists for code in "ABC"}
    y = chance(random, 2.0 * flags[f"{lists[0]}=B"] - 1.5)
    listed = {
        name: [[code for code in "ABC" if flags[f"{name}={code}"][row]] for row in range(3000)]
        for name in lists
    }
    return listed | {"y": y}, flags | {"y": y}


@pytest.mark.parametrize("lists", [["dx", "meds"], ["dx", "meds", "procedures", "allergies"]])
def test_several_lists_select_as_their_0_1_columns_do(lists):
    listed, flags = stays(lists)
    assert selected(listed).features == selected(flags).features
    assert selected(listed).names == ("dx=B",)


def test_a_second_list_that_joins_a_stream_loses_nothing_of_the_first():
    listed, flags = stays(["dx", "meds"])
    rows = records(listed)
    for row in rows[:1000]:
        del row["meds"]
    engine = Engine(Reading(("y",)))
    follow(engine, rows, 500)
    counts = engine.counts("y")
    assert counts.crosstabs()[counts.index["dx=B"], 1].sum() == flags["dx=B"].sum()
