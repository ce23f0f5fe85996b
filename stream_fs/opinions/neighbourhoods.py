"""The neighbourhood rough set: who lies within δ of whom, counted without a matrix of pairs.

Distance is Euclidean over the chosen features, and two different categories are 1 apart.
"""

import numpy as np
from numpy.typing import NDArray

from stream_fs.kernels.jit import kernel

LANES = 32
"""Candidates are padded to a multiple of this, so that the inner loop is all vector code."""


def neighbours(
    chosen: NDArray[np.float32],
    candidates: NDArray[np.float32],
    classes: NDArray[np.int64],
    radius: float,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """How many of each record's neighbours are of its class, and how many are not.

    `chosen` and `candidates` are features by records. The results are candidates by records:
    row c holds for the chosen features together with candidate c. No record counts itself.
    """
    width, records = candidates.shape
    padded = np.zeros((records, -(-width // LANES) * LANES), np.float32)
    padded[:, :width] = candidates.T
    found = np.zeros((2, *padded.shape), np.int32)
    _count(np.ascontiguousarray(chosen), padded, classes, np.float32(radius**2), found)
    friends, strangers = np.ascontiguousarray(found[:, :, :width].transpose(0, 2, 1))
    return friends, strangers


def approximations(
    chosen: NDArray[np.float32], classes: NDArray[np.int64], number: int, radius: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The lower and upper approximations of `number` classes, each as records by classes.

    The lower holds the records whose neighbourhood lies wholly in the class, and the upper those
    whose neighbourhood touches it.
    """
    nothing = np.zeros((1, len(classes)), np.float32)
    inside = classes == np.arange(number)[:, None]
    border = np.array(
        [neighbours(chosen, nothing, side.astype(np.int64), radius)[1][0] > 0 for side in inside]
    )
    return (inside & ~border).T, (inside | border).T


@kernel
def _count(
    chosen: NDArray[np.float32],
    candidates: NDArray[np.float32],
    classes: NDArray[np.int64],
    reach: np.float32,
    found: NDArray[np.int32],
) -> None:
    records, width = candidates.shape
    room, near, one = np.empty(records, np.float32), np.empty(records, np.uint32), np.float32(1)
    for i in range(records):
        for j in range(i):
            room[j] = reach
        for feature in range(len(chosen)):
            here = chosen[feature, i]
            for j in range(i):
                gap = chosen[feature, j] - here
                room[j] -= min(gap * gap, one)
        # One more feature can only shrink a neighbourhood, so the others need no second look.
        size = np.uint64(0)
        for j in range(i):
            near[size] = j
            size += np.uint64(room[j] >= 0)
        for other in near[:size]:
            side, left = np.uint64(classes[i] != classes[other]), room[other]
            for c in range(width):
                gap = candidates[other, c] - candidates[i, c]
                within = min(gap * gap, one) <= left
                found[side, i, c] += within
                found[side, other, c] += within
