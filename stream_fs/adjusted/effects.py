"""How large a feature's effect could be, and which members account for it."""

import math
from collections import Counter
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from stream_fs.adjusted.adjustment import Adjustment
from stream_fs.adjusted.grades import normal_scores
from stream_fs.adjusted.model import Model
from stream_fs.adjusted.responses import YesOrNo
from stream_fs.adjusted.scores import Test
from stream_fs.adjusted.terms import Look
from stream_fs.kernels.arrays import Floats
from stream_fs.model.results import Effect

_Z = 1.96
_LOGISTIC_SD = math.pi / math.sqrt(3)
_QUARTILES = 1.349
"""How far apart they are, in normal scores."""
COMMON_SHARE = 0.05
"""A level is compared with the rest if it has this share of the records."""
_MOST_OF_IT = 0.8
_IMPLIED, _PRIOR_ONLY = 0.02, 2.0
"""The ridge leaves even a copy of a member this share of its information, and this much at most."""


def widest_effect(adjustment: Adjustment, feature: int, model: Model) -> Effect:
    """Of a feature's plain comparisons, the one whose interval reaches furthest from no effect.

    It is turned so that the estimate is an increase. The lower end allows for its having been
    chosen among all the comparisons and classes.
    """
    term, size, error = adjustment.single(feature), 0.0, math.inf
    comparisons = _comparisons(adjustment, feature)
    is_number = adjustment.records.outcome.dtype.kind == "f"
    for fit, part in zip(model.fits, model.project(term, comparisons), strict=True):
        variances = part.variances(slice(None))[1].clip(1e-9)
        at = int((abs(part.scores) / variances + _Z / np.sqrt(variances)).argmax())
        inflation = 1.0
        if not model.scores_suffice:
            direction = comparisons[term.grades, at] - model.design.predictor(part.slopes[:, at])
            inflation = model.inflation(fit, direction, fit.working)
        found = abs(part.scores[at]) / variances[at], math.sqrt(inflation / variances[at])
        if is_number and isinstance(fit.response, YesOrNo):
            found = found[0] / _LOGISTIC_SD, found[1] / _LOGISTIC_SD
        if error == math.inf or found[0] + _Z * found[1] > size + _Z * error:
            size, error = found
    lower = NormalDist().inv_cdf(1 - 0.025 / (len(model.fits) * comparisons.shape[1]))
    ends = np.array([size, size - lower * error, size + _Z * error]).clip(-20, 20)
    if is_number:
        return Effect("difference", *ends.round(4).tolist())
    return Effect("odds_ratio", *np.exp(ends).round(4).tolist())


def is_implied(adjustment: Adjustment, feature: int) -> bool:
    """Whether the members' values give the feature's, so that there is nothing left to compare."""
    term, comparisons = adjustment.single(feature), _comparisons(adjustment, feature)
    before, after = (
        model.project(term, comparisons)[0].variances(slice(None))[1]
        for model in (adjustment.crude, adjustment.model)
    )
    return bool((after < np.minimum(_IMPLIED * before, _PRIOR_ONLY)).all())


def accounting_for(adjustment: Adjustment, feature: int, shape: Floats) -> list[int]:
    """The members, or `TIME`, through which this function of a feature is tied to the outcome."""
    model, own, shares = adjustment.model, adjustment.terms_of(feature), Counter[int]()
    parts = model.project(adjustment.single(feature), shape[:, None], own)
    for fit, estimate, part in zip(model.fits, model.estimates(own), parts, strict=True):
        weights, predictor = fit.working.weights, model.design.predictor(estimate.coefficients)
        centred = predictor - weights @ predictor / weights.sum()
        along = model.design.scores(weights * centred) * part.slopes[:, 0]
        for other in model.terms:
            if feature not in other.features:
                share = abs(along[model.design.places[other]].sum())
                shares.update({member: share / len(other.features) for member in other.features})
    found, left = [], _MOST_OF_IT * shares.total()
    for member, share in shares.most_common():
        if left > 0:
            found.append(member)
            left -= share
    return found


def value_and_presence(adjustment: Adjustment, feature: int) -> tuple[Test, Test] | None:
    """A member's test among the records that have a value, and of having one. None if all have."""
    term, missing = adjustment.single(feature), adjustment.records.missing[feature]
    counts = adjustment.records.counts(feature)
    if missing < 0 or missing >= len(counts) or not counts[missing]:
        return None
    present = np.arange(len(counts)) != missing
    means = counts[present] @ term.contrasts[present] / max(counts[present].sum(), 1)
    values = replace(term, contrasts=(term.contrasts - means).round(12) * present[:, None])
    presence = replace(term, contrasts=1.0 * present[:, None], looks=(Look(0, 1, 1.0),))
    own = adjustment.terms_of(feature)
    return adjustment.model.test(values, own), adjustment.model.test(presence, own)


def _comparisons(adjustment: Adjustment, feature: int) -> Floats:
    """A number's upper quartile against its lower, and each common level against the rest."""
    size, numbers = adjustment.records.scales[feature]
    counts = adjustment.records.counts(feature)
    ordered = len(numbers) if len(numbers) > 2 else 0
    levels = np.arange(ordered, size)
    least = COMMON_SHARE * counts.sum()
    if not ordered:  # The commonest value is always compared with the next, however rare that is.
        values = counts[levels != adjustment.records.missing[feature]]
        least = min(least, np.sort(values[values > 0])[-2:].min(initial=len(adjustment.records)))
    comparisons = np.eye(size)[:, levels[counts[levels] >= max(least, 1)]]
    if ordered:
        trend = np.eye(size, ordered) @ normal_scores(counts[:ordered]) / _QUARTILES
        comparisons = np.column_stack([trend, comparisons])
    return comparisons
