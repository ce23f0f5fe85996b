"""Real tables as frames, and how well logistic regression does on some of their columns."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks import prediction
from stream_fs.model.settings import Reading

FOLDS, MOST_RECORDS = 5, 20_000
TABLES = prediction.TABLES | {
    "cervical": (("cervical.csv",), Reading(("Biopsy",))),
    "dermatology": (("dermatology.csv",), Reading(("Classification",))),
    "arrhythmia, normal or not": (("arrhythmia.data",), Reading(("column_280",), ("1",))),
    "thyroid, normal or not": (("thyroid/thyroid0387.data",), Reading(("column_30",), ("-",))),
}
_BUNDLED = {"wine": load_wine, "breast cancer": load_breast_cancer}


def load(name):
    """X as a frame of numbers and words, and y as class numbers."""
    if name in _BUNDLED:
        X, y = _BUNDLED[name](return_X_y=True, as_frame=True)
        return X, y.to_numpy()
    files, reading = TABLES[name]
    engine = prediction.load(files, reading, header=".data" not in files[0])
    sample = engine.sample(reading.targets[0], MOST_RECORDS)
    numbers = iter(sample.numbers.T)
    columns = {
        name: next(numbers) if numeric else [f"level {level}" for level in levels]
        for name, numeric, levels in zip(sample.names, sample.numeric, sample.levels.T, strict=True)
    }
    return pd.DataFrame(columns), sample.labels.argmax(axis=1)


def filled(X):
    return X.fillna(X.median(numeric_only=True))


class Judge:
    """Scores by accuracy where that is the custom, and otherwise by AUC."""

    def __init__(self, name):
        self.X, self.y = load(name)
        self.folds = np.empty(len(self.y), int)
        split = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(self.X, self.y)
        for fold, (_, test) in enumerate(split):
            self.folds[test] = fold
        self._scorer = get_scorer("accuracy" if name in (*_BUNDLED, "dermatology") else "roc_auc")
        numbers = filled(self.X).select_dtypes("number")
        self._scaled = self.X.assign(**(numbers - numbers.mean()) / numbers.std().replace(0, 1))

    def score(self, sets):
        """The mean over the folds, each with its own set of columns."""
        scores = []
        with threadpool_limits(1):
            for fold, columns in enumerate(sets):
                design = pd.get_dummies(self._scaled[list(columns)]).to_numpy(float)
                test = self.folds == fold
                model = LogisticRegression(max_iter=1_000).fit(design[~test], self.y[~test])
                scores.append(self._scorer(model, design[test], self.y[test]))
        return np.mean(scores)

    def choose(self, selector):
        """What the selector chooses without each fold."""
        parts = (self.folds != fold for fold in range(FOLDS))
        return [clone(selector).fit(self.X[part], self.y[part]).selected_ for part in parts]
