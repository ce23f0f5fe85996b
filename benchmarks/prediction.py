"""How much of what real tables say about their outcome the selected features keep."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.peers import bnlearn
from benchmarks.scenarios.public import DATA
from benchmarks.tables import table
from stream_fs.blanket.search import select_once
from stream_fs.engine import Engine
from stream_fs.model.settings import Reading, Search
from stream_fs.sources.files.reader import read_files
from stream_fs.tally.sample import Sample

SPLITS = 5
PHYSIONET = ("physionet2012-a.csv.gz", "physionet2012-b.csv.gz")
_NOT_AT_ADMISSION = (
    "death d.time slos charges totcst totmcst avtisst surv2m surv6m prg2m prg6m dnr dnrday sfdm2 "
    "sps aps adlp adls adlsc"
)
TABLES = {
    "PhysioNet": (
        PHYSIONET,
        Reading(("In-hospital_death",), exclude=("Survival", "Length_of_stay")),
    ),
    "SUPPORT2": (
        ("support2.csv.gz",),
        Reading(("hospdead",), exclude=(*_NOT_AT_ADMISSION.split(),)),
    ),
    "Diabetes, `<30`": (("diabetes130/diabetic_data.csv.gz",), Reading(("readmitted",), ("<30",))),
}


def load(files, reading, header=True):
    engine = Engine(reading)
    for batch in read_files([DATA / file for file in files], reading, header=header):
        engine.add(batch)
    return engine


def auc(sample: Sample, features, train, test):
    """Of gradient boosting on the columns as they were measured, not as they were binned."""
    X, y = sample.levels.astype(np.float32), sample.labels[:, 1]
    X[:, sample.numeric] = sample.numbers
    model = HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=300, max_depth=4, early_stopping=True, random_state=0
    )
    model.set_params(categorical_features=~sample.numeric[features])
    model.fit(X[train][:, features], y[train])
    return roc_auc_score(y[test], model.predict_proba(X[test][:, features])[:, 1])


def compare(sample: Sample, seed):
    rows, every = np.arange(len(sample.levels)), list(range(len(sample.names)))
    train, test = train_test_split(
        rows, test_size=0.3, stratify=sample.labels[:, 1], random_state=seed
    )
    ours = select_once(sample.take(train).study(), Search())
    records = np.column_stack([sample.levels, sample.labels[:, 1]])[train]
    theirs = sorted(bnlearn.blankets(records, [(len(every), len(train))])[0].features)
    return [
        x
        for chosen in (every, ours, theirs)
        for x in (auc(sample, chosen, train, test), len(chosen))
    ]


def run():
    rows = []
    for name, (files, reading) in TABLES.items():
        sample = load(files, reading).sample(reading.targets[0])
        whole, width, *rest = np.mean([compare(sample, seed) for seed in range(SPLITS)], axis=0)
        rows.append([name, f"{whole:.3f} ({width:.0f})"])
        for score, size in zip(rest[::2], rest[1::2], strict=True):
            rows[-1] += [f"{score:.3f} ({size:.1f})", f"{(score - 0.5) / (whole - 0.5):.1%}"]
    return f"""## Real tables

Test AUC of gradient boosting on the chosen columns (their mean number in brackets), over {SPLITS}
splits of 70 to 30. Features are selected on the training part, with no limit. Identifiers and
columns that are not known at admission are left out. bnlearn runs `inter.iamb` on the same levels.
"Kept" is the share of the AUC above 0.5 that all columns give: the target is 95%, the goal 97%.

{table(["Table", "All columns", "`g2`", "Kept", "bnlearn", "Kept"], rows)}"""
