import numpy as np
import pandas as pd
import pytest

from stream_fs.model.settings import Search
from tests.blanket.wards import idle, near, reasons_of
from tests.engines import chance, engine_of


def explained(search=None):
    random, n = np.random.default_rng(0), 8000
    cause, noise, other, ordered, taken = random.integers(2, size=(5, n))
    lab, level = random.integers(3, size=(2, n))
    y = chance(random, 2 * cause + ordered + 0.8 * (level - 1) * taken - 1.5)
    columns = {
        "cause": cause,
        "cause_copy": cause,
        "proxy": cause ^ (random.random(n) < 0.2),
        "noise": noise,
        "seldom": np.where(noise, (np.arange(n) % 1500 == 0).astype(int), None),
        "ordered": np.where(ordered, lab, None),
        "level": np.where(taken, level, None),
        "other": other,
        "effect": chance(random, 1.5 * y + 2 * other - 2),
        "same": [1] * n,
        "private": noise,
        "y": y,
    }
    engine = engine_of(columns, search, exclude=("private",))
    engine.select()
    return {reason.name: reason for reason in engine.explain("y")}


@pytest.fixture(scope="module")
def reasons():
    return explained()


def test_every_column_has_a_verdict(reasons):
    assert {name: (reason.verdict, reason.left_out_as) for name, reason in reasons.items()} == {
        **dict.fromkeys(["cause", "ordered", "level", "other", "effect"], ("selected", None)),
        **dict.fromkeys(["cause_copy", "proxy"], ("explained_away", None)),
        "noise": ("independent", None),
        "seldom": ("too_little_data", None),
        "same": ("left_out", "constant"),
        "private": ("left_out", "excluded"),
    }


def test_what_explains_a_feature_away_and_what_could_stand_in(reasons):
    assert reasons["proxy"].explained_by == ("cause",)
    assert reasons["cause"].stand_ins == ("cause_copy",)
    assert reasons["effect"].stand_ins == ()


def test_whether_the_value_matters_or_that_it_was_measured(reasons):
    signals = [reasons[name].signal for name in ("cause", "ordered", "level")]
    assert signals == ["value", "measured", "value"]


def test_a_feature_that_matters_only_beside_another(reasons):
    assert (reasons["other"].only_with, reasons["cause"].only_with) == (("effect",), ())


def test_a_feature_that_only_a_bound_keeps_out_says_so():
    assert explained(Search(max_features=1))["effect"].left_out_as == "max_features"
    assert explained(Search(min_information=0.08))["ordered"].left_out_as == "min_information"


def test_an_unrelated_cause_is_no_stand_in_however_thin_the_strata():
    random = np.random.default_rng(0)
    causes = {f"cause{i}": random.integers(5, size=3000) for i in range(14)}
    y = chance(random, 0.35 * (sum(causes.values()) - 28))
    engine = engine_of(causes | {"y": y}, Search(max_features=5))
    engine.select()
    assert [reason.stand_ins for reason in engine.explain("y")] == [()] * 14


def test_a_clear_relation_that_misses_the_bar_among_many_features_is_called_related():
    random = np.random.default_rng(0)
    sepsis, y = (
        np.repeat([1, 1, 0, 0], [23, 134, 242, 3601]),
        np.repeat([1, 0, 1, 0], [23, 134, 242, 3601]),
    )
    order = random.permutation(4000)
    flags = {f"flag_{k}": random.random(4000) < 0.1 for k in range(326)}
    reason = reasons_of({"sepsis": sepsis[order], **flags, "y": y[order]})["sepsis"]
    assert reason.verdict == "related"
    assert 1 < reason.effect.low < (23 / 134) / (242 / 3601) < reason.effect.high


@pytest.mark.parametrize(("rows", "verdict"), [(500, "related"), (30_000, "explained_away")])
def test_a_proxy_is_explained_away_only_when_the_records_rule_an_effect_out(rows, verdict):
    random = np.random.default_rng(0)
    cause = random.normal(size=rows)
    proxy = near(cause, 0.8, random) > 0
    reason = reasons_of({"cause": cause, "proxy": proxy, "y": chance(random, 1.5 * cause)})["proxy"]
    assert reason.verdict == verdict
    assert reason.effect.low < 1 < reason.effect.estimate < reason.effect.high


@pytest.mark.parametrize(("rows", "verdict"), [(200, "too_little_data"), (30_000, "independent")])
def test_noise_is_independent_only_when_the_records_rule_an_effect_out(rows, verdict):
    random = np.random.default_rng(0)
    noise, y = random.integers(2, size=(2, rows))
    assert reasons_of({"noise": noise, "y": y})["noise"].verdict == verdict


def test_a_treatment_with_an_odds_ratio_of_1_3_is_not_explained_away():
    random = np.random.default_rng(1)
    columns = idle(3000, 60, random)
    treated = chance(random, columns["idle_0"])
    y = chance(random, columns["idle_0"] + np.log(1.3) * treated - 1)
    assert reasons_of(columns | {"treated": treated, "y": y})["treated"].verdict == "related"


def test_right_heart_catheterisation_is_not_explained_away(data):
    table = pd.read_csv(data / "rhc.csv.gz")
    leaks = ("*dte", "death", "survial_d30", "adld3p")
    assert reasons_of(table, "death_d30", exclude=leaks)["rhc"].verdict in ("selected", "related")


def test_the_intervals_of_noise_cover_no_effect_with_many_classes():
    random, rows = np.random.default_rng(0), 4000
    reasons = reasons_of(idle(rows, 100, random) | {"y": random.choice(list("abcdefgh"), rows)})
    assert np.mean([reason.effect.low > 1 for reason in reasons.values() if reason.effect]) <= 0.1
