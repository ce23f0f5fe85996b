"""The selector agrees with bnlearn where it should, and finds a known network's blankets."""

from math import log10
from pathlib import Path
from statistics import mean

import pandas as pd
import pytest

from stream_fs import CausalSelector, Stream
from tests.commands import stream_fs
from tests.promises.accuracy.network import NETWORK, REFERENCE_ROWS, blanket, sample

BNLEARN = pd.read_csv(Path(__file__).with_name("bnlearn.csv"), comment="#")
RECORDS = sample(REFERENCE_ROWS)


def fitted(records, target, **settings):
    return CausalSelector(**settings).fit(records.drop(columns=target), records[target])


def f1(found, target):
    true = blanket(target)
    return 2 * len(true & set(found)) / (len(true) + len(found)) if true or found else 1.0


@pytest.mark.parametrize("target", NETWORK)
def test_the_classic_selector_has_bnlearns_blanket_and_statistics(target, tmp_path):
    expected = BNLEARN[BNLEARN.target == target]
    members = set(expected.feature[expected.selected == 1])
    assert set(fitted(RECORDS, target, classic=True).selected_) == members

    RECORDS.to_csv(path := tmp_path / "records.csv", index=False)
    lines = stream_fs(
        "explain", path, "--target", target, "--selector", "g2-classic", "--json"
    ).lines
    assert {line["name"] for line in lines if line["verdict"] == "selected"} == members
    evidence = {line["name"]: line["evidence"] for line in lines}
    assert set(evidence) == set(expected.feature)
    for test in expected.itertuples():
        found = [evidence[test.feature][name] for name in ("g2", "df", "log10_p")]
        assert found == pytest.approx([test.g2, test.df, log10(test.p)], abs=1e-5), test.feature


@pytest.mark.parametrize(("rows", "least"), [(500, 0.87), (2_000, 0.93), (20_000, 0.94)])
def test_one_look_finds_the_blankets(rows, least):
    """Each floor is about 0.03 under the F1 of release 0.1.0, which is one whole blanket in 36."""
    samples = [sample(rows, seed) for seed in range(3)]
    scores = [f1(fitted(s, target).selected_, target) for s in samples for target in NETWORK]
    assert mean(scores) >= least


def test_a_stream_finds_the_blankets_and_never_publishes_a_false_feature():
    records = sample(20_000)
    for target in NETWORK:
        with Stream(target) as stream:
            for start in range(0, len(records), 1_000):
                stream.add(records[start : start + 1_000])
        assert set(stream.features()) == blanket(target)
        assert {name for event in stream.history for name in event.names} == blanket(target)
