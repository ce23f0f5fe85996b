"""Finds the numbers that stand for "not known", such as a pH of -1 or a BMI of 999.

A number is such a code only if it is one that people use so, and lies apart from the column's
other numbers. An age of 99 among ages up to 98 is an age.
"""

import numpy as np

from stream_fs.kernels.arrays import Bools, Floats, Ints
from stream_fs.kernels.jit import inlined, kernel
from stream_fs.ledger.dictionary import as_number, is_usual_code
from stream_fs.ledger.words import COMMON

FEW = 12
"""A column with no more values than this gives each a level."""
MOST_CODES = 8
_SPIKE = 10
"""A code among real values is so many times more common than its neighbours."""


@kernel
def move_codes_first(values: Ints, counts: Ints, order: Ints, numbers: int, outcome: bool) -> int:
    """`order` begins with the symbols of so many `numbers`, rising. Returns how many are codes."""
    rising, held = np.empty(numbers), np.empty(numbers, np.int64)
    for k in range(numbers):
        rising[k], held[k] = as_number(values[order[k]]), counts[order[k]]
    coded = np.zeros(numbers, np.bool_)
    least = max(2, min(COMMON, held.sum() // 50))
    usual = 0
    for number in rising[: MOST_CODES + 1]:
        usual += is_usual_code(number)
    if outcome and usual == numbers and len(order) - numbers >= 2:
        coded[:] = True  # The classes are words.
    else:
        _mark_end(rising, held, coded, least, outcome, numbers - 1, -1)
        _mark_end(rising, held, coded, least, outcome, 0, 1)
        for k in range(1, numbers - 1 if numbers > FEW else 0):
            if held[k] >= max(least, _SPIKE * max(held[k - 1], held[k + 1])):
                coded[k] |= abs(rising[k]) > 100 and is_usual_code(rising[k])
    codes = 0
    for k in range(numbers):
        if coded[k] and codes < MOST_CODES:
            for j in range(k, codes, -1):
                order[j], order[j - 1] = order[j - 1], order[j]
            codes += 1
    return codes


@kernel
def _mark_end(
    numbers: Floats, held: Ints, coded: Bools, least: int, outcome: bool, end: int, step: int
) -> None:
    """Go inwards from one end over usual codes, and mark those that a gap parts from the rest."""
    many, records, strays = len(numbers) > FEW, held.sum(), 0
    for passed in range(len(numbers) - 2):
        k = end + step * passed
        number, inner = numbers[k], numbers[k + step]
        impossible_zero = number == 0 and many and step == 1 and not outcome
        # 8 is a code only beside 9, since 1, 2, 4, 8 are doses or dilutions.
        if not (is_usual_code(number) or impossible_zero) or (number == 8 and not passed):
            strays += held[k]
            if not many or 100 * strays > records:
                return
            continue
        first, last = (k + 1, len(numbers)) if step == 1 else (0, k)
        while first < last and coded[last - 1]:
            last -= 1
        is_yes_or_no = outcome and last - first == 2
        if last - first < 2 or (held[k] < least and not is_yes_or_no):
            continue
        apart = abs(number - inner) > _spread(numbers[first:last], held[first:last])
        if outcome and not many:  # On a short scale, such as 0 to 6, two unused steps are a gap.
            apart |= abs(number - inner) > 2 * _mean_step(numbers[first:last])
        heap = many and held[k] > min(2 * records / len(numbers), _SPIKE * held[k + step])
        # Below counts or other amounts, a negative code needs no wide gap.
        negative = step == 1 and number < 0 <= inner and (heap or (inner >= 1 and not strays))
        if apart or negative:
            for j in range(end, k + step, step):
                coded[j] = j == k or (is_usual_code(numbers[j]) and (held[j] >= least or not many))


@inlined
def _spread(numbers: Floats, held: Ints) -> float:
    """The range between the quartiles, and at least two average steps from value to value."""
    records, below, low, high = held.sum(), 0, numbers[0], numbers[0]
    for k in range(len(numbers)):
        low = numbers[k] if 4 * below <= records else low
        high = numbers[k] if 4 * below <= 3 * records else high
        below += held[k]
    return max(high - low, 2 * _mean_step(numbers))


@inlined
def _mean_step(numbers: Floats) -> float:
    return (numbers[-1] - numbers[0]) / (len(numbers) - 1)
