"""Drift, and the order of the records."""

import numpy as np
import pandas as pd
import pytest

from stream_fs import Stream
from stream_fs.engine import Engine
from stream_fs.model.results import TIME_NAME
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.messages.decoder import Decoder
from tests.blanket.wards import event_of, found, idle, near, reasons_of
from tests.engines import chance

RATES = {
    "drifts": lambda time: 1.5 * time,
    "jumps": lambda time: 1.0 * (time > 0.37),
    "has a spell": lambda time: 1.0 * ((time > 0.6) & (time < 0.68)),
}


def changing(rate, rows=20_000):
    """`age` is a cause, and so is `frailty` once it is recorded. The rest only change in time."""
    random, time = np.random.default_rng(3), np.arange(rows) / rows
    age, frailty, lab = random.normal(size=(3, rows)).round(1)
    late, spell = time > 0.37, (time > 0.6) & (time < 0.68)
    return pd.DataFrame({
        "age": age,
        "frailty": np.where(late, frailty, np.nan),
        "joins": np.where(late, lab, np.nan),
        "stops": np.where(late, None, random.choice(["a", "b"], rows)),
        "pauses": np.where(spell, np.nan, random.normal(size=rows).round(1)),
        "new_units": (random.lognormal(0, 0.3, rows) * np.where(late, 88.4, 1)).round(2),
        "new_codes": np.where(late, *(random.choice(list(c), rows) for c in ("xyz", "abc"))),
        "spreads": random.random(rows) < time,
        "y": chance(random, 0.5 * age + 0.4 * frailty * late + RATES[rate](time) - 1.5),
    })  # fmt: skip


@pytest.mark.parametrize("rate", RATES)
def test_no_column_that_changes_stands_in_for_time(rate):
    assert found(changing(rate)) == {"age", "frailty"}


@pytest.mark.parametrize("rate", RATES)
def test_nor_does_one_among_categories_alone(rate):
    table = changing(rate)[["stops", "new_codes", "spreads", "y"]]
    assert found(table, Search(alpha=0.001)) == set()


@pytest.mark.parametrize("rate", RATES)
def test_nor_is_one_ever_published(rate):
    table, stream = changing(rate), Stream("y")
    for first in range(0, len(table), 500):
        stream.add(table[first : first + 500])
    assert {name for event in stream.history for name in event.added} == {"age", "frailty"}


@pytest.mark.parametrize("column", ["joins", "new_units", "new_codes", "spreads"])
def test_nor_does_one_stand_in_for_time_when_a_cause_s_effect_changes(column):
    table, random = changing("jumps"), np.random.default_rng(0)
    late = table.joins.notna().to_numpy()
    outcome = chance(random, table.age.to_numpy() * np.where(late, 1.2, 0.1) - 1)
    assert found(table[["age", column]].assign(y=outcome), Search(alpha=0.001)) == {"age"}


def test_nor_does_one_that_joined_only_in_the_last_few_records():
    random, rows = np.random.default_rng(0), 20_000
    late = np.arange(rows) >= rows - 120
    table = {"joins": np.where(late, random.normal(size=rows).round(2), np.nan)}
    assert found(table | {"y": chance(random, 1.5 * late - 1.5)}) == set()


def test_time_is_named_as_what_explains_such_a_column_away():
    reason = reasons_of(changing("drifts"))["spreads"]
    assert (reason.verdict, reason.explained_by) == ("explained_away", (TIME_NAME,))


def test_a_column_that_joins_at_a_jump_shows_no_effect_of_its_own():
    assert reasons_of(changing("jumps"))["joins"].evidence.log10_p > -3


def test_a_proxy_of_a_cause_that_changes_units_is_not_selected():
    random, rows = np.random.default_rng(0), 12_000
    lab, time = random.normal(size=rows), np.arange(rows) / rows
    table = {
        "creatinine": np.exp(lab) * np.where(time > 0.6, 88, 1),
        "urea": lab + 0.5 * random.normal(size=rows),
        "y": chance(random, 0.7 * lab + 1.5 * (time > 0.37) - 2),
    }
    assert found(table, Search(alpha=0.001)) == {"creatinine"}


def test_a_time_column_gives_the_order_of_shuffled_records():
    table = changing("jumps")
    dated = table.assign(admitted=1.7e9 + 3600 * np.arange(len(table))).sample(
        frac=1, random_state=0
    )
    assert event_of(dated, time_column="admitted").features == event_of(table).features
    assert event_of(dated.drop(columns="admitted")).features != event_of(table).features


def test_a_corrected_record_keeps_its_place_in_time():
    table, stream = changing("jumps").rename_axis("stay").reset_index(), Stream("y", key="stay")
    stream.add(table)
    before = stream.events["y"].features
    stream.add(table.sample(frac=1, random_state=0))
    after = {feature.name: feature.g2 for feature in stream.events["y"].features}
    assert after == pytest.approx({feature.name: feature.g2 for feature in before}, rel=1e-3)


def test_so_does_one_whose_outcome_comes_later_in_a_frame_without_times():
    table = changing("jumps").rename_axis("stay").reset_index()
    table = table.assign(admitted=1.7e9 + 3600 * table.stay).sample(frac=1, random_state=0)
    stream = Stream("y", key="stay", time_column="admitted")
    stream.add(table.assign(y=None))
    stream.add(table[["stay", "y"]])
    expected = {feature.name: feature.g2 for feature in event_of(changing("jumps")).features}
    assert {f.name: f.g2 for f in stream.events["y"].features} == pytest.approx(expected, rel=0.02)


def test_partitions_that_are_read_one_after_another_are_ordered_by_their_messages_times():
    table, engine = changing("jumps"), Engine(Reading(("y",)))
    lines = table.to_json(orient="records", lines=True).encode().splitlines()
    for partition in range(7):
        sent = range(partition, len(lines), 7)
        engine.add(Decoder(engine.reading).decode(lines[partition::7], sent=sent)[0])
    assert engine.select()[0].features == event_of(table).features


@pytest.fixture(scope="module")
def steady():
    random, rows = np.random.default_rng(0), 6000
    age, score = random.normal(size=(2, rows))
    table = pd.DataFrame({
        "age": (60 + 12 * age).round(),
        "bone": near(age, 0.7, random).round(2),
        "ward": random.choice(["east", "west", "north"], rows),
        "score": np.where(random.random(rows) < 0.3, (2 * score).round(), np.nan),
        "smoker": np.where(random.random(rows) < 0.3, "Y", None),
        **idle(rows, 3, random),
    })  # fmt: skip
    log_odds = 0.7 * age + 0.6 * (table.ward == "east") + table.score.notna() + table.smoker.notna()
    return table.assign(y=chance(random, log_odds.to_numpy() - 2))


@pytest.mark.parametrize(
    "by",
    [["y"], ["age"], ["ward"], ["score"], ["smoker"], ["bone"], ["ward", "y"], ["ward", "age"]],
)
@pytest.mark.parametrize("ascending", [True, False])
def test_a_sorted_table_gives_what_a_shuffled_one_does(steady, by, ascending):
    assert (
        event_of(steady.sort_values(by, ascending=ascending)).features == event_of(steady).features
    )


@pytest.mark.parametrize("years", [5, 15])
def test_so_does_one_sorted_by_bands_of_a_number(steady, years):
    banded = steady.iloc[np.argsort(steady.age // years, kind="stable")]
    assert event_of(banded).features == event_of(steady).features


def test_so_does_one_sorted_by_an_excluded_column_that_follows_the_outcome(steady):
    days = np.where(steady.y, 20, 60) + 10 * np.random.default_rng(0).normal(size=len(steady))
    assert found(steady.iloc[np.argsort(days)]) == found(steady)


def test_flchain_sorted_with_survivors_first_keeps_its_leak(data):
    table = pd.read_csv(data / "flchain.csv.gz")
    shuffled = event_of(table.sample(frac=1, random_state=0), target="death")
    ordered = event_of(table.sort_values("death", kind="stable"), target="death")
    assert "chapter" in ordered.suspected_leaks
    assert (ordered.names, ordered.without_leaks) == (shuffled.names, shuffled.without_leaks)


def test_rhc_sorted_by_its_top_feature_keeps_it(data):
    table = pd.read_csv(data / "rhc.csv.gz").drop(columns=["death", "survial_d30"])
    table = table.loc[:, ~table.columns.str.endswith("dte")].sample(frac=1, random_state=0)
    ordered = event_of(table.sort_values("adld3p"), target="death_d30")
    assert ordered.names[0] == "adld3p"
    assert set(ordered.names) == set(event_of(table, target="death_d30").names)
