from collections import Counter
from itertools import product
from math import log

import numpy as np
import pytest

from stream_fs.opinions.su_msu import REDUNDANCIES, rank
from stream_fs.stats.information import entropy, uncertainty
from tests.opinions.samples import names, sample_of


def H(*columns):
    counts = Counter(zip(*columns, strict=True)).values()
    return -sum(n / len(columns[0]) * log(n / len(columns[0])) for n in counts)


def msu(*columns):
    return len(columns) / (len(columns) - 1) * (1 - H(*columns) / sum(map(H, columns)))


def information(a, b, *given):
    return H(a, *given) + H(b, *given) - H(a, b, *given) - (H(*given) if given else 0)


def plain_ranking(columns, score):
    ranking = {}
    while left := sorted(set(columns) - set(ranking)):
        scores = {name: score(name, list(ranking)) for name in left}
        best = max(scores, key=scores.get)
        ranking[best] = scores[best]
    return ranking


def table(seed):
    random = np.random.default_rng(seed)
    a, b, c, d = (random.integers(levels, size=300) for levels in (2, 3, 4, 5))
    y = np.where(random.random(300) < 0.8, (a + b) % 3, c % 3)
    echo = np.where(random.random(300) < 0.7, b, d)
    return {"a": a, "b": b, "c": c, "d": d, "echo": echo}, y


def ranked(columns, y, redundancy):
    return {pick.name: pick.score for pick in rank(sample_of(columns, y).counts(), 99, redundancy)}


def test_entropy_and_su_by_hand():
    assert entropy([[2, 2, 0], [1, 1, 2], [4, 0, 0], [0, 0, 0]]) / log(2) == pytest.approx(
        [1, 1.5, 0, 0]
    )
    # f has two bits, one of which is y: SU = 2 · 1 / (2 + 1).
    assert ranked({"f": [0, 1, 2, 3]}, [0, 0, 1, 1], "joint") == {"f": pytest.approx(2 / 3)}
    assert uncertainty(0, 0) == uncertainty(0, 0, variables=3) == 0


def test_xor_has_msu_of_a_half():
    a, b, y = np.array(list(product((0, 1), repeat=3))).T
    assert msu(a, b, a ^ b) == pytest.approx(0.5)
    # None tells anything of y, so each score is minus the MSU with those before it.
    assert ranked({"a": a, "b": b, "c": a ^ b}, y, "joint") == pytest.approx(
        {"a": 0, "b": 0, "c": -0.5}
    )


def test_the_outcome_aware_score_by_hand():
    # y is two bits. Each feature is one of them, SU = 2 · 1 / (1 + 2), and the copy adds nothing.
    high, low = np.array(list(product((0, 1), repeat=2)) * 10_000).T
    found = ranked({"high": high, "high again": high, "low": low}, 2 * high + low, "outcome")
    assert list(found) == ["high", "low", "high again"]
    assert list(found.values()) == pytest.approx([2 / 3, 2 / 3, 0], abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_joint_score_agrees_with_plain_counting(seed):
    columns, y = table(seed)

    def score(name, chosen):
        together = [columns[other] for other in (*chosen, name)]
        return msu(columns[name], y) - (msu(*together) if chosen else 0)

    found, expected = ranked(columns, y, "joint"), plain_ranking(columns, score)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_outcome_aware_score_agrees_with_plain_counting(seed):
    columns, y = table(seed)
    counts = sample_of(columns, y).counts()

    def chance(name, *given):
        """The count tree's own tests check this expectation."""
        f, given = counts.index[name], [counts.index[other] for other in given]
        return counts.test(f, counts.outcome, given).df[0] / (2 * len(y))

    def score(name, chosen):
        f = columns[name]
        overlaps = [
            information(f, columns[s]) - information(f, columns[s], y) + chance(name, s)
            for s in chosen
        ]
        return 2 * (information(f, y) - max(overlaps, default=chance(name))) / (H(f) + H(y))

    found, expected = ranked(columns, y, "outcome"), plain_ranking(columns, score)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-7)


def test_many_levels_earn_nothing_by_chance():
    random = np.random.default_rng(0)
    flag = random.integers(2, size=200)
    y = np.where(random.random(200) < 0.3, flag, random.integers(2, size=200))
    counts = sample_of({"flag": flag, "code": random.integers(60, size=200)}, y).counts()
    assert names(rank(counts, 1, "outcome")) == ["flag"]
    assert names(rank(counts, 1, "joint")) == ["code"]


@pytest.mark.parametrize("redundancy", REDUNDANCIES)
def test_constants_are_never_ranked(redundancy):
    assert list(ranked({"same": [7] * 4, "f": [0, 0, 1, 1]}, [0, 1, 0, 1], redundancy)) == ["f"]
    assert ranked({"f": [0, 0, 1, 1]}, [0, 0, 0, 0], redundancy) == {}
