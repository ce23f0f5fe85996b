"""Features that tell so much of the outcome that they were probably recorded after it."""

import numpy as np

from stream_fs.blanket.climber import information
from stream_fs.stats.counts import Counts
from stream_fs.stats.information import entropy

_CERTAIN, _STRONG, _AHEAD, _MOST = 0.9, 0.4, 3, 3
_SURE = np.log(1e-6)


def suspects(counts: Counts) -> list[int]:
    """Features that alone explain 90% of the outcome's entropy, or up to three that explain 40%
    and three times as much as any other. Missing is a level, so telltale gaps count too."""
    candidates, tests = counts.candidates, counts.tests(counts.outcome, ())
    whole = entropy(counts.table([counts.outcome])[1][None])[0]
    shares = information(tests)[candidates] / max(whole, 1e-12)
    order = np.argsort(-shares)
    shares = np.append(shares[order], np.zeros(_MOST + 1))
    ahead = (shares[:_MOST] >= _STRONG) & (shares[:_MOST] >= _AHEAD * shares[1 : _MOST + 1])
    found = candidates[order[: max(np.sum(shares >= _CERTAIN), *(ahead * np.arange(1, _MOST + 1)))]]
    return sorted(found[tests.log_p[found] < _SURE].tolist())
