"""The tests of conditional independence, as sums over strata.

Each feature has a row of sums. A stratum's terms can be added to it or taken from it, so a batch
need only revisit the strata that it touched. `docs/methods.md` gives the statistics.

    G², its mean and variance by chance, ln P(these very tables), the strata that had terms,
    then if the table is small enough to pool, by cell: observed - expected, its scale, covariances
"""

import math

import numpy as np

from stream_fs.kernels.arrays import Floats, Int32s, Ints, index, starts
from stream_fs.kernels.jit import inlined, kernel, noalloc_kernel
from stream_fs.stats.chance import log_chi2_tail, logs_of, moments

G2, MEAN, VARIANCE, CHANCE, STRATA, POOLED = range(6)
MOST_POOLED = 72
"""The most degrees of freedom for which the pooled tests are kept."""
MOST_LEVELS = 64


def layout(levels: Ints, classes: int) -> Ints:
    """Where each feature's sums begin."""
    free = (levels - 1).clip(0) * (classes - 1)
    pooled = (free > 0) & (free <= MOST_POOLED)
    return starts(POOLED + pooled * (2 * levels * classes + free * free))


def scratch() -> tuple[Ints, Floats]:
    """The rows of the first are a table's levels that occur and their counts, then its classes
    that occur, their counts and where they begin, and last the stratum's totals."""
    return np.empty((6, MOST_LEVELS + 1), np.int64), np.empty(MOST_LEVELS + 1)


@noalloc_kernel
def add_stratum(
    table: Int32s,
    totals: Ints,
    offsets: Ints,
    levels: Ints,
    sign: float,
    at: Ints,
    sums: Floats,
    logs: Floats,
    known: Floats,
    work: Ints,
    centring: Floats,
) -> None:
    """Add one stratum's terms for every feature.

    `table` is classes by all features' levels and `totals` has the classes' counts. `work` and
    `centring` are `scratch`.
    """
    classes, width = len(totals), offsets[-1]
    for feature in range(len(levels)):
        offset, rows, columns, n = offsets[feature], 0, 0, 0
        for x in range(levels[feature]):
            a = 0
            for y in range(classes):
                a += table[index(y * width + offset + x)]
            work[0, index(rows)], work[1, index(rows)] = x, a
            rows += a > 0
            n += a
        if rows < 2:
            continue
        # Another outcome has a level for "not known", which takes no part.
        has_untested = offset + levels[feature] < offsets[feature + 1]
        for y in range(classes):
            b = totals[y] - (table[y * width + offset + levels[feature]] if has_untested else 0)
            work[2, columns], work[3, columns], work[4, columns] = y, b, y * width + offset
            centring[columns] = 0.0
            columns += b > 0
        if columns < 2:
            continue
        place = at[feature]
        _add_g2(table, work, rows, columns, n, sign, sums, place, logs, known, centring)
        if at[feature + 1] > place + POOLED:
            shape = (levels[feature], classes)
            _add_pooled(table, work, rows, columns, n, sign, sums, place + POOLED, shape)


@inlined
def _add_g2(
    table: Int32s,
    work: Ints,
    rows: int,
    columns: int,
    n: int,
    sign: float,
    sums: Floats,
    place: int,
    logs: Floats,
    known: Floats,
    centring: Floats,
) -> None:
    """G² and its moments. The cells' slopes add Hoeffding's variance of a permuted sum."""
    half, surprise = logs_of(n, logs)
    mean = rest = squares = by_rows = by_columns = overall = 0.0
    for i in range(rows):
        a, in_row = work[1, i], 0.0
        term, factorial = logs_of(a, logs)
        half, surprise = half - term, surprise - factorial
        for j in range(columns):
            b, k = work[3, j], table[index(work[4, j] + work[0, i])]
            term, factorial = logs_of(k, logs)
            half, surprise = half + term, surprise + factorial
            cell_mean, slope, cell_rest = moments(n, a, b, logs, known)
            mean += cell_mean
            rest += cell_rest
            squares += a * b * slope * slope
            in_row += b * slope
            centring[j] += a * slope
        by_rows += a * in_row * in_row
        overall += a * in_row
    for j in range(columns):
        term, factorial = logs_of(work[3, j], logs)
        half, surprise = half - term, surprise - factorial
        by_columns += work[3, j] * centring[j] * centring[j]
    linear = (squares - (by_rows + by_columns - overall * overall / n) / n) / (n - 1)
    sums[index(place + G2)] += sign * 2 * half
    sums[index(place + MEAN)] += sign * mean
    sums[index(place + VARIANCE)] += sign * (linear + rest)
    sums[index(place + CHANCE)] -= sign * surprise
    sums[index(place + STRATA)] += sign


@inlined
def _add_pooled(
    table: Int32s,
    work: Ints,
    rows: int,
    columns: int,
    n: int,
    sign: float,
    sums: Floats,
    place: int,
    shape: tuple[int, int],
) -> None:
    """The sums of the Cochran-Mantel-Haenszel test. Covariances leave out level 0 and class 0."""
    levels, classes = shape
    cells, free = levels * classes, (levels - 1) * (classes - 1)
    share, weight = 1 / n, sign / (n - 1)
    for i in range(rows):
        x, a = work[0, i], work[1, i]
        for j in range(columns):
            y, b = work[2, j], work[3, j]
            expected = a * b * share
            sums[index(place + x * classes + y)] += sign * (table[index(work[4, j] + x)] - expected)
            sums[index(place + cells + x * classes + y)] += (
                sign * min(a, n - a) * min(b, n - b) * share
            )
            if x == 0 or y == 0:
                continue
            row = place + 2 * cells + ((x - 1) * (classes - 1) + y - 1) * free - classes
            for j2 in range(work[2, 0] == 0, columns):
                of_classes = weight * a * b * ((j2 == j) - work[3, j2] * share)
                for i2 in range(work[0, 0] == 0, i + 1):
                    of_levels = (i2 == i) - work[1, i2] * share
                    sums[index(row + work[0, i2] * (classes - 1) + work[2, j2])] += (
                        of_levels * of_classes
                    )


@kernel
def conclude(
    sums: Floats, at: Ints, levels: Ints, ordered: Ints, classes: int, ordered_classes: int
) -> Floats:
    """For each feature: G², its mean by chance, ln p, and the best statistic's excess."""
    out = np.zeros((4, len(levels)))
    matrix = np.empty((MOST_POOLED + 1, MOST_POOLED + 1))
    for feature in range(len(levels)):
        mine = sums[at[feature] : at[feature + 1]]
        if mine[STRATA] == 0:
            continue
        df = max(mine[VARIANCE] / 2, 1.0)
        log_p, looks = log_chi2_tail(mine[G2] - mine[MEAN] + df, df), 1
        excess = max(mine[G2] - mine[MEAN], 0.0)
        if len(mine) > POOLED:
            shape = (levels[feature], classes)
            damping = _damping(mine[POOLED:], levels[feature] * classes)
            for trend in range(2):
                order = (trend * ordered[feature], trend * ordered_classes)
                if max(order) > 2 if trend else mine[STRATA] > 1:
                    statistic, rank = _pooled(mine[POOLED:], shape, order, matrix)
                    log_p, looks = min(log_p, log_chi2_tail(damping * statistic, rank)), looks + 1
                    excess = max(excess, damping * statistic - rank)
        out[0, feature], out[1, feature] = max(mine[G2], 0.0), mine[MEAN]
        out[2, feature] = min(max(log_p + math.log(looks), mine[CHANCE] - math.log(2)), 0.0)
        out[3, feature] = excess
    return out


@inlined
def _damping(sums: Floats, cells: int) -> float:
    """A score test overstates a few coincidences in rare cells. This is by how much.

    It is the ratio of Poisson deviance to squared excess, with each cell taken at its scale: the
    least expected count of the two-by-two table that sets it against the rest.
    """
    deviance = pearson = 1e-9
    for cell in range(cells):
        excess, expected = abs(sums[cell]), sums[cells + cell]
        if expected > 1e-9:
            observed = expected + excess
            deviance += 2 * (observed * math.log(observed / expected) - excess)
            pearson += excess * excess / expected
    return min(deviance / pearson, 1.0)


@inlined
def _contrast(level: int, ordered: int) -> tuple[int, float]:
    """Which contrast a level above 0 enters, and with what score. Unordered ones score midway."""
    if ordered <= 2:
        return level - 1, 1.0
    return 0, float(level) if level < ordered else (ordered - 1) / 2


@noalloc_kernel
def _pooled(
    sums: Floats, shape: tuple[int, int], order: tuple[int, int], matrix: Floats
) -> tuple[float, float]:
    """The pooled statistic and its rank. A side with 3 or more ordered levels counts as a trend."""
    levels, classes = shape
    across, free = classes - 1, (levels - 1) * (classes - 1)
    width = 1 if order[1] > 2 else across
    size = (1 if order[0] > 2 else levels - 1) * width
    for p in range(size + 1):
        for q in range(size + 1):
            matrix[p, q] = 0.0
    for u in range(free):
        x, y = u // across + 1, u % across + 1
        (px, x_score), (py, y_score) = _contrast(x, order[0]), _contrast(y, order[1])
        p, score = px * width + py, x_score * y_score
        matrix[size, p] += score * sums[x * classes + y]
        for x2 in range(1, x + 1):
            qx, x2_score = _contrast(x2, order[0])
            for y2 in range(1, classes):
                qy, y2_score = _contrast(y2, order[1])
                entry = sums[2 * levels * classes + u * free + (x2 - 1) * across + y2 - 1]
                term, q = score * x2_score * y2_score * entry, qx * width + qy
                matrix[p, q] += term
                matrix[q, p] += term if x2 < x else 0.0
    rank, scale = 0.0, 1.0
    for p in range(size):
        scale = max(scale, matrix[p, p])
    for p in range(size):  # Elimination leaves minus the quadratic form in the corner.
        if matrix[p, p] > 1e-9 * scale:
            rank += 1
            for q in range(p + 1, size + 1):
                factor = matrix[q, p] / matrix[p, p]
                for r in range(p + 1, q + 1):
                    matrix[q, r] -= factor * matrix[r, p]
    return -matrix[size, size], rank
