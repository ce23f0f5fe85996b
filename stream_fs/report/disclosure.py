"""Keeps counts from 1 to 10 off the page, and out of reach of arithmetic on the page.

Blanking a small cell is not enough, since the rest of its table gives it away. So every table of a
feature against the outcome is first *folded* into one that has no small cell, and the page is made
from that alone. Whatever a reader can work out is therefore also true of records in which no small
group exists. In return, figures that folding may have moved are given as ranges.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_fs.adjusted.effects import COMMON_SHARE

SMALL = 10
"""The largest count that may not be disclosed."""
POOLED = "(small groups)"

Cells = NDArray[np.int64]


@dataclass(frozen=True)
class Folded:
    """Levels by outcome classes. A zero stands for any count up to `SMALL`."""

    labels: tuple[str, ...]
    cells: Cells

    def bounds(self) -> tuple[Cells, Cells]:
        """The least and the most that each cell truly holds."""
        hidden = self.cells == 0
        least = self.cells.copy()
        least[_largest(self.cells)] -= SMALL * hidden.sum(axis=0)
        return least.clip(0), np.where(hidden, SMALL, self.cells)


def common_classes(totals: Cells) -> NDArray[np.bool_]:
    """Which outcome classes the page may know of. The others' records are left out of it."""
    return totals > SMALL


def fold(labels: Sequence[str], cells: Cells) -> Folded:
    """Fold a table of levels by `common_classes`. Each class keeps its total."""
    named = cells.max(axis=1) > SMALL
    kept, pooled = cells[named], cells[~named].sum(axis=0)
    kept_labels = [label for label, shown in zip(labels, named, strict=True) if shown]
    if pooled.max() > SMALL:
        kept = np.vstack([kept, pooled])
        kept_labels.append(POOLED)
    else:
        kept[kept.sum(axis=1).argmax()] += pooled

    folded = np.where(kept > SMALL, kept, 0)
    folded[_largest(kept)] += (kept - folded).sum(axis=0)
    return Folded(tuple(kept_labels), folded)


def _largest(cells: Cells) -> tuple[Cells, Cells]:
    return cells.argmax(axis=0), np.arange(cells.shape[1])


def rounded(count: float) -> int:
    """A count made too coarse for its difference from another to be small. 0 if it is small."""
    if count <= SMALL:
        return 0
    step = 100 if count >= 1_000 else 10
    return 15 if count < 20 else int(count / step + 0.5) * step


def about(count: int) -> str:
    if count <= SMALL:
        return f"fewer than {SMALL + 1}" if count else "none"
    return f"about {rounded(count):,}"


def may_show_effect(cells: Cells) -> bool:
    """Whether a feature's effect may be shown, given its table of levels by `common_classes`.

    An effect compares the larger levels, and its interval is widest where one has a small cell.
    """
    sizes = cells.sum(axis=1)
    compared = sizes >= min(COMMON_SHARE * sizes.sum(), np.sort(sizes)[-2:][0])
    return bool(len(sizes) > 1 and cells[compared].min() > SMALL)


def coarse_scores(totals: Cells) -> bool:
    """Whether a score of one feature alone, to two decimals, could reveal a cell of its table.

    Moving one record of a class of n changes a two-level feature's AUC by 1 / 2n.
    """
    return bool(SMALL / (2 * totals.min()) >= 0.005)
