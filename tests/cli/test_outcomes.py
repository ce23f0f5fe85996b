"""What the commands make of an outcome that holds more, or less, than yes and no."""

import numpy as np
import pandas as pd
import pytest

from tests.commands import stream_fs

RANDOM = np.random.default_rng(0)
SITE, RISK = RANDOM.integers(2, size=(2, 1000))
DIED = (RANDOM.random(1000) < 0.2 + 0.4 * RISK).astype(int)


@pytest.fixture(params=["select", "run"])
def command(request, tmp_path):
    def on(died, *options):
        pd.DataFrame({"site": SITE, "risk": RISK, "DIED": died}).to_csv(tmp_path / "a.csv")
        own = ["--json"] if request.param == "select" else ["--state", tmp_path / str(len(options))]
        done = stream_fs(request.param, tmp_path / "a.csv", "--target", "died", *own, *options)
        features = done.lines[-1]["features"] if done.lines else []
        return [feature["name"] for feature in features], done.err

    return on


@pytest.mark.parametrize("options", [(), ("--positive", "1")])
def test_a_code_for_unknown_is_named_and_selects_no_site(command, options):
    features, said = command(np.where(SITE & (np.arange(1000) % 2), -9, DIED), *options)
    assert features == ["risk"] and "-9 is taken to mean unknown" in said


@pytest.mark.parametrize("mark", ["Y", "2026-03-01"])
def test_a_mark_or_blank_names_the_setting_that_reads_it(command, mark):
    died = np.where(DIED, mark, "")
    assert "--blank-is-no died" in command(died)[1]
    features, said = command(died, "--blank-is-no", "died")
    assert features == ["risk"] and "blank" not in said
