import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stream_fs.report.disclosure import POOLED, SMALL, about, common_classes, fold, rounded
from stream_fs.report.rates import class_rates, direction, panels, percent, wilson

seeded = settings(derandomize=True, deadline=None, max_examples=200)
tables = (
    arrays(
        np.int64,
        st.tuples(st.integers(1, 6), st.integers(2, 4)),
        elements=st.integers(0, 14) | st.integers(0, 400),
    )
    .map(lambda cells: cells[:, common_classes(cells.sum(axis=0))])
    .filter(lambda cells: cells.shape[1] > 1)
)


def folded(cells):
    cells = np.array(cells)
    return fold([f"v{level}" for level in range(len(cells))], cells)


@seeded
@given(tables)
def test_every_table_looks_the_same_as_one_with_no_small_count(cells):
    """So nothing on the page proves that a small group exists, let alone how large it is."""
    table = folded(cells)
    assert not ((table.cells > 0) & (table.cells <= SMALL)).any()
    assert table.cells.sum(axis=0).tolist() == cells.sum(axis=0).tolist()

    twin = fold(table.labels, table.cells)
    assert twin.labels == table.labels
    assert twin.cells.tolist() == table.cells.tolist()


@seeded
@given(tables)
def test_a_rare_value_is_never_named(cells):
    rare = {f"v{level}" for level in np.flatnonzero(cells.sum(axis=1) <= SMALL)}
    assert not rare & set(folded(cells).labels)


@seeded
@given(tables.map(lambda cells: cells + (SMALL + 1) * (np.arange(cells.shape[1]) == 0)))
def test_the_stated_intervals_hold_the_true_ones(cells):
    table = folded(cells)
    least, most = table.bounds()
    assert (least <= cells).all() and (cells <= most).all()
    for row, rate in zip(cells, class_rates(table, 1), strict=True):
        low, high = wilson(row[1], row.sum())
        assert rate.low <= percent(low) and percent(high) <= rate.high


def test_a_hidden_count_cannot_be_had_by_subtraction():
    pages = {
        tuple(class_rates(folded([[777, deaths], [26, 55 - deaths]]), 1)) for deaths in range(11)
    }
    (page,) = pages
    assert [rate.text for rate in page] == ["≤1.3%", "63\N{EN DASH}68%"]


def test_small_levels_are_pooled_when_together_they_are_not_small():
    table = folded([[500, 100], [8, 2], [7, 1]])
    assert table.labels == ("v0", POOLED)
    assert table.cells.tolist() == [[500, 103], [15, 0]]


def test_a_table_with_no_small_count_gives_exact_rates():
    rates = class_rates(folded([[60, 40], [80, 20]]), 1)
    assert [(rate.text, rate.records) for rate in rates] == [("40%", 100), ("20%", 100)]
    assert (rates[1].low, rates[1].high) == (13, 29)


def test_wilson_matches_a_worked_example():
    assert wilson(20, 100) == pytest.approx((0.1334, 0.2888), abs=1e-4)


def test_counts_are_rounded_and_small_ones_look_alike():
    assert {about(count) for count in range(1, 11)} == {"fewer than 11"}
    assert {rounded(count) for count in range(11)} == {0}
    assert [about(n) for n in (0, 11, 24, 996, 101_766)] == [
        "none",
        "about 15",
        "about 20",
        "about 1,000",
        "about 101,800",
    ]


@pytest.mark.parametrize(
    ("hits", "ordered", "said"),
    [
        ([100, 200, 300], True, "Rises with higher values, from 10% to 30%."),
        ([300, 200, 100], True, "Falls with higher values, from 30% to 10%."),
        (
            [300, 100, 250],
            True,
            "High at both ends: 30% when it is v0 and 25% when it is v2, "
            "against 10% when it is v1.",
        ),
        ([200, 97, 120, 130], True, "20% when it is v0, against 9.7% when it is v1."),
        ([100, 200, 300], False, "30% when it is “v2”, against 10% when it is “v0”."),
        ([200, 205, 210], True, "Looked at alone, its groups do not clearly differ."),
    ],
)
def test_the_direction_claims_only_what_the_intervals_show(hits, ordered, said):
    table = folded([[1_000 - hit, hit] for hit in hits])
    assert direction(class_rates(table, 1), table.labels if ordered else ()) == said


def test_bins_keep_their_order_and_other_levels_go_by_rate():
    table = folded([[900, 100], [500, 500], [700, 300], [600, 400]])
    (panel,) = panels(table, ["no", "yes"], [1], ordered={"v0", "v1"})
    assert [rate.label for rate in panel.rates] == ["v0", "v1", "v3", "v2"]
    assert panel.overall == 32


def test_of_many_levels_the_largest_and_the_most_telling_are_shown():
    table = folded([[9_000, 1_000], *[[900, 100]] * 20, [500, 500], [1_000, 20]])
    (panel,) = panels(table, ["no", "yes"], [1], ordered=())
    labels = [rate.label for rate in panel.rates]
    assert (labels[0], labels[-1], panel.omitted) == ("v21", "v22", 13)
    assert "v0" in labels
