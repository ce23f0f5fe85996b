from math import dist, log, sqrt

import numpy as np
import pytest

from stream_fs.opinions.bn_rough import graded, radius, redundancy
from stream_fs.opinions.neighbourhoods import approximations, neighbours
from stream_fs.opinions.points import Points

LINE = np.array([[0, 0.1, 0.3, 0.45, 0.7, 1]], np.float32)
CLASSES = np.array([0, 0, 0, 1, 1, 1])


def plain_neighbourhoods(columns, is_category, delta):
    """Each record's neighbourhood, itself included. A category is spelled out one-hot."""
    spelled = [
        np.eye(5)[column.astype(int)] / sqrt(2) if category else column[:, None]
        for column, category in zip(columns, is_category, strict=True)
    ]
    records = np.hstack(spelled)
    return [[j for j, b in enumerate(records) if dist(a, b) <= delta] for a in records]


def test_a_worked_example():
    # Within 0.22 the neighbourhoods are {0, 1}, {0, 1, 2}, {1, 2, 3}, {2, 3}, {4} and {5}.
    lower, upper = approximations(LINE, CLASSES, 2, 0.22)
    assert [np.flatnonzero(side).tolist() for side in lower.T] == [[0, 1], [4, 5]]
    assert [np.flatnonzero(side).tolist() for side in upper.T] == [[0, 1, 2, 3], [2, 3, 4, 5]]

    # A constant leaves dependency at 4/6. A flag that parts records 2 and 3 adds the other 2/6.
    candidates = np.array([[0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0]], np.float32)
    friends, strangers = neighbours(LINE, candidates, CLASSES, 0.22)
    assert friends.tolist() == [[1, 2, 1, 0, 0, 0]] * 2
    assert strangers.tolist() == [[0, 0, 1, 1, 0, 0], [0] * 6]

    # Five imaginary neighbours stand behind the real ones, half of them in each class.
    shares = [3.5 / 6, 4.5 / 7, 3.5 / 7, 2.5 / 6, 0.5, 0.5]
    assert graded(friends, strangers, CLASSES)[0] == pytest.approx([log(s) for s in shares])


def test_the_radius_follows_the_spread_of_the_chosen_numbers_alone():
    values = np.array([[0, 0, 1, 1], [0, 3, 1, 2], [0, 0, 0, 1]], np.float32)
    points = Points(values, np.array([True, False, True]))
    assert radius(points, []) == radius(points, [1]) == pytest.approx(sqrt(0.1))
    assert radius(points, [0, 1, 2]) == pytest.approx(sqrt(0.1 + 0.7 * (1 / 4 + 3 / 16)))


def test_redundancy_is_the_share_of_a_feature_that_the_kept_one_tells():
    fine, coarse, other = np.array([[0, 1, 2, 3], [0, 0, 1, 1], [0, 1, 0, 1]], np.uint8)
    assert redundancy(coarse, fine) == pytest.approx(1)
    assert redundancy(fine, coarse) == pytest.approx(0.5)
    assert redundancy(other, coarse) == pytest.approx(0)


@pytest.mark.parametrize("records", [1, 2, 45])
@pytest.mark.parametrize(("held", "delta"), [(0, 0.3), (1, 0.0), (2, 0.5), (4, 1.2)])
def test_they_agree_with_a_plain_search_of_all_pairs(records, held, delta):
    random = np.random.default_rng(records + held)
    is_category = np.arange(held + 35) % 3 == 1
    shape = (len(is_category), records)
    columns = np.where(is_category[:, None], random.integers(5, size=shape), random.random(shape))
    columns, classes = columns.astype(np.float32), random.integers(3, size=records)

    friends, strangers = neighbours(columns[:held], columns[held:], classes, delta)

    for c in range(35):
        used = [*range(held), held + c]
        near = plain_neighbourhoods(columns[used], is_category[used], delta)
        own = [sum(classes[ones] == classes[i]) for i, ones in enumerate(near)]
        assert (friends[c] + 1).tolist() == own
        assert (friends[c] + 1 + strangers[c]).tolist() == list(map(len, near))
    lower, upper = approximations(columns[used], classes, 4, delta)
    assert lower.tolist() == [[all(classes[ones] == k) for k in range(4)] for ones in near]
    assert upper.tolist() == [[any(classes[ones] == k) for k in range(4)] for ones in near]
