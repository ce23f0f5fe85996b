import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from stream_fs.model.opinion import Pick
from stream_fs.opinions.sampling import shuffled, stratified
from stream_fs.opinions.validation import Folds, auc, sizes_up_to, sufficient_size
from tests.opinions.samples import noise, sample_of


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_auc_agrees_with_scikit_learn(random):
    labels = random.integers(3, size=50)[:, None] == np.arange(3)
    leanings = (labels + random.normal(size=labels.shape)).round()
    assert auc(labels, leanings) == pytest.approx(roc_auc_score(labels, leanings))


def test_selection_inside_each_fold_gives_noise_no_credit(random):
    def most_correlated(part, aside=()):
        strength = abs(np.corrcoef(part.labels[:, 1], part.numbers.T)[0, 1:])
        return [Pick(part.names[feature], 0) for feature in np.argsort(-strength)[:10]]

    sample = sample_of(noise(random, 150, 1_000), random.integers(2, size=150))
    folds = Folds(sample)
    assert folds.scores(folds.choose(most_correlated)).mean() == pytest.approx(0.5, abs=0.12)
    assert folds.scores([[pick.name for pick in most_correlated(sample)]] * 5).mean() > 0.72


@pytest.mark.parametrize("classifier", [None, LinearSVC(), DecisionTreeClassifier(max_depth=2)])
def test_a_rare_outcome_is_in_every_fold_and_does_not_flatter(classifier, random):
    outcome = np.arange(1_000) % 100 == 0
    columns = {"lab": random.normal(9 * outcome), "same": np.zeros(1_000, int)}
    folds = Folds(sample_of(columns, outcome), classifier=classifier)
    assert folds.scores([["lab"]] * 5).tolist() == [1] * 5
    assert folds.scores([["same", "lab"]] * 5, size=1).tolist() == [0.5] * 5


def test_tiny_classes_and_candidate_labels_are_not_scored():
    labels = [[1, 0, 0]] * 5 + [[0, 1, 0]] * 5 + [[0, 0, 1]] * 2 + [[1, 1, 0]] * 8
    sample = sample_of({"flag": [0] * 5 + [1] * 15}, labels)
    assert Folds(sample).scores([["flag"]] * 5).tolist() == [1] * 5
    assert not Folds(sample, 6).usable


def test_the_size_is_the_smallest_that_is_as_good_as_the_best():
    folds = np.array([0.6, 0.7, 0.8, 0.7, 0.7])
    luck = np.array([0.03, -0.02, 0.03, -0.02, 0.01])
    assert sufficient_size({1: folds, 2: folds + 0.01, 3: folds + 0.011}) == 2
    assert sufficient_size({1: folds, 2: folds + luck}) == 1
    assert [sizes_up_to(most) for most in (1, 3)] == [[1], [1, 2, 3]]
    assert sizes_up_to(25)[8:] == [9, 10, 12, 15, 20, 25]


def test_a_stratified_sample_keeps_rare_classes_whole(random):
    classes = random.permutation(np.repeat([0, 1, 2], [900, 7, 300]))
    assert np.bincount(classes[stratified(classes, 107)]).tolist() == [50, 7, 50]
    assert stratified(classes, None).tolist() == list(range(1_207))


def test_the_shuffle_ignores_the_order_of_rows_columns_and_levels(random):
    lab, ward, outcome = random.normal(size=200).round(), *random.integers(3, size=(2, 200))
    rows = random.permutation(200)
    first = shuffled(sample_of({"lab": lab, "ward": ward}, outcome))
    second = rows[shuffled(sample_of({"ward": -ward[rows], "lab": lab[rows]}, outcome[rows]))]
    for column in (lab, ward, outcome):
        assert column[first].tolist() == column[second].tolist()
