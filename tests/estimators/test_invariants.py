"""What must hold for every selector."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from stream_fs import BnRoughSelector, CausalSelector, SettingsError, SuMsuSelector

SELECTORS = [CausalSelector, SuMsuSelector, BnRoughSelector]
CAUSES = {"lab", "smoker", "drug"}


@pytest.fixture(params=SELECTORS)
def make(request):
    return request.param


@pytest.fixture
def ward():
    """Three strong causes, one of them protective, and two columns of noise."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "pulse": random.normal(80, 10, 1_000).round(),
            "lab": random.lognormal(size=1_000).round(2),
            "smoker": random.integers(2, size=1_000),
            "floor": random.integers(4, size=1_000),
            "drug": random.integers(2, size=1_000),
        }
    )
    log_odds = 1.5 * np.log(X.lab) + 2.5 * X.smoker - 2.5 * X.drug
    return X, (random.logistic(size=1_000) < log_odds).to_numpy(int)


def chosen(selector):
    return set(selector.get_feature_names_out())


def figures(selector):
    if isinstance(selector, CausalSelector):
        return selector.features_
    return selector.selected_, selector.scores_.tolist(), getattr(selector, "curve_", None)


@parametrize_with_checks([make() for make in SELECTORS])
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline(make, ward):
    pipeline = Pipeline([("select", make()), ("model", LogisticRegression())])
    search = GridSearchCV(pipeline, {"select__max_features": [1, 3]}, cv=2, error_score="raise")
    search.fit(*ward)
    assert search.best_params_ == {"select__max_features": 3}
    assert set(search.best_estimator_[:-1].get_feature_names_out()) == CAUSES


@pytest.mark.parametrize("library", [pd, pl])
def test_set_output(make, ward, library):
    X, y = ward
    X = library.DataFrame({name: column.to_numpy() for name, column in X.items()})
    kept = make(max_features=3).set_output(transform=library.__name__).fit_transform(X, y)
    assert isinstance(kept, library.DataFrame)
    assert list(kept.columns) == ["lab", "smoker", "drug"]
    assert kept["lab"].to_list() == X["lab"].to_list()


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_stays_sparse(make, ward, form):
    X, y = ward[0].to_numpy(), ward[1]
    kept = make(max_features=3).fit_transform(form(X), y)
    assert sparse.issparse(kept)
    assert kept.toarray().tolist() == X[:, [1, 2, 4]].tolist()


def test_strong_causes_are_found_whichever_way_the_labels_go(make, ward):
    X, y = ward
    assert chosen(make().fit(X, y)) == chosen(make().fit(X, np.where(y, "no", "yes"))) == CAUSES


@pytest.mark.parametrize("kind", [float, lambda value: value > 0, lambda value: f"is {value > 0}"])
def test_three_columns_that_are_all_causes_are_all_selected(make, kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000, 3))
    y = random.logistic(size=1_000) < 2.5 * (X > 0).sum(axis=1) - 3.75
    assert make().fit(pd.DataFrame(X).map(kind), y).get_support().all()


def test_shuffled_rows_and_columns_give_the_same_figures(make, ward):
    X, y = ward
    X["floor"] = X.floor.map(dict(enumerate("abcd")))
    rows = np.random.default_rng(1).permutation(len(y))
    assert figures(make().fit(X.iloc[rows, ::-1], y[rows])) == figures(make().fit(X, y))


def test_of_two_identical_columns_the_first_name_wins(make, ward):
    X, y = ward
    X["a smoker"] = X.smoker
    for columns in (X, X.iloc[:, ::-1]):
        assert chosen(make().fit(columns, y)) == {"lab", "a smoker", "drug"}


def test_few_records_noise_and_one_class_have_three_statuses(make):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(5_000, 10)), random.integers(2, size=5_000)
    fitted = [make().fit(X[:12], y[:12]), make().fit(X, y), make().fit(X, y * 0)]
    statuses = [selector.status_ for selector in fitted]
    assert statuses == ["too_few_records", "nothing_found", "constant_outcome"]
    assert not any(selector.get_support().any() for selector in fitted)


@pytest.mark.filterwarnings("error")
def test_constant_and_empty_columns_are_never_selected(make, ward):
    X, y = ward
    X = X.assign(zero=0.0, word="same", nothing=np.nan)
    assert CAUSES <= chosen(make(max_features=8).fit(X, y)) <= set(ward[0])


def test_a_column_equal_to_the_outcome_is_selected(make, ward):
    X, y = ward
    assert make().fit(X.assign(copy=y), y).selected_[0] == "copy"


def test_a_lab_that_is_mostly_zero_is_selected(make, ward):
    random = np.random.default_rng(1)
    troponin = random.lognormal(size=1_000) * (random.random(1_000) < 0.1)
    y = random.random(1_000) < 0.1 + 0.6 * (troponin > 0)
    assert chosen(make().fit(ward[0].assign(troponin=troponin), y)) == {"troponin"}


def test_words_among_a_lab_s_numbers_count(make, ward):
    random = np.random.default_rng(1)
    result = np.where(random.random(1_000) < 0.3, "NEG", random.lognormal(size=1_000).round(2))
    y = random.random(1_000) < 0.1 + 0.6 * (result != "NEG")
    assert chosen(make().fit(ward[0].assign(result=result), y)) == {"result"}


def test_a_list_of_codes_selects_its_column(make, ward):
    X, y = ward
    X["codes"] = [["I10", "F17"] if smoker else ["I10"] for smoker in X.pop("smoker")]
    assert chosen(make().fit(X, y)) == {"lab", "codes", "drug"}


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("dates", ["datetime64[us]", "timedelta64[us]"])
def test_a_frame_with_dates_is_transformed(make, ward, library, dates):
    X, y = ward
    columns = {"at": np.zeros(1_000, dates), **{name: X[name].to_numpy() for name in X}}
    selector = make(max_features=3)
    kept = selector.fit_transform(library.DataFrame(columns), y)
    assert kept.dtype == np.float64
    assert kept.tolist() == X[["lab", "smoker", "drug"]].to_numpy().tolist()
    with pytest.raises(ValueError, match="feature names"):
        selector.transform(library.DataFrame(columns)[list(X)])


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_frame_of_which_nothing_is_selected_is_transformed(ward, library, output):
    X = library.DataFrame({name: column.to_numpy() for name, column in ward[0].items()})
    with pytest.warns(UserWarning, match="No features were selected"):
        kept = CausalSelector().set_output(transform=output).fit_transform(X, ward[1] * 0)
    assert kept.shape[1] == 0 and (output == "polars" or len(kept) == 1_000)


def test_column_names_may_be_both_integers_and_text(make, ward):
    X, y = ward
    X = X.rename(columns={"lab": 7, "floor": 0})
    selector = make(max_features=3).fit(X, y)
    assert chosen(selector) == {"7", "smoker", "drug"}
    assert selector.transform(X).tolist() == X[[7, "smoker", "drug"]].to_numpy().tolist()


def test_the_same_index_in_another_order_is_warned_of(make, ward, recwarn):
    X, y = ward[0], pd.Series(ward[1])
    make(max_features=3).fit(X, y).fit(X, y.set_axis(X.index + 5_000))
    assert not [warning for warning in recwarn if "index" in str(warning.message)]
    with pytest.warns(UserWarning, match="same index in different orders"):
        make(max_features=3).fit(X, y.sample(frac=1, random_state=0))


@pytest.mark.filterwarnings("ignore:X and y have the same index")
def test_inputs_pair_by_position_and_are_left_untouched(make, ward):
    X, y = ward
    X["pulse"] = X.pulse.astype(object)
    X.iloc[[3, 50, 700], 0] = [None, np.nan, pd.NA]
    y = pd.Series(y, index=X.index[::-1])
    before = pickle.dumps((X, y))
    assert chosen(make().fit(X, y)) == CAUSES
    assert pickle.dumps((X, y)) == before


def test_records_with_no_outcome_are_not_counted(make, ward):
    X, y = ward
    known = np.arange(1_000) % 5 > 0
    assert figures(make().fit(X, np.where(known, y, np.nan))) == figures(
        make().fit(X[known], y[known])
    )


def test_a_pickle_gives_the_same_selector_and_a_new_fit_forgets_the_old(make, ward):
    X, y = ward
    selector = pickle.loads(pickle.dumps(make().fit(X, y)))
    assert chosen(selector) == CAUSES
    assert chosen(selector.fit(X.to_numpy()[:, :4], X.floor > 1)) == {"x3"}


@pytest.mark.parametrize("most", [0, -1])
def test_a_senseless_size_is_refused(make, ward, most):
    with pytest.raises(SettingsError, match="max_features"):
        make(max_features=most).fit(*ward)
