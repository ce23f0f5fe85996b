"""A block of CSV in which every field is one digit, as flags, grades and genotypes are."""

import numpy as np
from numpy.typing import NDArray


def digit_grid(block: bytes, width: int, separator: str) -> NDArray[np.uint8] | None:
    """The block's numbers, if it is such a grid. They are then every other byte."""
    if len(block) % (2 * width) or block.find(b"\n") != 2 * width - 1:
        return None
    zeros = np.frombuffer(f"{separator.join('0' * width)}\n".encode(), "<u2")
    # A digit and the separator after it, less a zero and that separator, is the digit's value.
    numbers = np.frombuffer(block, "<u2").reshape(-1, width) - zeros
    return numbers.astype(np.uint8) if numbers.max() <= 9 else None
