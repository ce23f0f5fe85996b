import doctest
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from stream_fs import BnRoughSelector, SettingsError, SuMsuSelector


@pytest.fixture
def wine():
    return load_wine(return_X_y=True, as_frame=True)


@pytest.mark.parametrize(
    "module",
    ["estimators.su_msu", "estimators.bn_rough", "stats.information", "opinions.points"],
)
def test_docstring_examples(module):
    result = doctest.testmod(import_module(f"stream_fs.{module}"))
    assert result.attempted and not result.failed


def test_su_msu_takes_its_size_from_the_curve(wine):
    selector = SuMsuSelector().fit(*wine)
    scores = {point.size: point.score for point in selector.curve_}
    assert list(scores) == [*range(1, 11), 12, 13]
    assert 3 <= len(selector.selected_) <= 7
    assert scores[len(selector.selected_)] > max(scores.values()) - 0.005 > scores[2]
    assert (
        selector.selected_
        == SuMsuSelector(max_features=13).fit(*wine).selected_[: len(selector.selected_)]
    )


def test_su_msu_of_a_given_size_is_cross_validated_on_request(wine):
    assert SuMsuSelector(max_features=4).fit(*wine).curve_ == ()
    selector = SuMsuSelector(max_features=4, cv=3, classifier=DummyClassifier()).fit(*wine)
    assert len(selector.selected_) == len(selector.scores_) == 4
    assert [point.score for point in selector.curve_] == [0.5] * 4


def test_the_joint_score_is_another_ranking(wine):
    aware, joint = (
        SuMsuSelector(max_features=6, redundancy=kind).fit(*wine) for kind in ("outcome", "joint")
    )
    assert aware.selected_[0] == joint.selected_[0] == "flavanoids"
    assert aware.selected_ != joint.selected_


@pytest.mark.parametrize(
    "selector",
    [
        SuMsuSelector(redundancy="msu"),
        SuMsuSelector(cv=1),
        SuMsuSelector(max_features=0.5),
        BnRoughSelector(max_records=0),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(selector, wine):
    with pytest.raises(SettingsError, match=repr(selector).partition("(")[2].partition("=")[0]):
        selector.fit(*wine)


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize("categorical", [False, True])
def test_bn_rough_keeps_few_features_and_the_accuracy(load, categorical):
    X, y = load(return_X_y=True)
    if categorical:
        X = np.column_stack([pd.qcut(column, 4, labels=False) for column in X.T])
    model = [OneHotEncoder() if categorical else StandardScaler(), LogisticRegression()]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    everything = cross_validate(make_pipeline(*model), X, y, cv=folds)
    pipeline = make_pipeline(BnRoughSelector(categorical=categorical), *model)
    chosen = cross_validate(pipeline, X, y, cv=folds, return_estimator=True)
    assert max(fitted[0].get_support().mean() for fitted in chosen["estimator"]) <= 0.6
    assert chosen["test_score"].mean() >= everything["test_score"].mean() - 0.03


@pytest.mark.parametrize(("load", "least"), [(load_wine, 0.95), (load_breast_cancer, 0.9)])
def test_bn_rough_recovers_labels_from_among_candidates(load, least):
    X, y = load(return_X_y=True)
    recovered = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        unsure = random.permutation(len(y)) < len(y) // 2
        decoys = (y + random.integers(1, y.max() + 1, len(y))) % (y.max() + 1)
        labels = [{*pair} for pair in zip(y, np.where(unsure, decoys, y), strict=True)]
        selector = BnRoughSelector(max_features=1).fit(X, labels)
        recovered += [*(selector.classes_[selector.label_confidence_.argmax(axis=1)] == y)[unsure]]
    assert np.mean(recovered) >= least


@pytest.mark.parametrize("container", [list, pd.Series])
def test_confidences_line_up_with_the_caller_s_rows_and_labels(container):
    X = np.random.default_rng(0).normal(size=(300, 3))
    truth = np.where(X[:, 1] > 0, "Viral", "bacterial")
    X[[0, 1], 1], X[4] = (2, -2), np.nan
    y = [["Viral", "bacterial"], ("fungal", "bacterial"), None, [], ["Viral"], *truth[5:].tolist()]

    selector = BnRoughSelector(max_records=100).fit(X, container(y))

    assert selector.classes_.tolist() == ["Viral", "bacterial", "fungal"]
    first, second, *unlabelled, single = selector.label_confidence_[:5]
    assert first[0] > 0.9 and first[2] == 0 and first.sum() == pytest.approx(1)
    assert second[1] > 0.5 and second[0] == 0
    assert np.isnan(unlabelled).all()
    assert single.tolist() == [1, 0, 0]
    assert (selector.classes_[selector.label_confidence_[5:].argmax(axis=1)] == truth[5:]).all()

    lower, upper = selector.lower_approximation_, selector.upper_approximation_
    assert lower.shape == upper.shape == (100, 3)
    assert (X[selector.rows_[lower[:, 0]], 1] > 0).all()
    assert upper[X[selector.rows_, 1] > 0, 0].all()
    assert (lower <= upper).all()
    assert 0 < selector.dependency_ == lower.sum() / 100 == (upper.sum(axis=1) == 1).mean()


def test_classes_are_the_caller_s_own_or_a_continuous_outcome_s_bins(wine):
    X, y = wine
    assert BnRoughSelector().fit(X, 10 - 4 * y).classes_.tolist() == [2, 6, 10]
    assert BnRoughSelector().fit(X, y == 1).classes_.dtype == bool
    selector = BnRoughSelector().fit(X.drop(columns="flavanoids"), X.flavanoids)
    assert selector.selected_[0] == "total_phenols"
    assert len(selector.classes_) == 4 and selector.classes_[0].startswith("<")


def test_a_code_for_an_unknown_label_is_no_class():
    X, unknown = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 7 == 0
    fitted = BnRoughSelector().fit(X, np.where(unknown, -9, X[:, 0] > 0))
    assert fitted.classes_.tolist() == [0, 1]
    assert np.array_equal(np.isnan(fitted.label_confidence_[:, 0]), unknown)
