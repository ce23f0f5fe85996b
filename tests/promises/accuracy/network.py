"""A small Bayesian network, so that each variable's Markov blanket is known.

`python -m tests.promises.accuracy.network` prints the sample that `bnlearn.R` reads.
"""

from bisect import bisect
from itertools import accumulate
from random import Random

import pandas as pd

# A variable's parents, and its distribution for each combination of their levels. The combinations
# are in order, with the last parent changing fastest. A row leaves out its last level's share.
NETWORK = {
    "age": ((), [(0.3, 0.4)]),
    "smoker": ((), [(0.65,)]),
    "season": ((), [(0.25, 0.25, 0.25)]),
    "blood_group": ((), [(0.45, 0.4, 0.1)]),
    "diabetes": (("age",), [(0.9,), (0.75,), (0.55,)]),
    "copd": (("age", "smoker"), [(0.95,), (0.75,), (0.85,), (0.55,), (0.7,), (0.3,)]),
    "infection": (("season",), [(0.5,), (0.75,), (0.9,), (0.7,)]),
    "glucose": (("diabetes",), [(0.6, 0.3), (0.15, 0.35)]),
    "fever": (("infection",), [(0.9,), (0.3,)]),
    "breathless": (("copd", "infection"), [(0.8, 0.15), (0.45, 0.35), (0.35, 0.4), (0.1, 0.3)]),
    "admitted": (("diabetes", "breathless"), [(0.9,), (0.7,), (0.4,), (0.75,), (0.5,), (0.15,)]),
    "antibiotic": (("fever", "admitted"), [(0.92,), (0.7,), (0.5,), (0.15,)]),
}
LEVELS = ("a", "b", "c", "d")
REFERENCE_ROWS = 2_000


def blanket(variable):
    """Its parents, its children, and its children's other parents."""
    families = [{child, *parents} for child, (parents, _) in NETWORK.items()]
    return set().union(*(family for family in families if variable in family)) - {variable}


def sample(rows, seed=0):
    """The same on every version of Python, which promises that only of `random()`."""
    draw = Random(seed).random
    return pd.DataFrame([_record(draw) for _ in range(rows)])


def _record(draw):
    levels = {}
    for variable, (parents, table) in NETWORK.items():
        row = 0
        for parent in parents:
            parent_levels = len(NETWORK[parent][1][0]) + 1
            row = row * parent_levels + levels[parent]
        levels[variable] = bisect(list(accumulate(table[row])), draw())
    return {variable: LEVELS[level] for variable, level in levels.items()}


if __name__ == "__main__":
    print(sample(REFERENCE_ROWS).to_csv(index=False), end="")
