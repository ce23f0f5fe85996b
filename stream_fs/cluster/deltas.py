"""What has changed in one branch of the count tree: how a shard tells it, and how it is added."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stream_fs.kernels.arrays import Int32s, Ints, Levels, index
from stream_fs.kernels.jit import noalloc_kernel
from stream_fs.stats.counts import Shape
from stream_fs.tree.branch import Address, Branch
from stream_fs.tree.strata import LONGEST_LIST, RECORDS, SIZE, STRATA, TABLE, TARGET


class Delta(NamedTuple):
    """A stratum with few records travels as their rows, and any other as a table."""

    rows: Levels
    weights: Ints
    """1 for a row that has joined the counts, -1 for one that has left."""
    examples: Levels
    """For each of `counts`, a row that is of its stratum and class."""
    counts: Int32s
    """For one stratum and class in each row: the change in every feature's every level."""

    @classmethod
    def joined(cls, deltas: Sequence["Delta"]) -> "Delta":
        return cls(*map(np.concatenate, zip(*deltas, strict=True)))


def delta_of(
    address: Address, shape: Shape, levels: Levels, changes: Iterable[tuple[Ints, Ints]]
) -> Delta:
    """`changes` are a ledger's. Rows that leave are counted apart, as if they joined."""
    branches: dict[int, Branch] = {1: Branch(address, shape)}
    for rows, weights in changes:
        for sign in (1, -1):
            if len(mine := rows[weights == sign]):
                if sign not in branches:
                    branches[sign] = Branch(address, shape)
                branches[sign].add(levels, mine, np.ones_like(mine))
    return Delta.joined([_contents(branch, levels, sign) for sign, branch in branches.items()])


def _contents(branch: Branch, levels: Levels, sign: int) -> Delta:
    tables = branch.tables()[1:]
    occupied = tables[:, :, : branch.path.offsets[1]].any(axis=2)
    examples = branch.nodes.examples[1 : len(tables) + 1][occupied]
    listed = np.setdiff1d(branch.patterns()[0], examples, assume_unique=True)
    weights = np.full(len(listed), sign)
    return Delta(levels[listed], weights, levels[examples], sign * tables[occupied])


def add_counts(branch: Branch, levels: Levels, examples: Ints, counts: Int32s) -> None:
    """Add a delta's `counts`, whose examples are these rows, and keep the tests' sums current."""
    path, sums = branch.path, branch._sums
    listless = path.about.copy()
    listless[LONGEST_LIST] = 0
    # With no lists allowed, a row that weighs nothing gives its stratum a table and no more.
    branch.path, branch._sums = path._replace(about=listless), None
    branch.add(levels, examples, np.zeros_like(examples))
    branch.path, nodes = path, branch.nodes

    keys = nodes.keys[: nodes.used[STRATA]]
    order, wanted = np.argsort(keys), levels[examples[:, None], path.given] @ path.radixes
    strata = order[np.searchsorted(keys, wanted, sorter=order)]
    touched = np.unique(strata).astype(np.int32)
    branch._sums = sums if 2 * len(touched) <= len(keys) else None
    branch._add_terms(levels, touched, -1.0)
    cells = nodes.strata[strata, TABLE] * branch.classes + levels[examples, path.about[TARGET]]
    _add_rows(counts, cells, branch.tables().reshape(-1, counts.shape[1]))
    records = counts[:, : path.offsets[1]].sum(axis=1, dtype=np.int32)
    np.add.at(nodes.strata[:, SIZE], strata, records)
    nodes.used[RECORDS] += records.sum()
    nodes.untested[path.late] += counts[:, (path.offsets[:-1] + path.tested)[path.late]].sum(axis=0)
    branch._add_terms(levels, touched, 1.0)


@noalloc_kernel
def _add_rows(rows: Int32s, places: Int32s, into: Int32s) -> None:
    for i in range(len(rows)):
        for k in range(index(rows.shape[1])):
            into[index(places[i]), k] += rows[i, k]
