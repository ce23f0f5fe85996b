import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from stream_fs.opinions.bn_rough import reduct
from tests.opinions.samples import names, noise, sample_of


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_significance_is_the_gain_in_the_mean_log_membership(random):
    # Alone, each record has 19 friends among 39. Given the flag it has them and no one else.
    classes = random.permutation(40) % 2
    (pick,) = reduct(sample_of({"flag": classes}, classes)).picks
    without = np.log((19 + 2.5) / (39 + 5))
    assert np.log((19 + 2.5) / (19 + 5)) - without == pytest.approx(pick.score, abs=0.03)


def test_a_feature_that_gains_nothing_at_first_is_tried_again(random):
    dose, gene = random.random(1_500) < 0.5, random.random(1_500) < 0.25
    columns = {"dose": dose, "gene": gene, **noise(random, 1_500, 5)}
    assert reduct(sample_of({"gene": gene}, dose ^ gene)).picks == ()
    assert names(reduct(sample_of(columns, dose ^ gene)).picks) == ["dose", "gene"]


def test_a_feature_that_a_kept_one_tells_is_dropped(random):
    weight = random.normal(size=800)
    columns = {"kilograms": weight, "pounds": 2.2 * weight, **noise(random, 800, 3)}
    assert names(reduct(sample_of(columns, weight > 0.3)).picks) == ["kilograms"]


def test_numbers_and_categories_are_found_together_for_a_rare_outcome(random):
    lab, ward = random.lognormal(sigma=2, size=30_000), random.integers(6, size=30_000)
    outcome = random.random(30_000) < 0.002 * (1 + 7 * (lab > 4)) * (1 + 7 * (ward == 3))
    found = reduct(sample_of({"lab": lab, "ward": ward, **noise(random, 30_000, 10)}, outcome))
    assert sorted(names(found.picks)) == ["lab", "ward"]
    assert len(found.rows) == 3_000
    assert found.classes.sum() == outcome.sum() < 400


def test_a_flag_of_one_patient_is_not_chosen(random):
    lab = random.normal(size=600)
    outcome = random.random(600) < 0.02 + 0.6 * (lab > 1)
    flag = np.arange(600) == np.flatnonzero(outcome & (lab < 0))[0]
    assert names(reduct(sample_of({"lab": lab, "flag": flag}, outcome)).picks) == ["lab"]


@pytest.mark.parametrize(("records", "features"), [(60, 10), (100, 500), (1_000, 30)])
def test_noise_seldom_gives_a_set(records, features, random):
    sample, found = sample_of(noise(random, records, features), np.arange(records) % 2), 0
    for share in (0.5, 0.3, 0.1) * 20:
        outcome = random.random(records) < share
        found += bool(reduct(replace(sample, labels=np.column_stack([~outcome, outcome]))).picks)
    assert found <= 3


def test_it_needs_no_certain_label(random):
    truth = random.integers(4, size=600)
    decoy = (truth + random.integers(1, 4, 600)) % 4
    labels = np.eye(4, dtype=bool)[truth] | np.eye(4, dtype=bool)[decoy]
    columns = {"a": random.normal(5 * (truth % 2)), "b": random.normal(5 * (truth // 2))}
    found = reduct(sample_of(columns | noise(random, 600, 4), labels))
    assert sorted(names(found.picks)) == ["a", "b"]
    assert (found.classes == truth).mean() > 0.95


def test_no_matrix_of_pairs_is_built(random):
    lab = random.normal(size=6_000)
    sample = sample_of({"lab": lab}, lab > 0)
    reduct(sample, max_records=50)
    tracemalloc.start()
    found = reduct(sample, max_records=None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found.rows) == 6_000
    assert peak < 6_000**2 / 4
