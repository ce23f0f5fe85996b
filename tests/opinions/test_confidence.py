from math import exp, pi, sqrt

import numpy as np
import pytest

from stream_fs.opinions.confidence import label_confidence
from stream_fs.opinions.points import scaled, to_points
from tests.opinions.samples import sample_of

nan = np.nan


def plain_confidence(sample):
    values, quantities = to_points(sample)
    result = np.zeros(sample.labels.shape)
    for i, label in zip(*np.nonzero(sample.labels), strict=True):
        everyone = len(sample.labels)
        weights = [row[label] / row.sum() + 1 / everyone for row in sample.labels]
        result[i, label] = sum(weights)
        for column, is_quantity in zip(values.astype(float), quantities, strict=True):
            if is_quantity:
                mean = np.average(column, weights=weights)
                variance = np.average((column - mean) ** 2, weights=weights)
                density = exp(-((column[i] - mean) ** 2) / 2 / variance) / sqrt(2 * pi * variance)
            else:
                density = np.average(column == column[i], weights=weights)
            result[i, label] *= density
    return result / result.sum(axis=1, keepdims=True)


def test_numbers_are_scaled_by_rank_and_a_missing_one_takes_the_middle():
    numbers = np.array([[3, 1, nan, 9000, 2, 4], [0, 0, 0, 0, 5, 7], [2, 2, 2, nan, 2, 2]])
    expected = [[0.5, 0, 0.5, 1, 0.25, 0.75], [0, 0, 0, 0, 2.5 / 3.5, 1], [0] * 6]
    assert scaled(numbers) == pytest.approx(np.array(expected))


def test_a_number_that_most_records_lack_is_read_by_its_levels():
    columns = {
        "seldom": [1.0, 2, nan, nan, nan],
        "ward": list("abcab"),
        "often": [3.0, 2, 1, 2, nan],
    }
    sample = sample_of(columns, [0, 1, 0, 1, 0])
    values, quantities = to_points(sample)
    assert quantities.tolist() == [False, False, True]
    assert values.tolist() == [[0, 3, 4, 4, 4], [0, 1, 2, 0, 1], [1, 0.5, 0, 0.5, 0.5]]
    assert to_points(sample, [2, 0]).values.tolist() == values[[2, 0]].tolist()


def test_a_worked_example():
    # With the shared record and the average one, the classes weigh 3.5 each, of which those with
    # a cough weigh 2 + 0.5 + 0.6 and 0 + 0.5 + 0.6.
    labels = [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [1, 1, 0]]
    confidence = label_confidence(sample_of({"cough": [1, 1, 0, 0, 1]}, labels))
    assert confidence == pytest.approx(np.array([*labels[:4], [3.1 / 4.2, 1.1 / 4.2, 0]]))


@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_a_plain_product(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=40)
    labels = (truth[:, None] == np.arange(4)) | (random.random((40, 4)) < 0.2)
    lab = np.where(random.random(40) < 0.2, nan, random.normal(truth))
    columns = {"lab": lab, "flag": (truth == 1) * 1.0, "ward": random.integers(4, size=40)}
    sample = sample_of(columns, labels)
    assert label_confidence(sample) == pytest.approx(plain_confidence(sample))


def test_many_features_do_not_underflow_and_constants_say_nothing():
    random = np.random.default_rng(0)
    truth = np.arange(60) % 2
    labels = (truth[:, None] == np.arange(2)) | (np.arange(60) < 10)[:, None]
    columns = {f"gene {number}": random.normal(3 * truth) for number in range(2_000)}
    sample = sample_of(columns | {"same": np.ones(60), "none": np.full(60, nan)}, labels)
    assert label_confidence(sample).argmax(axis=1).tolist() == truth.tolist()
