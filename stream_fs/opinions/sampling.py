"""Seeded choices of records, which do not depend on the order of rows, columns or levels."""

import numpy as np
from numpy.typing import NDArray

from stream_fs.tally.sample import Sample

_MIX = np.uint64(0x9E3779B97F4A7C15)


def shuffled(sample: Sample) -> NDArray[np.int64]:
    """The rows in a random order that follows from their contents alone."""
    random = np.random.default_rng(0)
    labels = sample.labels @ random.integers(1, 1 << 20, len(sample.classes))
    keys, places = labels.astype(np.uint64), np.cumsum(sample.numeric) - 1
    for feature in sorted(range(len(sample.names)), key=sample.names.__getitem__):
        values: NDArray[np.unsignedinteger]
        if sample.numeric[feature]:
            values = np.nan_to_num(sample.numbers[:, places[feature]]).view(np.uint32)
        else:
            # A level's number is arbitrary, so it is known by the labels of those who have it.
            levels = sample.levels[:, feature].astype(np.intp)
            values = np.bincount(levels, labels).astype(np.uint64)[levels]
        keys = (keys ^ keys >> np.uint64(29)) * _MIX + values
    # Records that are alike are told apart by the other records of their patients.
    histories = np.zeros(sample.patients.max(initial=0) + 1, np.uint64)
    np.add.at(histories, sample.patients, (keys ^ keys >> np.uint64(29)) * _MIX)
    return random.permutation(np.lexsort((sample.patients, histories[sample.patients], keys)))


def parts_by_patient(
    patients: NDArray[np.int64], classes: NDArray[np.int64], parts: int
) -> NDArray[np.int64]:
    """Deal shuffled records into parts, so that each patient's records are all in one.

    Patients are dealt class by class, each with the rarest class that they have.
    """
    _, firsts, whose = np.unique(patients, return_index=True, return_inverse=True)
    rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
    rarest = np.zeros(len(firsts), np.int64)
    np.maximum.at(rarest, whose, rarity[classes])
    dealt, order = np.empty_like(rarest), np.argsort(firsts)
    dealt[order] = places_in_class(rarest[order]) % parts
    return dealt[whose]


def places_in_class(classes: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each record, how many earlier records are of its class."""
    order = np.argsort(classes, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return places


def stratified(classes: NDArray[np.int64], most: int | None) -> NDArray[np.int64]:
    """At most `most` of some shuffled records, taken from each class in turn.

    A rare class thus keeps all of its records, and the common ones share the remaining room.
    """
    return np.sort(np.argsort(places_in_class(classes), kind="stable")[:most])
