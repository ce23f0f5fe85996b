"""The fit and its tests, against plain arithmetic on the dense design."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from stream_fs.adjusted import drift
from stream_fs.adjusted.adjustment import Adjustment
from stream_fs.adjusted.grades import MOST_GRADES, grade
from tests.blanket.wards import looked_at, near
from tests.engines import chance


def adjustment_of(columns, members):
    engine = looked_at(columns)
    study = engine.study("y")
    adjustment = Adjustment(study.graded(10**6), study.counts.candidates.tolist(), drift.Order())
    adjustment.admit(study.counts.index[name] for name in members)
    adjustment.fit()
    return adjustment, study.counts.index


def dense(terms):
    return np.hstack([term.basis[term.grades] for term in terms])


def least_deviance(X, y, ridge):
    def deviance(beta):
        eta = X @ beta
        value = 2 * (np.logaddexp(0, eta) - y * eta).sum() + ridge @ beta**2
        return value, 2 * (X.T @ (special.expit(eta) - y) + ridge * beta)

    return optimize.minimize(deviance, np.zeros(X.shape[1]), jac=True, method="BFGS")


@pytest.fixture(scope="module")
def columns():
    random = np.random.default_rng(0)
    age, ward = random.normal(size=3000), random.integers(4, size=3000)
    drug = chance(random, age)
    y = chance(random, 0.8 * age + 0.3 * ward + 0.5 * drug - 1.5)
    return {"age": age.round(2), "ward": np.array(list("abcd"))[ward], "drug": drug, "y": y}


def test_the_fit_is_the_optimum_of_the_penalised_likelihood(columns):
    model = adjustment_of(columns, ["age", "ward", "drug"])[0].model
    X = dense(model.terms)
    best = least_deviance(X, columns["y"], np.ones(X.shape[1]))
    np.testing.assert_allclose(X @ model.estimates()[0].coefficients, X @ best.x, atol=2e-3)


@pytest.mark.parametrize("members", [["age", "ward"], ["age", "ward", "drug"]])
def test_the_statistic_is_the_deviance_that_the_feature_saves(columns, members):
    adjustment, index = adjustment_of(columns, members)
    X = dense(term for term in adjustment.model.terms if index["drug"] not in term.features)
    ridge, y = np.ones(X.shape[1]), columns["y"]
    larger = least_deviance(np.column_stack([X, columns["drug"]]), y, np.append(ridge, 0))
    saved = least_deviance(X, y, ridge).fun - larger.fun
    test = adjustment.evidence(index["drug"])
    assert (test.statistic, test.df) == (pytest.approx(saved, rel=0.005), 1)
    assert test.log_p == pytest.approx(stats.chi2.logsf(test.statistic, 1))


def test_without_members_it_is_the_table_s_g2(columns):
    adjustment, index = adjustment_of(columns, [])
    table = stats.contingency.crosstab(columns["drug"], columns["y"]).count
    g2 = stats.chi2_contingency(table, correction=False, lambda_=0).statistic
    assert adjustment.evidence(index["drug"]).statistic == pytest.approx(g2, rel=0.02)


def test_five_copies_of_each_stay_are_no_more_evidence_than_one(columns):
    once, index = adjustment_of(columns, ["age", "ward"])
    copied = {name: np.tile(values, 5) for name, values in columns.items()}
    fivefold, _ = adjustment_of(
        copied | {"patient_id": np.tile(np.arange(3000), 5)}, ["age", "ward"]
    )
    statistics = [each.evidence(index["drug"]).statistic for each in (once, fivefold)]
    assert statistics[1] == pytest.approx(statistics[0], rel=0.05)


@pytest.mark.parametrize("outcome", ["yes or no", "classes", "number"])
def test_p_values_of_proxies_are_not_too_small(outcome):
    random = np.random.default_rng(0)
    cause = random.normal(size=2000)
    y = {
        "yes or no": chance(random, cause + 0.3 * cause**2 - 1),
        "classes": np.array(list("abc"))[chance(random, cause) + chance(random, 0 * cause)],
        "number": cause + random.normal(size=2000) * np.exp(0.4 * cause),
    }[outcome]
    proxies = {f"proxy_{k}": np.exp(near(cause, 0.7, random)).round(2) for k in range(400)}
    adjustment, index = adjustment_of({"cause": cause, **proxies, "y": y}, ["cause"])
    p = np.exp([adjustment.evidence(index[name]).log_p for name in proxies])
    assert 0.01 < (p < 0.05).mean() < 0.07
    assert p.min() > 1e-4


def test_grades_keep_numbers_in_order_and_common_words_apart():
    numbers = np.concatenate([[np.nan], np.linspace(9, 0, 1000), np.full(400, np.nan)])
    counts = np.concatenate([[1], np.full(1000, 5), np.arange(400) + 2])
    grades, scale = grade(numbers, counts, missing=0)
    assert (np.diff(grades[1:1001].astype(int)) <= 0).all()
    assert (np.diff(scale.numbers) > 0).all()
    assert int(grades.max()) + 1 == scale.size <= MOST_GRADES
    words = np.bincount(grades)[grades[1001:]]
    assert (words[-150:] == 1).all()
    assert (words[:150] > 1).all()
    assert (grades == grades[0]).sum() == 1


def test_change_points_are_found_to_the_record():
    random = np.random.default_rng(0)
    grades = random.integers(1, 9, size=50_000).astype(np.uint8)
    grades[12_345:20_001] = 0
    assert drift.jumps(grades) == {12_345, 20_001}
