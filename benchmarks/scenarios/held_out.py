"""Five more tables with known key features. No constant of the selector may be tuned on them.

They differ from `wards.py` in their links, shapes and kinds of outcome. In `aftermath`, the truth
also has the outcome's effects and their other causes.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from benchmarks.scenarios.wards import finish, near, noise


def links(rows, seed):
    """A probit link, with a dose that saturates, a wave over the day and a heavy-tailed lab."""
    rng = np.random.default_rng(seed)
    dose, liver, frailty = rng.normal(size=(3, rows))
    hour = rng.integers(24, size=rows)
    table = pd.DataFrame({
        "dose": np.exp(3 + 0.8 * dose).round(),
        "weight": (75 + 14 * near(dose, 0.6, rng)).round(),
        "hour": hour,
        "night_staff": (((hour < 7) | (hour > 20)) ^ (rng.random(rows) < 0.15)) * 1,
        "bilirubin": np.exp(np.sinh(0.7 * liver)).round(2),
        "albumin": (38 - 5 * near(liver, 0.75, rng)).round(),
        "mobility": np.array(["bed", "chair", "aid", "free"])[np.digitize(-frailty, [-1, 0, 0.7])],
        "grip": (28 - 8 * near(frailty, 0.7, rng)).round(),
        **noise(rows, 20, rng),
    })  # fmt: skip
    latent = (
        1.3 * table.dose / (table.dose + 20)
        + 0.22 * np.cos(2 * np.pi * (hour - 3) / 24)
        + 0.3 * np.log(table.bilirubin).clip(-1, 3)
        + table.mobility.map({"bed": 0.55, "chair": 0.3, "aid": 0.1, "free": 0.0})
    )
    table["outcome"] = (latent + rng.normal(size=rows) > 1.8).astype(int)
    return table, {"dose", "hour", "bilirubin", "mobility"}


def aftermath(rows, seed):
    """The outcome has a measured and a yes-or-no effect, each with another cause and an echo."""
    rng = np.random.default_rng(seed)
    age, sugar, muscle = rng.normal(size=(3, rows))
    smoker, weekend = rng.random((2, rows)) < [[0.25], [0.3]]
    infarct = rng.random(rows) < expit(-1.8 + 0.6 * age + 0.4 * sugar + 0.7 * smoker)
    enzyme = 1.1 * infarct + 0.8 * muscle + 0.7 * rng.normal(size=rows)
    referred = rng.random(rows) < expit(-0.5 + 1.8 * infarct - 1.8 * weekend)
    table = pd.DataFrame({
        "age": (62 + 12 * age).round(),
        "hba1c": (6 * np.exp(0.15 * sugar)).round(1),
        "glucose": (120 + 30 * near(sugar, 0.7, rng)).round(),
        "smoker": np.where(smoker, "yes", "no"),
        "kinase": np.exp(4.5 + 0.6 * enzyme).round(),
        "muscle_mass": (30 + 5 * muscle).round(1),
        "repeat_kinase": np.exp(4.5 + 0.6 * enzyme + 0.4 * rng.normal(size=rows)).round(),
        "referred": referred * 1,
        "weekend": weekend * 1,
        "letter_sent": (rng.random(rows) < 0.1 + 0.7 * referred) * 1,
        **noise(rows, 20, rng),
        "outcome": infarct * 1,
    })  # fmt: skip
    return table, {"age", "hba1c", "smoker", "kinase", "muscle_mass", "referred", "weekend"}


def rare(rows, seed):
    """About two in a hundred bleed. Thirty rare flags do nothing."""
    rng = np.random.default_rng(seed)
    clotting, kidney = rng.normal(size=(2, rows))
    table = pd.DataFrame({
        "inr": np.exp(0.2 + 0.3 * clotting).round(1),
        "aptt": (32 + 6 * near(clotting, 0.7, rng)).round(),
        "egfr": (75 - 20 * kidney).clip(5).round(),
        "cystatin": np.exp(0.3 * near(kidney, 0.8, rng)).round(2),
        "earlier_bleed": (rng.random(rows) < 0.08) * 1,
        **{f"flag_{j}": (rng.random(rows) < 0.002 * (1 + j % 10)) * 1 for j in range(30)},
        **noise(rows, 15, rng),
    })  # fmt: skip
    logit = -6.4 + 1.3 * table.inr + 0.04 * (75 - table.egfr).clip(0) + 1.5 * table.earlier_bleed
    return finish(table, logit, ["inr", "egfr", "earlier_bleed"], rng)


def destinations(rows, seed):
    """Four classes. Each cause bears on only some of them."""
    rng = np.random.default_rng(seed)
    age, function, lungs = rng.normal(size=(3, rows))
    alone, payer = rng.random(rows) < 0.3, rng.integers(4, size=rows)
    table = pd.DataFrame({
        "age": (70 + 11 * age).round(),
        "hearing": (30 + 10 * near(age, 0.7, rng)).round(),
        "barthel": (60 + 20 * function).clip(0, 100).round(),
        "gait_speed": (0.8 + 0.2 * near(function, 0.8, rng)).round(2),
        "saturation": (100 - np.exp(1.2 + 0.6 * lungs)).round(),
        "breaths": (18 + 4 * near(lungs, 0.6, rng)).round(),
        "lives_alone": np.where(alone, "yes", "no"),
        "cover": np.array(["state", "employer", "private", "none"])[payer],
        **noise(rows, 20, rng),
    })  # fmt: skip
    age, function = (table.age - 70) / 11, (table.barthel - 60) / 20
    logits = np.column_stack([
        np.zeros(rows),
        -0.6 - 0.5 * function**2 + np.array([0, 0.4, 0.7, -0.8])[payer],
        -1.6 + 0.7 * age - 0.8 * function + 0.9 * alone,
        -3.6 + 0.4 * age + 0.17 * (100 - table.saturation),
    ])  # fmt: skip
    drawn = (rng.random((rows, 1)) > softmax(logits, axis=1).cumsum(axis=1)[:, :-1]).sum(axis=1)
    table["outcome"] = np.array(["home", "rehab", "nursing", "died"])[drawn]
    return table, {"age", "barthel", "saturation", "lives_alone", "cover"}


def days(rows, seed):
    """A skewed number of days, whose causes multiply and whose spread grows with its mean."""
    rng = np.random.default_rng(seed)
    size, severity = rng.normal(size=(2, rows))
    surgery = rng.integers(6, size=rows)
    table = pd.DataFrame({
        "bmi": (27 * np.exp(0.18 * size)).round(1),
        "waist": (95 + 12 * near(size, 0.85, rng)).round(),
        "crp": np.exp(3 + severity).round(),
        "white_cells": (9 + 3 * near(severity, 0.6, rng)).round(1),
        "surgery": np.array(["none", "hip", "knee", "bowel", "heart", "spine"])[surgery],
        "minutes": (40 * surgery + rng.gamma(4, 15, rows)).round(),
        "delirium": (rng.random(rows) < 0.1) * 1,
        **noise(rows, 20, rng),
    })  # fmt: skip
    mean = np.exp(
        0.9
        + 0.012 * abs(table.bmi - 25)
        + 0.15 * np.log1p(table.crp)
        + np.array([0, 0.3, 0.1, 0.5, 0.6, 0.2])[surgery]
        + 0.35 * table.delirium
    )
    table["outcome"] = rng.gamma(3, mean / 3).round(1)
    return table, {"bmi", "crp", "surgery", "delirium"}


SCENARIOS = {
    function.__name__: function for function in (links, aftermath, rare, destinations, days)
}
