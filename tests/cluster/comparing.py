"""Records with something of every kind, and the check that shards add up to one process."""

import numpy as np


def stays(count, seed, *, late=False):
    random, records = np.random.default_rng(seed), []
    for _ in range(count):
        lab, visits, roll = random.normal(100, 15), int(random.poisson(2)), random.random(6)
        codes = [code for code, r in zip(("I21", "E11"), roll, strict=False) if r < 0.3]
        risk = (lab - 100) / 15 + visits / 2 + 1.5 * ("I21" in codes) - 2
        record = {
            "lab": lab if roll[2] < 0.9 else None,
            "visits": visits,
            "drug": ("none", "Low", "high")[int(3 * roll[3])],
            "ward": f"w{random.integers(30)}",
            "codes": codes,
            "y": "back" if roll[4] < 1 / (1 + np.exp(-risk)) else "home",
            "z": int(roll[5] < 0.2 + visits / 10),
        }
        records.append(record | ({"frailty": int(random.integers(4))} if late else {}))
    return records


def _figures(tests):
    return np.array(np.broadcast_arrays(*tests))


def assert_same_tables(summed, single):
    """Under the coordinator's codebook, every table and test is that of the single engine."""
    ours, theirs = summed.tally, single.tally
    ours.update()
    theirs.revise()
    assert summed.totals == single.totals
    names = [name for name in ours.columns.names if name in theirs.columns.index]
    assert set(ours.columns.names) - set(names) == set()
    mine = np.array([ours.columns.index[name] for name in names])
    its = np.array([theirs.columns.index[name] for name in names])
    theirs.adopt(its, ours.codebook.rules[mine])
    for target in summed.reading.targets:
        a, b = summed.counts(target), single.counts(target)
        assert a.records == b.records
        used = np.flatnonzero(np.isin(mine, a.candidates))
        for given in (used[:0], used[:1], used[:3], used[-2:], used[:5]):
            tables = a.table([*mine[given], a.outcome]), b.table([*its[given], b.outcome])
            assert [part.tolist() for part in tables[0]] == [part.tolist() for part in tables[1]]
            pairs = [(a.tests(a.outcome, mine[given].tolist()), mine)]
            pairs += [(b.tests(b.outcome, its[given].tolist()), its)]
            assert np.allclose(*(_figures(tests)[:, order] for tests, order in pairs), atol=1e-6)
            if len(given):
                one, *rest = mine[given].tolist()
                other, *others = its[given].tolist()
                tests = a.test(one, a.outcome, rest), b.test(other, b.outcome, others)
                assert np.allclose(*map(_figures, tests), atol=1e-6)
