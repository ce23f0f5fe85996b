"""The kernels of a branch: finding each row's stratum, counting it, and reading strata back.

Some loops are split in two, so that one works out addresses and the other writes to them. Many
virtual machines stall every read until the addresses of all earlier writes are known.
"""

from typing import Any, NamedTuple

import numpy as np

from stream_fs.kernels.arrays import Floats, Int32s, Ints, Levels, find, index
from stream_fs.kernels.jit import inlined, kernel, noalloc_kernel
from stream_fs.kernels.lanes import LANES, add_equal
from stream_fs.stats.evidence import add_stratum

OUTCOME, CLASSES_OF_OUTCOME, TARGET, CLASSES, LONGEST_LIST = range(5)
"""The entries of `Path.about`."""
STRATA, TABLES, LINKS, RECORDS = range(4)
"""The entries of `Nodes.used`."""
SIZE, TABLE, HEAD, ARRIVING = range(4)
"""The columns of `Nodes.strata`. Tables and links are numbered from 1, and 0 is none."""
_LISTED = -2


class Path(NamedTuple):
    """What a branch counts."""

    about: Ints
    given: Ints
    radixes: Ints
    columns: Ints
    offsets: Ints
    """Where each column's levels begin in a table."""
    depths: Ints
    """For each group of `LANES` columns, the most levels that one has."""
    tested: Ints
    at: Ints
    """Where each column's sums begin."""


class Nodes(NamedTuple):
    """A branch's count nodes: one for each combination of the given features that occurs."""

    used: Ints
    slots: Int32s
    keys: Ints
    strata: Int32s
    tables: Int32s
    """Tables by classes by levels, flat."""
    examples: Int32s
    """Tables by classes: any row that was counted there."""
    links: Int32s
    """The lists of rows: a row, and the next link."""


@noalloc_kernel
def locate(
    levels: Levels, rows: Ints, path: Path, nodes: Nodes, found: Int32s, touched: Int32s
) -> tuple[int, int, int]:
    """Fill in each row's stratum or -1, and the strata touched.

    Returns how many are touched, and how many tables and links they may need.
    """
    about, given, radixes = path.about, path.given, path.radixes
    slots, keys, strata = nodes.slots, nodes.keys, nodes.strata
    outcome, target = index(about[OUTCOME]), index(about[TARGET])
    outcomes, classes, count = about[CLASSES_OF_OUTCOME], about[CLASSES], nodes.used[STRATA]
    for i in range(len(rows)):
        row, stratum = index(rows[i]), -1
        if levels[row, outcome] < outcomes and levels[row, target] < classes:
            key = 0
            for k in range(len(given)):
                key += levels[row, index(given[k])] * radixes[k]
            slot = find(slots, keys, key)
            if slots[slot] == 0:
                keys[count], count = key, count + 1
                slots[slot] = count
            stratum = slots[slot] - 1
        found[i] = stratum
    touches = 0
    for stratum in found:
        if stratum >= 0:
            strata[index(stratum), ARRIVING] += 1
            if strata[index(stratum), ARRIVING] == 1:
                touched[touches], touches = stratum, touches + 1
    nodes.used[STRATA] = count
    tables = links = 0
    for stratum in touched[:touches]:
        if strata[stratum, TABLE] == 0:
            if _outgrows_list(strata, stratum, about):
                tables += 1
            else:
                links += strata[stratum, ARRIVING]
    return touches, tables, links


@inlined
def _outgrows_list(strata: Int32s, stratum: int, about: Ints) -> bool:
    return strata[stratum, SIZE] + strata[stratum, ARRIVING] > about[LONGEST_LIST]


@inlined
def _count_row(
    levels: Levels, row: int, weight: int, columns: Ints, offsets: Ints, counts: Int32s, first: int
) -> None:
    for k in range(len(columns)):
        level = levels[index(row), index(columns[k])]
        counts[index(first + offsets[k] + level)] += weight


@noalloc_kernel
def count(
    levels: Levels,
    rows: Ints,
    weights: Ints,
    found: Int32s,
    touched: Int32s,
    path: Path,
    nodes: Nodes,
    lanes: Levels,
    in_lanes: Levels,
) -> None:
    """Add located rows to their strata. A list that grows too long becomes a table.

    If `in_lanes` has an entry for each table and class, rows are gathered in 8-bit `lanes` first.
    """
    about, columns, offsets = path.about, path.columns, path.offsets
    used, strata, examples, links = nodes.used, nodes.strata, nodes.examples, nodes.links
    counts, width = nodes.tables, offsets[-1]
    target, classes = about[TARGET], about[CLASSES]
    for stratum in touched:
        if strata[stratum, TABLE] == 0 and _outgrows_list(strata, stratum, about):
            used[TABLES] += 1
            table, link = used[TABLES], strata[stratum, HEAD]
            strata[stratum, TABLE], strata[stratum, HEAD] = table, 0
            while link:
                row, link = links[link, 0], links[link, 1]
                y = levels[row, target]
                examples[table, y] = row
                _count_row(levels, row, 1, columns, offsets, counts, (table * classes + y) * width)
        strata[stratum, ARRIVING] = 0
    records = 0
    for i in range(len(rows)):  # From here on `found` has each row's table and class.
        if found[i] < 0:
            continue
        stratum, row, weight = index(found[i]), rows[i], weights[i]
        records += weight
        strata[stratum, SIZE] += weight
        table = strata[stratum, TABLE]
        found[i] = table * classes + levels[index(row), index(target)] if table else _LISTED
        if table:
            continue
        if weight > 0:
            used[LINKS] += 1
            links[used[LINKS], 0], links[used[LINKS], 1] = row, strata[stratum, HEAD]
            strata[stratum, HEAD] = used[LINKS]
        else:  # The list's first row takes the place of the one that leaves.
            head = link = strata[stratum, HEAD]
            while links[link, 0] != row:
                link = links[link, 1]
            links[link, 0], strata[stratum, HEAD] = links[head, 0], links[head, 1]
    used[RECORDS] += records
    _fill_tables(levels, rows, weights, found, path, nodes, lanes, in_lanes)


@noalloc_kernel
def _fill_tables(
    levels: Levels,
    rows: Ints,
    weights: Ints,
    cells: Int32s,
    path: Path,
    nodes: Nodes,
    lanes: Levels,
    in_lanes: Levels,
) -> None:
    columns, offsets, depths = path.columns, path.offsets, path.depths
    counts, examples, width = nodes.tables, nodes.examples.flat, offsets[-1]
    stride, lanes_width = levels.shape[1], index(lanes.shape[1])
    lanes_end = (levels.size - LANES) // stride if len(in_lanes) else 0
    for i in range(len(rows)):
        if cells[i] < 0:
            continue
        cell, row = index(cells[i]), rows[i]
        examples[cell] = row
        if weights[i] == 1 and row < lanes_end:
            _add_to_lanes(levels, index(row * stride), depths, lanes, cell * lanes_width)
            in_lanes[cell] += 1
            if in_lanes[cell] == 255:
                _empty_lanes(lanes, in_lanes, np.int64(cells[i]), depths, offsets, counts)
        else:
            _count_row(levels, row, weights[i], columns, offsets, counts, cells[i] * width)
    for left in range(len(in_lanes)):
        if in_lanes[left]:
            _empty_lanes(lanes, in_lanes, left, depths, offsets, counts)


@inlined
def _add_to_lanes(levels: Levels, first: int, depths: Ints, lanes: Levels, at: int) -> None:
    """Compare a row with each level but 0 and add, `LANES` columns in one instruction."""
    for depth in depths:
        for level in range(1, depth):
            add_equal(lanes, at, levels, first, level)
            at += index(LANES)
        first += index(LANES)


@noalloc_kernel
def _empty_lanes(
    lanes: Levels, in_lanes: Levels, cell: Any, depths: Ints, offsets: Ints, counts: Int32s
) -> None:
    at, table, mine = 0, cell * offsets[-1], lanes[cell]
    for group in range(len(depths)):
        for k in range(group * LANES, min((group + 1) * LANES, len(offsets) - 1)):
            rest = int(in_lanes[cell])
            for level in range(1, offsets[k + 1] - offsets[k]):
                found = mine[index(at + (level - 1 - group) * LANES + k)]
                counts[index(table + offsets[k] + level)] += found
                rest -= found
            counts[index(table + offsets[k])] += rest
        at += (depths[group] - 1) * LANES
    for k in range(at):
        mine[k] = 0
    in_lanes[cell] = 0


@noalloc_kernel
def add_terms(
    levels: Levels,
    which: Int32s,
    sign: float,
    path: Path,
    nodes: Nodes,
    sums: Floats,
    logs: Floats,
    known: Floats,
    work: Ints,
    centring: Floats,
) -> None:
    """Add these strata's terms to `sums`, or take them away."""
    columns, offsets, tested, at = path.columns, path.offsets, path.tested, path.at
    strata, tables, links = nodes.strata, nodes.tables, nodes.links
    target, classes, width = path.about[TARGET], path.about[CLASSES], offsets[-1]
    totals = work[-1][:classes]
    for stratum in which:
        table, link, mixed = strata[stratum, TABLE], strata[stratum, HEAD], True
        for y in range(classes):
            totals[y] = _in_class(tables, table * classes + y, offsets) if table else 0
        while link:
            totals[levels[links[link, 0], target]] += 1
            link = links[link, 1]
        for y in range(classes):
            mixed &= totals[y] < strata[stratum, SIZE]
        if not mixed:
            continue
        if table == 0:  # A list is counted into table 0.
            for k in range(classes * width):
                tables[k] = 0
            link = strata[stratum, HEAD]
            while link:
                row, link = links[link, 0], links[link, 1]
                _count_row(levels, row, 1, columns, offsets, tables, levels[row, target] * width)
        counts = tables[table * classes * width : (table + 1) * classes * width]
        add_stratum(counts, totals, offsets, tested, sign, at, sums, logs, known, work, centring)


@inlined
def _in_class(tables: Int32s, cell: int, offsets: Ints) -> int:
    total = 0
    for level in range(offsets[1]):
        total += tables[cell * offsets[-1] + level]
    return total


@kernel
def patterns(path: Path, nodes: Nodes) -> tuple[Ints, Ints]:
    """Rows and weights that count as the branch does, on its given features and its target."""
    strata, links, classes = nodes.strata, nodes.links, path.about[CLASSES]
    tables, examples, offsets = nodes.tables, nodes.examples, path.offsets
    most = nodes.used[TABLES] * classes + nodes.used[LINKS] + 1
    rows, weights, size = np.empty(most, np.int64), np.empty(most, np.int64), 0
    for stratum in range(nodes.used[STRATA]):
        table, link = strata[stratum, TABLE], strata[stratum, HEAD]
        for y in range(classes if table else 0):
            rows[size] = examples[table, y]
            weights[size] = _in_class(tables, table * classes + y, offsets)
            size += weights[size] > 0
        while link:
            rows[size], weights[size], link = links[link, 0], 1, links[link, 1]
            size += 1
    return rows[:size], weights[:size]


@noalloc_kernel
def rehash(slots: Int32s, keys: Ints, count: int) -> None:
    for stratum in range(count):
        slots[find(slots, keys, keys[stratum])] = stratum + 1


@noalloc_kernel
def add_rows(rows: Int32s, places: Int32s, into: Int32s) -> None:
    for i in range(len(rows)):
        for k in range(index(rows.shape[1])):
            into[index(places[i]), k] += rows[i, k]
