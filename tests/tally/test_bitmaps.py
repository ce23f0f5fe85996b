import numpy as np

from stream_fs.engine import Engine
from stream_fs.model.settings import Reading
from stream_fs.tree import tree
from tests.engines import follow, records


def test_branches_counted_from_bitmaps_equal_scanned_ones_and_catch_up_alike(monkeypatch):
    random, rows = np.random.default_rng(0), np.arange(3001)
    a, b, late, y = random.integers(2, size=(4, len(rows)))
    columns = {"id": rows % 2800, "a": a, "b": a + b, "late": np.where(rows < 900, None, late)}
    stream = records(columns | {"y": np.where(rows % 7, y, None)})

    def answers(fewest_rows):
        monkeypatch.setattr(tree, "FEWEST_ROWS", fewest_rows)
        engine, found = Engine(Reading(("y",), key="id")), []
        for part in (stream[:2700], stream[2700:2900], stream[2900:]):
            follow(engine, part, len(part))
            if len(part) == 200:
                engine.tree.prune(engine.tree.shape)
            counts = engine.counts("y")
            for target, given in [(3, [0]), (3, [1]), (3, [2]), (3, [0, 1]), (2, [0]), (3, [])]:
                found.append(np.array(counts.tests(target, given)))
                found.append(np.array(counts.test(0, target, given[1:])).repeat(4, axis=1))
        return found

    packed = []
    monkeypatch.setattr(tree.Bitmaps, "fill", _noting(tree.Bitmaps.fill, packed))
    scanned = answers(10**9)
    assert not packed
    np.testing.assert_allclose(answers(0), scanned, atol=1e-9)
    assert len(packed) >= 8


def _noting(function, calls):
    return lambda *arguments: calls.append(function(*arguments))
