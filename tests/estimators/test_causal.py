import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_fs import CausalSelector, InputError
from stream_fs.estimators import causal
from tests.engines import chance


@pytest.fixture
def ward():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(2, size=(6000, 4)), columns=["a", "b", "late", "noise"])
    return X, chance(random, (2 * X.a + X.b + X.late - 2).to_numpy())


def test_the_docstring_s_example():
    assert doctest.testmod(causal) == (0, 3)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.int64, np.float32])
@pytest.mark.parametrize("order", "CF")
def test_partial_fit_ends_where_fit_does_in_any_type_and_order(ward, dtype, order):
    X, y = np.array(ward[0], dtype, order=order), ward[1]
    selector = CausalSelector()
    for first in range(0, 6000, 1000):
        selector.partial_fit(X[first : first + 1000], y[first : first + 1000])
    assert selector.get_support().tolist() == [True, True, True, False]
    assert selector.features_ == CausalSelector().fit(ward[0].to_numpy(), y).features_


def test_frames_may_gain_and_lose_columns_across_a_pickle(ward):
    X, y = ward
    selector = CausalSelector().fit(X[["noise", "b", "a"]][:3000], y[:3000])
    selector = pickle.loads(pickle.dumps(selector))
    selector.partial_fit(X[["a", "b", "late"]][3000:], y[3000:])
    assert selector.get_feature_names_out().tolist() == ["b", "a", "late"]
    with pytest.raises(InputError, match="column names"):
        selector.partial_fit(X.to_numpy(), y)


def test_categorical_gives_each_number_a_level_and_so_a_table_test():
    random = np.random.default_rng(0)
    X = random.integers(24, size=(3000, 2))
    y = chance(random, 2 * (X[:, 0] % 2) - 1)
    for categorical, test in ((False, "adjusted"), (True, "g2")):
        (feature,) = CausalSelector(categorical=categorical).fit(X, y).features_
        assert (feature.name, feature.test) == ("x0", test)


def test_classic_and_explain(ward):
    selector = CausalSelector(classic=True, alpha=0.001).fit(*ward)
    assert [feature.df for feature in selector.features_] == [4, 4, 4]
    assert [reason.verdict for reason in selector.explain()] == ["selected"] * 3 + ["independent"]


def test_a_polars_frame_keeps_its_types_under_set_output(ward):
    X = pl.from_pandas(ward[0]).cast({"b": pl.String}).cast({"b": pl.Categorical})
    kept = CausalSelector().set_output(transform="polars").fit_transform(X, ward[1])
    assert kept.schema == X.drop("noise").schema


@pytest.mark.parametrize("order", "CF")
def test_a_long_array_gives_what_its_frame_does(order):
    random = np.random.default_rng(0)
    X = random.normal(size=(70_000, 4)).round(1)
    y = np.where(X[:, 1] + X[:, 3] > random.logistic(size=len(X)), "ill", "well").tolist()
    X[:40_000, 3], y[33_000] = np.nan, None
    in_runs = CausalSelector().fit(X.copy(order), y)
    whole = CausalSelector().fit(pd.DataFrame(X), y)
    assert in_runs.features_ == whole.features_ and sorted(whole.selected_) == ["x1", "x3"]
    assert in_runs.engine_.totals.counted == 69_999
    with pytest.raises(InputError, match="X has 70,000 records and y has 69,999"):
        CausalSelector().fit(X, y[1:])
