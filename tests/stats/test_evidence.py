import math

import numpy as np
import pytest
from scipy import stats

from stream_fs.stats.chance import log_chi2_tail
from stream_fs.stats.counts import Shape
from stream_fs.tally.sample import counts_of
from tests.engines import engine_of


def counted(*columns, ordered=False):
    levels = np.column_stack(columns).astype(np.uint8)
    arity = levels.max(axis=0).astype(int) + 1
    return counts_of(
        levels, [str(i) for i in range(len(arity))], Shape(arity, arity, arity * ordered)
    )


def first_against_last(*columns, ordered=False):
    counts = counted(*columns, ordered=ordered)
    tests = counts.test(0, counts.outcome, range(1, counts.outcome))
    return tests._make(np.ravel(column)[0] for column in tests)


def plain_g2(x, y, strata):
    total = 0.0
    for stratum in np.unique(strata):
        table = stats.contingency.crosstab(x[strata == stratum], y[strata == stratum]).count
        total += stats.chi2_contingency(table, correction=False, lambda_=0).statistic
    return total


def test_a_table_that_can_be_worked_by_hand():
    x, y = np.repeat([0, 0, 1, 1], [30, 10, 10, 30]), np.repeat([0, 1, 0, 1], [30, 10, 10, 30])
    test = first_against_last(x, y)
    assert test.g2 == pytest.approx(2 * (60 * math.log(30 / 20) + 20 * math.log(10 / 20)))
    assert test.log_p == pytest.approx(stats.chi2.logsf(test.g2, 1), rel=0.05)


@pytest.mark.parametrize(("rows", "strata"), [(30, 1), (300, 40), (40_000, 3)])
def test_g2_is_the_plain_sum_over_strata_for_every_feature(rows, strata):
    random = np.random.default_rng(rows)
    X = random.integers(2 + np.arange(70) % 5, size=(rows, 70))
    z, y = random.integers(strata, size=rows), random.integers(3, size=rows)
    found = counted(*X.T, z, y).tests(71, [70]).g2
    for feature in (0, 4, 63, 64, 69):
        assert found[feature] == pytest.approx(plain_g2(X[:, feature], y, z), abs=1e-6)


@pytest.mark.parametrize(("rows", "share"), [(12, 0.5), (60, 0.2), (400, 0.02), (400, 0.3)])
def test_df_is_the_mean_of_g2_over_all_tables_with_these_margins(rows, share):
    a, b = rows // 3, max(round(rows * share), 1)
    x, mean = np.arange(rows) < a, 0.0
    for k in range(max(0, a + b - rows), min(a, b) + 1):
        y = (np.arange(rows) >= a - k) & (np.arange(rows) < a - k + b)
        mean += stats.hypergeom.pmf(k, rows, a, b) * plain_g2(x, y, np.zeros(rows))
    assert first_against_last(x, y).df == pytest.approx(mean, rel=2e-3)


@pytest.mark.parametrize(
    ("rows", "strata", "levels", "rate"),
    [
        (5000, (2, 2), 3, 0.4),
        (1000, (20, 15), 4, 0.4),
        (3000, (6, 5), 4, 0.02),
        (300, (9, 9), 9, 0.5),
    ],
    ids=["dense", "sparse", "2% outcome", "sparse with many levels"],
)
@pytest.mark.parametrize("ordered", [False, True])
def test_the_false_positive_rate_is_kept(rows, strata, levels, rate, ordered):
    """Both the features and the outcome depend on the strata, and not on each other."""
    random, p = np.random.default_rng(0), []
    for _ in range(10):
        z = random.integers(strata, size=(rows, 2))
        y = random.random(rows) < rate * (0.5 + z[:, 0] % 2)
        X = random.integers(levels, size=(rows, 400))
        X = np.where(random.random(X.shape) < 0.3, z[:, :1] % levels, X)
        p.extend(np.exp(counted(*X.T, *z.T, y, ordered=ordered).tests(402, [400, 401]).log_p[:400]))
    assert 0.015 < np.mean(np.array(p) < 0.05) < 0.058
    assert np.mean(np.array(p) < 0.005) < 0.008


def test_pooling_finds_a_consistent_effect_in_pairs_and_is_mcnemar_s_test():
    pairs, discordant = np.repeat(np.arange(300), 2), 200
    x = np.tile([0, 1], 300)
    y = np.where(pairs < discordant, x, 1 - x)
    test = first_against_last(x, pairs // 20, pairs % 20, y)
    assert test.g2 == pytest.approx(test.df)
    assert test.excess + 1 == pytest.approx((200 - 100) ** 2 / 300, rel=0.12)
    assert test.log_p < math.log(1e-6)


def test_a_trend_is_seen_sooner_in_ordered_levels():
    random = np.random.default_rng(1)
    x = random.integers(10, size=1500)
    y = random.random(1500) < 0.3 + 0.02 * x
    assert first_against_last(x, y, ordered=True).log_p < first_against_last(x, y).log_p - 3


def test_one_coincidence_has_its_exact_mid_p():
    x, y = np.arange(400) == 0, np.arange(400) < 4
    assert first_against_last(x, y).log_p == pytest.approx(math.log(4 / 400 / 2))


def test_a_copy_of_the_condition_adds_nothing():
    z, y = np.random.default_rng(0).integers(3, size=(2, 500))
    assert first_against_last(z, z, (z + (y == 0)) % 3)[:3] == (0, 0, 0)


def test_a_combination_that_never_occurs_is_passed_over():
    x, a, b, y = np.random.default_rng(0).integers(2, size=(4, 500))
    b = b & a
    assert first_against_last(x, a, b, y).g2 == pytest.approx(plain_g2(x, y, 2 * a + b))


def test_memory_follows_the_occupied_cells():
    counts = counted(*np.random.default_rng(0).integers(20, size=(9, 1000)))
    assert np.isfinite(counts.tests(8, range(1, 8)).log_p).all()
    assert counts.tree.nbytes < 200_000


@pytest.mark.parametrize("df", [1, 2.5, 30, 5000])
@pytest.mark.parametrize("times", [0.01, 0.9, 1.1, 1.5])
def test_the_tail_agrees_with_scipy(df, times):
    assert log_chi2_tail(df * times, df) == pytest.approx(
        stats.chi2.logsf(df * times, df), abs=1e-8
    )


def test_the_tail_does_not_underflow():
    assert log_chi2_tail(1e6, 2.0) == pytest.approx(-5e5)


def test_another_outcome_that_is_seldom_known_is_tested_where_it_is():
    """Margins beyond a table's own total would be looked up outside the table of moments."""
    y = np.arange(5000) % 2
    z = [int(row % 3 == 0 or row % 8 == 0) if row < 40 else None for row in range(5000)]
    whole, known = (
        engine_of({"y": y[:rows], "z": z[:rows]}, targets=("y", "z")).counts("y")
        for rows in (5000, 40)
    )
    ours, theirs = (c.tests(c.outcome, ()) for c in (whole, known))
    assert ours.g2[1] == pytest.approx(theirs.g2[1]) and ours.g2[1] > 0
    assert ours.log_p[1] == pytest.approx(theirs.log_p[1])
