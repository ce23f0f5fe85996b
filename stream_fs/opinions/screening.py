"""Finds the features that returning patients or the passage of time could pass off as useful.

Both re-evaluators take the records to be independent and alike. Where they are not, a feature
must also be tied to the outcome by the adjusted test, which goes by patient and allows for time.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from stream_fs.adjusted import drift
from stream_fs.adjusted.grades import Graded
from stream_fs.adjusted.model import Model
from stream_fs.adjusted.responses import responses
from stream_fs.adjusted.terms import Shapes, intercept
from stream_fs.stats.counts import FEWEST_RECORDS
from stream_fs.stats.information import ALPHA, any_signal
from stream_fs.tally.sample import Sample


def set_aside(sample: Sample) -> frozenset[str]:
    """The features that are in doubt, and that the adjusted test does not tie to the outcome.

    All are in doubt if patients return, and otherwise those that change over time.
    """
    if sample.origin is None:
        return frozenset()
    places, features = sample.origin.places, range(len(sample.names))
    records = sample.origin.graded.take(np.sort(places[places >= 0]))
    if len(records) < FEWEST_RECORDS or not features:
        return frozenset()
    order = drift.Order.of(records, features)
    doubtful = order.changing if records.patients is None else features
    log_p = _log_p_alone(records, order, doubtful) if doubtful else {}
    # Among many idle features some pass by luck, so none does unless the best is beyond luck.
    any_tied = min(log_p.values(), default=0) < np.log(ALPHA / len(features))
    tied = {feature for feature in log_p if any_tied and log_p[feature] < np.log(ALPHA)}
    return frozenset(sample.names[feature] for feature in doubtful if feature not in tied)


def has_signal(sample: Sample, aside: Collection[str]) -> bool:
    """Whether any feature that is not set aside is tied to the outcome."""
    kept = np.flatnonzero([name not in aside for name in sample.names])
    return any_signal(replace(sample.counts(), candidates=kept))  # type: ignore[type-var]


def _log_p_alone(
    records: Graded, order: drift.Order, features: Collection[int]
) -> dict[int, float]:
    """Each feature's adjusted test, given nothing but time."""
    asked = responses(records.outcome, records.ordinal)
    if not asked:
        return {}
    terms = [intercept(len(records))]
    if order.changing:
        jumps = (drift.jumps(records.grades[f]) for f in order.changing - order.sorted_by)
        terms.append(drift.time_term(len(records), set[int]().union(*jumps)))
    model = Model(terms, asked, records)
    shapes = Shapes(records, max(response.events for response in asked))

    def log_p(feature: int) -> float:
        term = shapes.single(feature)
        test = model.test(term)
        return (model.likelihood_ratio(term, test) if test.log_p < np.log(ALPHA) else test).log_p

    return {feature: log_p(feature) for feature in features}
