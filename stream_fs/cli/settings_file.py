"""Options from a TOML file and the environment, and the file that gives a set of settings back.

The command line wins over the environment, and the environment over the file. The keys are the
options of `run`. Other commands take those of the keys that they have too.
"""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import typer

from stream_fs.cli.units import spell
from stream_fs.model.errors import SettingsError
from stream_fs.model.settings import Column, Reading, Search
from stream_fs.model.suggestions import did_you_mean

PREFIX = "STREAM_FS_"
SECRETS = ("sasl_password", "ssl_password")


def load(ctx: typer.Context, path: Path | None) -> Path | None:
    """Make the file and the environment this command's defaults. It runs before other options."""
    settings = _read(path) if path else {}
    ctx.meta["columns"] = _columns(settings.pop("columns", {}))
    run = ctx.find_root().command.get_command(ctx, "run")  # type: ignore[attr-defined]
    known = {str(option.name) for option in run.params} - {"config"}
    for name in sorted(settings.keys() & SECRETS):
        raise SettingsError(
            f"A password does not belong in {path}. Name its file with {_key(name)}-file, "
            f"or set {PREFIX}{name.upper()}."
        )
    _refuse_unknown(settings, known, f"in {path}")

    ctx.default_map = {}
    for option in ctx.command.params:
        name = str(option.name)
        if name not in known or (name == "files" and ctx.command is not run):
            continue
        many = option.multiple or option.nargs == -1
        if text := os.environ.get(PREFIX + name.upper()):
            values = [part.strip() for part in text.split(",")] if many else [text]
        elif name in settings:
            values = _texts(settings[name], name)
        else:
            continue
        if not many and len(values) != 1:
            raise SettingsError(f"`{ctx.info_name}` takes one {_key(name)}, not a list.")
        ctx.default_map[name] = values if many else values[0]
    return path


def typed(ctx: typer.Context, name: str) -> bool:
    """Whether an option was given on the command line itself."""
    source = ctx.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def dump(reading: Reading, search: Search, *, header: bool = True) -> str:
    """The file that gives these settings."""
    options = {**asdict(reading), **asdict(search), "no_header": not header}
    options = {"target": options.pop("targets"), **options}
    options["window"] = reading.window and spell(reading.window)
    columns = options.pop("columns")
    lines = [f"{_key(name)} = {_toml(value)}" for name, value in options.items() if value]
    for name, column in columns.items():
        lines += ["", f"[columns.{_toml(name)}]"]
        lines += [
            f"{key} = {_toml(value)}"
            for key, value in column.items()
            if value != getattr(Column, key)
        ]
    return "\n".join(lines)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    return name.replace("_", "-")


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text, as TOML must be.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    return {key.replace("-", "_"): value for key, value in settings.items()}


def _texts(value: object, name: str) -> list[str]:
    """A setting's values as they would be typed."""
    values = value if isinstance(value, list) else [value]
    if any(isinstance(value, dict | list) for value in values):
        raise SettingsError(f"{_key(name)} takes a value or a list of values, not a table.")
    return [_toml(value) if isinstance(value, bool) else str(value) for value in values]


def _columns(tables: object) -> dict[str, Column]:
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise SettingsError('Give each column a table of its own, as in [columns."age"].')
    return {name: _column(name, table) for name, table in tables.items()}


def _column(name: str, table: Mapping[str, Any]) -> Column:
    _refuse_unknown(
        table,
        [field.name for field in fields(Column)],
        f"for the column {name}",
        " Put options above the first [columns] table, and quote a column name that has a dot.",
    )
    try:
        cuts = tuple(map(float, _texts(table.get("cuts", []), "cuts")))
    except ValueError:
        raise SettingsError(f"The cuts of {name} must be numbers.") from None
    missing = tuple(_texts(table["missing"], "missing")) if "missing" in table else None
    positive = tuple(_texts(table.get("positive", []), "positive"))
    return Column(table.get("kind"), cuts, missing, positive)


def _refuse_unknown(given: Iterable[str], known: Iterable[str], where: str, hint: str = "") -> None:
    known = set(known)
    for name in sorted(set(given) - known):
        advice = did_you_mean(_key(name), list(map(_key, known))) or hint
        raise SettingsError(f"There is no setting {_key(name)} {where}.{advice}")
