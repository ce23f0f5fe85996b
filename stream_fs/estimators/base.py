"""What the three estimators share: X and y go through the engine, and names come back."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from stream_fs.cells.batch import Batch
from stream_fs.cells.names import clean_text
from stream_fs.cells.rules import read_patients
from stream_fs.engine import Engine
from stream_fs.model.errors import InputError, SettingsError, python_names
from stream_fs.model.settings import Reading
from stream_fs.sources.frames.arrays import from_frame, in_runs

TARGET = "(outcome)"


class Selector(SelectorMixin, BaseEstimator):
    """A subclass stores its parameters and supplies `_select`."""

    categorical: bool

    @python_names()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Select from X, an array or a pandas or polars frame. y pairs with it by position.

        `groups` has each record's patient, if X has no column named like `patient_id`.
        """
        engine, runs = self._engine(), in_runs(X, y) if groups is None else [(X, y)]
        if len(runs) > 1:
            engine.reserve(len(X))
        for run in runs:
            engine.add(self._read(*run, groups, engine.reading, reset=True))
        self._keep(self._select(engine, TARGET))
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected columns. Under `set_output`, a frame keeps their types."""
        if not (hasattr(X, "iloc") or type(X).__module__.startswith("polars")) or len(X.shape) != 2:
            return super().transform(X)
        # scikit-learn would make one array of all the columns, which fails on dates. So it gets a
        # row of zeros, on which it checks the names and shows which kind of output is wanted.
        X = _with_text_names(X)
        example = super().transform(type(X)({name: [0] for name in X.columns}))
        mask = self.get_support().tolist()
        if not any(mask):
            return np.empty((len(X), 0))
        kept = X.iloc[:, mask] if hasattr(X, "iloc") else X[:, mask]
        return kept.to_numpy() if isinstance(example, np.ndarray) else kept

    def _select(self, engine: Engine, target: str) -> Sequence[str]:
        raise NotImplementedError

    def _engine(self) -> Engine:
        return Engine(Reading(targets=(TARGET,), categorical=self.categorical))

    def _read(self, X: Any, y: Any, groups: Any, reading: Reading, *, reset: bool) -> Batch:
        """Frames may gain and lose columns from one call to the next. Arrays may not."""
        who = type(self).__name__
        if y is None:
            raise InputError(f"{who} requires y to be passed, but the target y is None.")
        if _same_index_in_another_order(X, y):
            warnings.warn(
                "X and y have the same index in different orders, but are paired by position. "
                "To pair them by index, pass y.loc[X.index].",
                stacklevel=2,
            )
        X = _with_text_names(X)
        batch = from_frame(X, reading, outcome=(TARGET, y))
        records, width = X.shape if hasattr(X, "shape") else np.shape(np.asarray(X, object))
        if width == 0 or (reset and records == 0):
            lack = "feature(s)" if records else "sample(s)"
            raise InputError(
                f"Found 0 {lack} (shape={records, width}) while a minimum of 1 is required."
            )
        names = list(getattr(X, "columns", ()))
        named = bool(names) and all(isinstance(name, str) for name in names)
        if reset:
            self.n_features_in_ = width
            self.__dict__.pop("feature_names_in_", None)
        elif named != hasattr(self, "feature_names_in_"):
            raise InputError("Give X with column names in every call, or in none.")
        if named:
            seen = dict.fromkeys([*getattr(self, "feature_names_in_", ()), *names])
            self.feature_names_in_, self.n_features_in_ = np.array(list(seen), object), len(seen)
        elif width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {who} is expecting {self.n_features_in_} features "
                "as input."
            )
        if groups is None:
            return batch
        patients = np.ravel(np.asarray(groups, object)).tolist()
        if len(patients) != records:
            raise InputError(f"X has {records:,} records and groups has {len(patients):,}.")
        return replace(batch, patients=read_patients(patients))

    def _keep(self, names: Sequence[str]) -> None:
        self.selected_ = tuple(names)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        """A list's code (`dx=I21`) or a nested field (`lab.na`) selects the column it came from."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        places = _places(self.n_features_in_ if names is None else tuple(names))
        mask = np.zeros(self.n_features_in_, bool)
        for name in self.selected_:
            heads = (name[:end] for end in range(len(name), 0, -1) if name[end : end + 1] in "=.")
            mask[next(places[head] for head in heads if head in places)] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def check_count(name: str, value: object, *, least: int) -> None:
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise SettingsError(f"{name} must be None or a whole number of at least {least}.")


def _with_text_names(X: Any) -> Any:
    """If some of a pandas frame's column names are text, all become text."""
    is_text = {isinstance(name, str) for name in getattr(X, "columns", ())}
    return X.rename(columns=str) if len(is_text) > 1 else X


def _same_index_in_another_order(X: Any, y: Any) -> bool:
    both_pandas = hasattr(X, "iloc") and hasattr(y, "iloc")
    return both_pandas and not X.index.equals(y.index) and set(X.index) == set(y.index)


@lru_cache(maxsize=8)
def _places(names: tuple[str, ...] | int) -> dict[str, int]:
    if isinstance(names, int):
        return {f"x{place}": place for place in range(names)}
    return {clean_text(name): place for place, name in enumerate(names)}
