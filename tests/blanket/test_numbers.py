"""Measurements, pairs and many causes."""

import numpy as np
import pytest

from stream_fs.model.settings import Search
from tests.blanket.wards import event_of, found, idle, near, reasons_of
from tests.engines import chance

STRICT = Search(alpha=0.001)
"""So that chance does not fail a test."""


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.mark.parametrize("rows", [3_000, 200_000])
def test_a_proxy_of_a_measured_cause_is_not_selected_at_any_size(random, rows):
    kidney = random.normal(size=rows)
    columns = {
        "creatinine": np.exp(0.4 * kidney).round(2),
        "urea": (30 + 8 * near(kidney, 0.9, random)).round(),
        "referred": near(kidney, 0.9, random) > 1,
    }
    event = event_of(columns | {"y": chance(random, 2 * columns["creatinine"] - 3.5)})
    assert event.names == ("creatinine",)


@pytest.mark.parametrize("rows", [8_000, 200_000])
@pytest.mark.parametrize("joint", ["ratio", "rule", "worst of three"])
def test_a_proxy_of_a_joint_effect_is_not_selected(random, rows, joint):
    a, b, c = random.normal(size=(3, rows)).round(1)
    effect = {
        "ratio": 3 * ((5 + a) / (5.5 + b.clip(-3)) - 1).clip(0, 1),
        "rule": 1.5 * ((a > 0) & (b > 0.5)),
        "worst of three": np.maximum.reduce([a, b, c]),
    }[joint]
    proxies = {
        "lab": (effect + 0.7 * random.normal(size=rows)).round(1),
        "alarm": (effect > 0.8) ^ (random.random(rows) < 0.1),
    }
    y = chance(random, 1.3 * effect - 2)
    selected = found({"a": a, "b": b, "c": c, **proxies, "y": y}, STRICT)
    assert selected == set("abc" if "three" in joint else "ab")


@pytest.mark.parametrize(("causes", "rows"), [(6, 5000), (25, 12_000)])
def test_a_score_that_sums_many_causes_does_not_hide_them(random, causes, rows):
    columns = idle(rows, causes, random)
    total = sum(columns.values())
    score = (total + random.normal(size=rows)).round(1)
    y = chance(random, 0.35 * total)
    assert found(columns | {"score": score, "y": y}, STRICT) == set(columns)


def test_nor_does_a_count_of_conditions(random):
    columns = {f"has_{k}": 1 * (random.random(20_000) < 0.25) for k in range(10)}
    total = sum(columns.values())
    count = total + (random.random(20_000) < 0.2)
    y = chance(random, 0.5 * total - 2)
    assert found(columns | {"count": count, "y": y}, STRICT) == set(columns)


@pytest.mark.parametrize("measured", [False, True])
def test_an_alarm_that_follows_two_signs_of_three_is_not_selected(random, measured):
    signs = random.normal(size=(3, 20_000)).round(2)
    columns = dict(zip("abc", signs if measured else signs > 0, strict=True))
    columns |= idle(20_000, 1, random)
    ill = (signs > 0.5 * measured).sum(axis=0) >= 2
    y = chance(random, 2 * ill + columns["idle_0"] - 2)
    alarm = chance(random, 5 * ill - 2.5)
    assert found(columns | {"alarm": alarm, "y": y}, STRICT) == set(columns)


@pytest.mark.parametrize("seed", range(4))
def test_a_flag_for_a_threshold_that_cuts_through_a_grade_is_not_selected(seed):
    random = np.random.default_rng(seed)
    lab = random.normal(size=12_000)
    flag, y = chance(random, 6 * (lab > 1.05) - 3), chance(random, 2.5 * (lab > 1.05) - 2)
    assert found({"lab": lab, "flag": flag, "y": y}, STRICT) == {"lab"}


def test_a_proxy_of_a_code_with_hundreds_of_levels_is_not_selected(random):
    codes, effects = random.zipf(1.3, 20_000) % 200, random.normal(size=200)
    proxy = effects[codes] + 0.5 * random.normal(size=20_000)
    columns = {"diagnosis": np.char.add("d", codes.astype(str)), "proxy": proxy}
    assert found(columns | {"y": chance(random, effects[codes] - 1)}, STRICT) == {"diagnosis"}


def test_a_cost_that_is_mostly_zero_has_causes_of_there_being_one_and_of_its_size(random):
    columns = idle(20_000, 5, random)
    cost = chance(random, columns["idle_0"] - 4) * random.lognormal(columns["idle_1"], 0.5)
    assert found(columns | {"y": cost}, STRICT) == {"idle_0", "idle_1"}


def test_risk_in_a_rare_extreme_or_at_both_ends_is_found(random):
    temperature = random.normal(37, 0.95, 4000).round(1)
    sodium = random.normal(140, 4, 4000).round()
    log_odds = -2.67 + 2 * (temperature < 35) + 1.6 * (abs(sodium - 140) > 7)
    columns = {"temperature": temperature, "sodium": sodium, **idle(4000, 30, random)}
    assert found(columns | {"y": chance(random, log_odds)}) == {"temperature", "sodium"}


def test_all_of_many_causes_are_found(random):
    columns = idle(50_000, 60, random)
    causes = list(columns)[:25]
    y = chance(random, 0.4 * sum(columns[cause] for cause in causes))
    assert found(columns | {"y": y}) == set(causes)


def test_all_of_many_yes_or_no_causes_are_found_although_their_strata_are_thin(random):
    columns = {f"flag_{k}": random.integers(2, size=10_000) for k in range(40)}
    causes = list(columns)[:25]
    y = chance(random, 0.6 * (sum(columns[cause] for cause in causes) - 12.5))
    assert found(columns | {"y": y}, STRICT) == set(causes)


@pytest.mark.parametrize("beside_numbers", [False, True])
def test_two_features_that_matter_only_together_are_found(random, beside_numbers):
    columns = {f"flag_{k}": random.integers(2, size=4000) for k in range(20)}
    y = chance(random, 1.0 * (columns["flag_3"] != columns["flag_11"]) - 1)
    reasons = reasons_of(columns | idle(4000, 5 * beside_numbers, random) | {"y": y})
    selected = {name: r.only_with for name, r in reasons.items() if r.verdict == "selected"}
    assert selected == {"flag_3": ("flag_11",), "flag_11": ("flag_3",)}


def test_two_numbers_that_matter_only_by_their_product_are_found(random):
    columns = idle(4000, 20, random)
    y = chance(random, 0.6 * columns["idle_2"] * columns["idle_9"])
    assert found(columns | {"y": y}) == {"idle_2", "idle_9"}


def test_a_numeric_outcome_is_tested_as_a_number(random):
    """What only moves the outcome within its top quartile is invisible to quartiles."""
    columns = idle(6000, 10, random) | {"complication": random.integers(2, size=6000)}
    days = np.exp(0.5 * columns["idle_0"] + random.normal(size=6000))
    days = np.where(days > np.quantile(days, 0.76), days * (1 + 3 * columns["complication"]), days)
    columns["proxy"] = near(columns["idle_0"], 0.9, random).round(2)
    assert found(columns | {"y": days.round(2)}) == {"idle_0", "complication"}


def test_a_cause_of_one_of_several_classes_is_found(random):
    columns = idle(5000, 10, random)
    columns["proxy"] = near(columns["idle_0"], 0.8, random).round(2)
    log_odds = [0 * columns["idle_0"], columns["idle_0"], 0.8 * columns["idle_1"] - 2.5]
    y = (np.column_stack(log_odds) + random.gumbel(size=(5000, 3))).argmax(axis=1)
    assert found(columns | {"y": np.array(["home", "rehab", "died"])[y]}) == {"idle_0", "idle_1"}


def test_a_weak_shift_of_an_ordered_outcome_is_found(random):
    columns = idle(3000, 10, random)
    y = np.digitize(0.09 * columns["idle_0"] + random.normal(size=3000), np.linspace(-1.6, 1.6, 13))
    assert found(columns | {"y": y}) == {"idle_0"}


def test_the_table_test_decides_for_categories_beside_a_number(random):
    """Three flags that matter only all together are beyond the additive model."""
    a, b, c = random.integers(2, size=(3, 6000))
    y = chance(random, 0.8 * a + 0.8 * b + 1.2 * (a ^ b ^ c) - 1.5)
    event = event_of({"a": a, "b": b, "c": c, **idle(6000, 3, random), "y": y})
    assert {feature.name: feature.test for feature in event.features} == dict.fromkeys("abc", "g2")


def test_the_size_and_the_added_information_can_be_bounded(random):
    columns = idle(5000, 6, random)
    y = chance(random, 1.2 * columns["idle_0"] + 0.7 * columns["idle_1"] + 0.25 * columns["idle_2"])
    assert len(found(columns | {"y": y})) == 3
    assert found(columns | {"y": y}, Search(max_features=1)) == {"idle_0"}
    assert found(columns | {"y": y}, Search(min_information=0.02)) == {"idle_0", "idle_1"}


def test_a_few_coincidences_in_rare_flags_select_nothing_for_a_rare_outcome():
    def any_found(random):
        flags = {f"flag_{k}": random.random(3000) < 0.004 for k in range(60)}
        return bool(found(flags | idle(3000, 2, random) | {"y": random.random(3000) < 0.01}))

    assert sum(any_found(np.random.default_rng(seed)) for seed in range(40)) <= 3
