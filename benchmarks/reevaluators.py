"""su-msu beside praznik, and bn-rough beside all the features and fuzzy-rough-learn."""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.judge import FOLDS, TABLES, Judge, filled, load
from benchmarks.peers.r import PEERS, rscript
from benchmarks.scaling import measure
from benchmarks.scenarios.public import network, split
from benchmarks.tables import geomean, table
from stream_fs import BnRoughSelector, SuMsuSelector

CHOOSE = """
library(praznik)
args <- commandArgs(TRUE)
d <- data.table::fread(args[1], data.table = FALSE, stringsAsFactors = TRUE, na.strings = NULL)
X <- d[-(1:2)]
quartiles <- function(x) if (is.factor(x) || length(unique(x)) <= 12) factor(x) else
    cut(x, unique(c(-Inf, quantile(x, 1:3 / 4), Inf)))
for (fold in sort(unique(d$fold))) for (method in c("MRMR", "CMIM")) {
    train <- d$fold != fold
    forms <- list(own = X[train, ], quartile = as.data.frame(lapply(X[train, ], quartiles)))
    for (bins in names(forms)) {
        chosen <- get(method)(forms[[bins]], factor(d$y[train]), 10, threads = 1)$selection
        cat(method, bins, chosen - 1, "\\n")
    }
}
"""
TIME = """
library(praznik)
args <- commandArgs(TRUE)
rows <- as.integer(args[2])
file <- file(args[1], "rb")
d <- as.data.frame(lapply(seq_len(file.size(args[1]) / rows), function(column)
    structure(as.integer(readBin(file, "raw", rows)) + 1L, levels = c("0", "1"), class = "factor")),
    col.names = paste0("x", seq_len(file.size(args[1]) / rows)))
for (outcome in as.integer(args[-(1:2)]) + 1) cat(sapply(c(MRMR, CMIM), function(method)
    sum(system.time(method(d[-outcome], d[[outcome]], 20, threads = 1))[1:2])), "\\n")
"""
FRFS = """
import sys, time, numpy as np
from frlearn.feature_preprocessors import FRFS
data, start = np.load(sys.argv[1]), time.process_time()
FRFS()(data["X"], data["y"])
print(time.process_time() - start)
"""


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parts = [su_msu_quality(folder), bn_rough_quality(), recovery(), speed(folder)]
    return "\n\n".join(["## The re-evaluators", *parts])


def su_msu_quality(folder):
    rows = {}
    for name in TABLES:
        judge = Judge(name)
        sets = {
            f"su-msu, {kind}": judge.choose(SuMsuSelector(max_features=10, redundancy=kind))
            for kind in ("outcome", "joint")
        }
        labels = pd.DataFrame({"fold": judge.folds, "y": judge.y})
        pd.concat([labels, filled(judge.X)], axis=1).to_csv(folder / "table.csv", index=False)
        for line in rscript("praznik", CHOOSE, folder / "table.csv").splitlines():
            method, bins, *chosen = line.split()
            sets.setdefault(f"{method}, {bins} bins", []).append(judge.X.columns[np.int64(chosen)])
        rows[name] = {method: judge.score(chosen) for method, chosen in sets.items()}
    frame = pd.DataFrame(rows).T
    frame.loc["Mean"] = frame.mean()
    return (
        "**su-msu with 10 features.** Five-fold logistic regression with selection inside each "
        "fold: AUC, or accuracy on dermatology. The diabetes data is sampled to 20,000 records. "
        "praznik gets missing numbers as medians, and either its own bins or quartiles. The "
        "target is a mean no lower than any of praznik's.\n\n"
        + table(["Table", *frame], frame.map("{:.3f}".format).itertuples())
    )


def bn_rough_quality():
    rows = []
    for name, target in [("wine", 3), ("breast cancer", 3), ("dermatology", 6), ("PhysioNet", 0)]:
        judge, random = Judge(name), np.random.default_rng(0)
        sets, columns = judge.choose(BnRoughSelector()), judge.X.columns
        score, everything = judge.score(sets), judge.score([columns] * FOLDS)
        sizes = [len(chosen) for chosen in sets]
        draws = (random.permutation(columns) for _ in range(20))
        by_lot = [judge.score([drawn[:size] for size in sizes]) for drawn in draws]
        kept = f"{min(sizes)} to {max(sizes)} of {len(columns)}"
        figures = [f"{s:.3f}" for s in (score, everything, np.mean(by_lot), max(by_lot))]
        goal = f"at most 60% kept, within {target} points" if target else "beats random sets"
        rows.append([name, kept, *figures, goal])
    header = ["Table", "Kept", "bn-rough", "All", "Random sets, mean", "Best of 20", "Target"]
    return (
        "**bn-rough's sets,** judged the same way: accuracy, or AUC on PhysioNet. The random sets "
        "are of the same size.\n\n" + table(header, rows)
    )


def recovery():
    rows = []
    for name, target in [("wine", 0.95), ("breast cancer", 0.9), ("dermatology", 0.95)]:
        X, y = load(name)
        shares, classes = [], y.max() + 1
        for seed in range(20):
            random = np.random.default_rng(seed)
            unsure = random.permutation(len(y)) < len(y) // 2
            decoys = np.where(unsure, (y + random.integers(1, classes, len(y))) % classes, y)
            selector = BnRoughSelector().fit(X, [{*pair} for pair in zip(y, decoys, strict=True)])
            found = selector.classes_[selector.label_confidence_.argmax(axis=1)]
            shares.append((found == y)[unsure].mean())
        rows.append([name, f"{np.mean(shares):.1%}", f"{target:.0%}"])
    return (
        "**Candidate labels.** Half of the labels get a false candidate, over 20 seeds.\n\n"
        + table(["Table", "True label recovered", "Target"], rows)
    )


def speed(folder):
    andes = network("andes")
    rows, outcomes, ours = andes.sample(1_000_000, 0), andes.outcomes(3), []
    rows.T.tofile(folder / "andes")
    for outcome in outcomes:
        selector = SuMsuSelector(max_features=20, categorical=True)
        ours.append(_seconds(selector, *split(rows, outcome)))
    printed = rscript("praznik", TIME, folder / "andes", len(rows), *outcomes)
    mrmr, cmim = np.loadtxt(io.StringIO(printed)).T

    X, y = make_classification(2_000, 30, n_informative=8, random_state=0)
    np.savez(folder / "points.npz", X=X, y=y)
    frfs = float(subprocess.check_output([_frlearn(), "-c", FRFS, folder / "points.npz"]))
    rough = _seconds(BnRoughSelector(), X, y)
    seconds, _, peak = measure(BnRoughSelector(max_records=None), 20_000, 100)

    def beside(work, peer, theirs, mine, target):
        theirs, mine = geomean(theirs), geomean(mine)
        return [
            work,
            f"{mine:.2f} s",
            f"{peer}, {theirs:.1f} s",
            f"{theirs / mine:.1f} times",
            target,
        ]

    twenty = "su-msu, 20 of `andes` at 1M rows"
    return (
        "**CPU time** of `fit` on one thread, data in memory. For `andes`, the geometric mean "
        "over three outcomes.\n\n"
        + table(
            ["Work", "Ours", "Beside", "Ratio", "Target"],
            [
                beside(twenty, "praznik's MRMR", mrmr, ours, "5 times"),
                beside(twenty, "praznik's CMIM", cmim, ours, "2 times"),
                beside(
                    "bn-rough, 2,000 x 30", "fuzzy-rough-learn's FRFS", [frfs], [rough], "20 times"
                ),
            ],
        )
        + f"\n\nOn 20,000 x 100, unsampled, bn-rough takes {seconds:.0f} s and its process peaks "
        f"at {peak / 1e6:.0f} MB. The target is under 1 GB."
    )


def _seconds(selector, X, y):
    selector.fit(X[:1_000], y[:1_000])
    start = time.process_time()
    selector.fit(X, y)
    return time.process_time() - start


def _frlearn():
    python = PEERS / "frlearn" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / "frlearn"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "fuzzy-rough-learn"], check=True)
    return python
