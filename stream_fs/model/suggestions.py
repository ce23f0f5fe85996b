"""Settings that name no column. A misspelt `--exclude` would silently leave a leak in."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from stream_fs.model.phrases import listed
from stream_fs.model.settings import Reading


def unmatched(reading: Reading, fields: Collection[str]) -> Iterator[str]:
    """A warning for each. They are no errors, since a column may yet join a stream."""
    named = {
        "--exclude": reading.exclude,
        "--include": reading.include,
        "The column setting": reading.columns,
    }
    for option, globs in named.items():
        for glob in globs:
            if glob not in fields and not any(fnmatchcase(field, glob) for field in fields):
                yield f"{option} {glob} matches no column.{did_you_mean(glob, fields)}"


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A sentence to append to a message, or nothing if no known name is near."""
    by_case = {other.casefold(): other for other in sorted(known)}
    near = [by_case[other] for other in get_close_matches(name.casefold(), by_case)]
    return f" Did you mean {listed(near, 'or')}?" if near else ""
