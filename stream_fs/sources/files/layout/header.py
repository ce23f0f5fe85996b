"""From a table's header to a name for each column."""

from collections import Counter

from stream_fs.cells.names import clean_text
from stream_fs.cells.values import spell
from stream_fs.model.errors import InputError
from stream_fs.sources.files.layout.fields import Row, is_blank, is_number

ROW_NAME = "row_name"


def column_names(titles: Row, width: int, sample: list[Row]) -> list[str]:
    """A name for each column, or "" for one that has neither a title nor a value."""
    names = [clean_text(spell(t) if isinstance(t, float) else str(t)) for t in titles]
    named = [name for name in names if name]
    repeats = len(named) - len(set(named))
    fractions = (is_number(name) and not name.isdecimal() for name in named)
    if repeats > len(named) / 2 or (repeats and any(fractions)):
        raise InputError("Its first row looks like a record, not like names. Try --no-header.")
    counted = all(row[0] == str(number) for number, row in enumerate(sample, 1))
    if len(names) == width - 1 and (counted or not all(is_blank(row[-1]) for row in sample)):
        if len({row[0] for row in sample}) < len(sample):
            raise InputError("Its rows have one field more than its header has names.")
        names.insert(0, ROW_NAME)
    untitled = names[:width] + [""] * (width - len(names))
    if any(names[width:]) or any(not is_blank(c) for row in sample for c in row[len(names) :]):
        raise InputError(
            f"Its header has {len(names):,} names, but its rows have {width:,} fields."
        )
    return [name or _untitled(column, sample) for column, name in enumerate(untitled)]


def _untitled(column: int, sample: list[Row]) -> str:
    values = [row[column] for row in sample]
    if all(map(is_blank, values)):
        return ""
    return ROW_NAME if column == 0 and len(set(values)) == len(values) else numbered(column)


def numbered(column: int) -> str:
    return f"column_{column + 1}"


def distinct(names: list[str]) -> list[str]:
    """The second `dose` becomes `dose_2`."""
    taken, seen = set(names), Counter[str]()
    if len(taken) == len(names):
        return names
    renamed = []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            taken.add(name)
        renamed.append(name)
    return renamed
