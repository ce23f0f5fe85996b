"""Peers that select from a frame whose outcome is 0 or 1. Each gives its set and its CPU time."""

import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.peers import bnlearn
from benchmarks.peers.r import rscript

_MOST_LEVELS = 30
_GLMNET = """
suppressMessages(library(glmnet))
args <- commandArgs(TRUE)
cells <- matrix(readBin(args[1], "double", file.size(args[1]) / 8), ncol = as.integer(args[2]))
x <- cells[, -1]
set.seed(1)
took <- system.time(fit <- cv.glmnet(x, cells[, 1], family = "binomial", nfolds = 5))
cat(took[["user.self"]] + took[["sys.self"]], which(coef(fit, s = "lambda.1se")[-1] != 0) - 1)
"""


def _features(frame):
    features = frame.drop(columns=["outcome", "patient_id"], errors="ignore")
    return features.loc[:, features.nunique(dropna=False) > 1]


def _common(column):
    """Codes of the commonest values, from 1. The others are 0."""
    kept = column.value_counts(dropna=False).index[:_MOST_LEVELS]
    return kept.get_indexer(column) + 1


def design(frame):
    """Standardised columns for a linear model, and the feature that each comes from."""
    columns, owners = [], []
    for name, column in _features(frame).items():
        if pd.api.types.is_numeric_dtype(column):
            clipped = (
                column.clip(*column.quantile([0.01, 0.99])) if column.nunique() > 2 else column
            )
            parts = [clipped.fillna(column.median()), column.isna()]
        else:
            codes = _common(column)
            parts = [codes == level for level in range(2, codes.max() + 1)]
        for part in (np.asarray(part, float) for part in parts):
            if part.std() > 0:
                columns.append((part - part.mean()) / part.std())
                owners.append(name)
    return np.column_stack(columns), np.array(owners)


def abess(frame):
    from abess import LogisticRegression

    X, owners = design(frame)
    began = process_time()
    model = LogisticRegression(ic_type="ebic", path_type="gs", s_max=min(X.shape[1], 60))
    model.fit(X, frame["outcome"].to_numpy())
    return set(owners[model.coef_ != 0].tolist()), process_time() - began


def glmnet(frame):
    X, owners = design(frame)
    with tempfile.TemporaryDirectory() as folder:
        cells = Path(folder, "cells")
        np.column_stack([frame["outcome"], X]).T.tofile(cells)
        seconds, *chosen = rscript("glmnet", _GLMNET, cells, X.shape[1] + 1).split()
    return set(owners[list(map(int, chosen))].tolist()), float(seconds)


def inter_iamb(frame):
    def levels(column):
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 12:
            column = pd.qcut(column, 4, labels=False, duplicates="drop")
        return _common(column)

    features = _features(frame)
    records = np.column_stack(
        [*(levels(column) for _, column in features.items()), frame["outcome"]]
    )
    (found,) = bnlearn.blankets(records, [(features.shape[1], len(records))], alpha=0.01)
    return set(features.columns[sorted(found.features)]), found.seconds
