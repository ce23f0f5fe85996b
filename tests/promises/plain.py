"""Statistics of a list of records, by arithmetic that a reader can redo."""

from collections import Counter
from math import log


def g2(records, feature, outcome, given=()):
    """G² = 2 Σ n(x,y,z) ln [n(x,y,z) n(z) / (n(x,z) n(y,z))], multiplied out."""

    def n_log_n(*names):
        counts = Counter(tuple(record[name] for name in (*names, *given)) for record in records)
        return sum(n * log(n) for n in counts.values())

    return 2 * (n_log_n(feature, outcome) + n_log_n() - n_log_n(feature) - n_log_n(outcome))
