"""One table with all that misleads the table test, and the evidence that it should give."""

import numpy as np
import pandas as pd
import pytest

from tests.blanket.wards import event_of, near
from tests.engines import chance

ROWS, PATIENTS = 6000, 600
CAUSES = {"lab", "urgent"}
MARKER = "ZQXWHO"
"""Every patient's id begins with it."""


def table():
    """In order of time. `proxy` follows `lab`, the traits follow the patient, and `spreads`
    follows time, as the outcome's rate does."""
    random, time = np.random.default_rng(0), np.arange(ROWS) / ROWS
    patient = random.integers(PATIENTS, size=ROWS)
    lab, urgent = random.normal(size=ROWS), random.integers(2, size=ROWS)
    own_risk = 1.2 * random.normal(size=PATIENTS)[patient]
    columns = {
        "patient_id": [f"{MARKER}{number:04d}" for number in patient],
        "lab": lab.round(2),
        "proxy": near(lab, 0.8, random).round(2),
        "urgent": urgent,
        **{f"trait_{k}": random.integers(3, size=PATIENTS)[patient] for k in range(8)},
        "spreads": (random.random(ROWS) < time).astype(int),
        "y": chance(random, 2.5 * lab + 0.8 * urgent + own_risk + 2.5 * time - 2.5),
    }
    return pd.DataFrame(columns)


def dated_and_shuffled():
    """Only `admitted` tells the order of time, and only `--patient who` the patients."""
    hours = pd.date_range("2024-01-01", periods=ROWS, freq="h").strftime("%Y-%m-%dT%H:%M:%S")
    dated = table().rename(columns={"patient_id": "who"}).assign(admitted=hours)
    return dated.sample(frac=1, random_state=0)


NAMED = {"patient": "who", "time_column": "admitted"}
NAMED_OPTIONS = ("--patient", "who", "--time-column", "admitted")


def assert_as_one_look(features, frame, **reading):
    """The features, as objects or as JSON, are those of one look at the frame."""
    expected = {feature.name: vars(feature) for feature in event_of(frame, **reading).features}
    found = {f["name"]: f for f in (f if isinstance(f, dict) else vars(f) for f in features)}
    assert found.keys() == expected.keys() == CAUSES
    for name, evidence in found.items():
        assert evidence["test"] == "adjusted"
        for figure in ("g2", "df", "log10_p", "information"):
            assert evidence[figure] == pytest.approx(expected[name][figure], rel=1e-3)
