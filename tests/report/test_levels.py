"""Where the page cuts a number, the medians that it shows, and what neither gives away."""

import numpy as np
import pytest

from stream_fs.model.phrases import interval
from stream_fs.model.results import Effect
from stream_fs.model.settings import Column
from stream_fs.report import stability
from stream_fs.report.disclosure import POOLED, SMALL, may_show_effect
from stream_fs.report.findings import gather
from stream_fs.report.levels import refined
from stream_fs.report.medians import FEWEST_PATIENTS, Medians
from tests.opinions.samples import engine_of_columns, returning


@pytest.fixture
def random():
    return np.random.default_rng(0)


def temperature_panel(random, fever_rate=0.065, **reading):
    temperature = random.normal(37, 0.95, 12_000).round(1)
    rate = np.select([temperature < 35, temperature >= 39], [0.34, fever_rate], 0.065)
    died = (random.random(12_000) < rate).astype(int)
    engine = engine_of_columns({"temperature": temperature, "y": died}, **reading)
    engine.select()
    (key,) = gather(engine, "y", []).key_features
    return key.panels[0], temperature, died


def test_a_rare_extreme_has_its_own_level_counted_in_all_the_records(random, monkeypatch):
    monkeypatch.setattr(stability, "MOST_RECORDS", 2_000)
    panel, temperature, died = temperature_panel(random)
    cold = panel.rates[0]
    assert (cold.label, len(panel.rates)) == ("< 35", 5)
    assert cold.records == pytest.approx((temperature < 35).sum(), abs=5)
    assert cold.most == round(100 * died[temperature < 35].mean())
    assert panel.direction.startswith(f"{cold.text} when it is < 35, against ")


def test_risk_at_both_ends_is_said(random):
    direction = temperature_panel(random, fever_rate=0.3)[0].direction
    assert direction.startswith("High at both ends: ")
    assert "when it is < 35 and" in direction and "when it is ≥ 39, against" in direction


def test_the_users_cuts_are_kept(random):
    panel, *_ = temperature_panel(random, columns={"temperature": Column(cuts=(35.5, 38))})
    assert [rate.label for rate in panel.rates] == ["< 35.5", "35.5 to < 38", "≥ 38"]


@pytest.mark.parametrize("visits", [1, 15])
def test_chance_makes_no_cut(random, visits):
    for _ in range(40):
        patients = np.arange(3_000) // visits
        numbers, classes = random.normal(size=3_000), (random.random(3_000) < 0.3).astype(int)
        assert refined([0.0], numbers[patients], classes[patients], patients) == [0.0]


def test_no_cut_rests_on_a_small_count_or_on_few_patients(random):
    numbers = np.append(random.normal(37, 0.3, 20_000), random.normal(33, 0.3, 60))
    usual = (np.arange(20_000) % 100 == 0) & (numbers[:20_000] > 36.5)

    def cuts(deaths, patients):
        classes = np.append(usual, np.arange(60) < deaths).astype(int)
        whose = np.append(np.arange(20_000), 20_000 + np.arange(60) % patients)
        return refined([], numbers, classes, whose)

    assert [cuts(deaths, 60) for deaths in range(SMALL + 1)] == [[]] * (SMALL + 1)
    assert cuts(50, 60) == [34]
    assert cuts(50, SMALL) == []


def test_medians_are_near_the_true_ones_and_are_no_patients_value(random):
    levels = np.arange(2_000) % 2
    values = random.lognormal(7 + levels)
    (panel,) = Medians(values, np.arange(2_000)).panels(["a", "b"], levels, ["a", "b"])
    for level, rate in enumerate(panel.rates):
        assert rate.most == pytest.approx(np.median(values[levels == level]), rel=0.05)
        assert rate.low < np.exp(7 + level) < rate.high
        assert rate.low % 100 == rate.most % 100 == rate.high % 100 == 0


def test_returning_patients_widen_a_medians_interval(random):
    values, patients = random.normal(size=100).repeat(16), np.arange(1_600)
    by_record, by_patient = (Medians(values, whose).overall for whose in (patients, patients // 16))
    assert by_patient.high - by_patient.low > 2 * (by_record.high - by_record.low)


def test_a_group_of_few_patients_has_no_median(random):
    def labels(*sizes, visits=1):
        levels = np.repeat(np.arange(len(sizes)), sizes)
        medians = Medians(random.normal(levels), np.arange(len(levels)) // visits)
        return {rate.label for panel in medians.panels("abcd", levels, ()) for rate in panel.rates}

    assert labels(500, FEWEST_PATIENTS) == {"a", "b"}
    assert labels(500, FEWEST_PATIENTS - 1) == labels(500, 100, visits=5) == set()
    assert labels(500, 30, 30) == {"a", POOLED}


def test_an_effect_is_rounded_outwards_and_withheld_beside_a_small_cell():
    assert interval(Effect("odds_ratio", 1.3, 0.87, 1.92)) == "0.8 to 2.0"
    assert interval(Effect("odds_ratio", 9, 0.2, 400)) == "0.2 to over 10"
    assert may_show_effect(np.array([[900, 100], [400, 11], [3, 1], [0, 0]]))
    assert not any(may_show_effect(np.array([[9_000, 900], [40, n]])) for n in range(SMALL + 1))


def test_no_patient_is_in_both_halves(random):
    sample = engine_of_columns(returning(random)).sample("y")
    for half in stability.halves(sample):
        assert half.sum() == 800
        assert not {*sample.patients[half]} & {*sample.patients[~half]}
