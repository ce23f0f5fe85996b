"""Generated hospital stays whose causal graph is known, for the demo and for tests.

    age ───────────────────────────────┐
    heart_failure ─→ diuretic, bnp     │
          └────────────────────────────┼─→ readmitted ─→ case_review ←─ insurer
    discharged_to ─→ length_of_stay    │
          └────────────────────────────┤
    frailty (recorded only later on) ──┘

Every other field is noise, apart from the identifier `encounter_id`.
"""

import csv
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

OUTCOME = "readmitted"
IDENTIFIER = "encounter_id"
STRONG_CAUSES = ("age", "discharged_to", "heart_failure")
LATE_CAUSE = "frailty"
EFFECT = "case_review"
SPOUSE = "insurer"
PROXIES = ("bnp", "diuretic", "length_of_stay")
NOISE = ("blood_group", "heart_rate", "sex", "sodium", "temperature", "ward")

KEY_FEATURES = {
    **dict.fromkeys(STRONG_CAUSES, "cause"),
    LATE_CAUSE: "cause, recorded late",
    EFFECT: "effect",
    SPOUSE: "the effect's other cause",
}
"""The outcome's Markov blanket, and each member's place in the graph."""

LATE_FROM = 8_000
_BLOCK = 1_000

Record = dict[str, Any]


def patients(
    number: int | None = None, *, seed: int = 0, late_from: int = LATE_FROM
) -> Iterator[Record]:
    """`number` records, or records without end. A longer run begins with a shorter one's records.

    The first `late_from` records do not carry `LATE_CAUSE`.
    """
    random = np.random.default_rng(seed)
    records = (record for _ in count() for record in _block(random))
    for index, record in enumerate(islice(records, number)):
        if index < late_from:
            del record[LATE_CAUSE]
        yield {IDENTIFIER: f"E{seed}-{index:07d}", **record}


def write_csv(path: Path, number: int, *, seed: int = 0, late_from: int = LATE_FROM) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(next(patients(late_from=0))), lineterminator="\n")
        writer.writeheader()
        writer.writerows(patients(number, seed=seed, late_from=late_from))
    return path


def _block(random: np.random.Generator) -> Iterator[Record]:
    def pick(**shares: float) -> NDArray[np.str_]:
        return random.choice(list(shares), _BLOCK, p=list(shares.values()))

    def happens(chance: NDArray[np.float64] | float) -> NDArray[np.bool_]:
        return random.random(_BLOCK) < chance

    def yes_no(flags: NDArray[np.bool_]) -> NDArray[np.str_]:
        return np.where(flags, "yes", "no")

    age = random.normal(66, 14, _BLOCK).clip(18, 99).astype(int)
    heart_failure = happens(0.3)
    discharged_to = pick(home=0.55, rehab=0.25, nursing=0.2)
    frailty = pick(fit=0.5, mild=0.3, severe=0.2)
    log_odds = (
        -2.7
        + 0.055 * (age - 66)
        + 1.7 * heart_failure
        + np.select([discharged_to == "rehab", discharged_to == "nursing"], [0.9, 1.9])
        + np.select([frailty == "mild", frailty == "severe"], [0.6, 1.4])
    )
    readmitted = happens(1 / (1 + np.exp(-log_odds)))
    insurer = pick(public=0.6, private=0.4)
    review_chance = 0.06 + 0.3 * readmitted + 0.45 * (insurer == "private")
    sodium = random.normal(139, 3, _BLOCK).round().astype(int).astype(object)
    sodium[happens(0.2)] = None

    columns = {
        "age": age,
        "sex": pick(female=0.52, male=0.48),
        "blood_group": pick(O=0.45, A=0.4, B=0.11, AB=0.04),
        "ward": pick(north=0.3, east=0.25, south=0.25, west=0.2),
        "insurer": insurer,
        "heart_failure": yes_no(heart_failure),
        "diuretic": yes_no(happens(0.15 + 0.6 * heart_failure)),
        "bnp": random.lognormal(4.5 + 1.2 * heart_failure, 0.9).round(1),
        "heart_rate": random.normal(78, 12, _BLOCK).round().astype(int),
        "temperature": random.normal(36.9, 0.5, _BLOCK).round(1),
        "sodium": sodium,
        "length_of_stay": 1 + random.poisson(np.where(discharged_to == "home", 3.0, 5.5)),
        "discharged_to": discharged_to,
        "frailty": frailty,
        "case_review": yes_no(happens(review_chance)),
        "readmitted": yes_no(readmitted),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)
