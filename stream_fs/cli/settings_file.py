"""Options from a TOML file and the environment, and the file that gives a set of settings back.

The command line wins over the environment, and the environment over the file, unless an option is
cumulative. The keys are the options of `run`. Other commands take those that they have too.
"""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_fs.model.errors import SettingsError
from stream_fs.model.options import Option, declared, flag
from stream_fs.model.settings import Column, Reading, Search
from stream_fs.model.suggestions import did_you_mean
from stream_fs.model.units import spell

PREFIX = "STREAM_FS_"


def load(ctx: typer.Context, path: Path | None) -> Path | None:
    """Make the file and the environment this command's defaults. It runs before other options."""
    settings = _read(path) if path else {}
    ctx.meta["columns"] = _columns(settings.pop("columns", {}))
    ctx.meta["file"] = settings
    run = ctx.find_root().command.get_command(ctx, "run")  # type: ignore[attr-defined]
    known = {str(option.name) for option in run.params} - {"config"}
    for name in sorted(name for name in settings.keys() - known if f"{name}_file" in known):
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
        if not (values := _environment(name, many)) and name not in settings:
            continue
        values = values or _texts(settings[name], name)
        if not many and len(values) != 1:
            raise SettingsError(f"`{ctx.info_name}` takes one {_key(name)}, not a list.")
        ctx.default_map[name] = values if many else values[0]
    return path


Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help=f"A TOML file of options. Each can also be set as {PREFIX}<OPTION>.",
        envvar=f"{PREFIX}CONFIG",
        show_envvar=False,
        callback=load,
        is_eager=True,
    ),
]


def resolved(ctx: typer.Context, name: str, option: Option, given: Mapping[str, Any]) -> Any:
    """An option's value, or None. Most are as Typer has `given` them; some draw on more."""
    if secret_file := given.get(f"{name}_file"):
        try:
            return secret_file.read_text(encoding="utf-8").rstrip("\r\n")
        except (OSError, UnicodeError):
            raise SettingsError(f"The secret in {secret_file} cannot be read as text.") from None
    if name not in given:
        return (os.environ.get(PREFIX + name.upper()) or None) if option.file_help else None
    if option.cumulative:
        from_file = _texts(ctx.meta["file"].get(name, []), name)
        return dict.fromkeys([*from_file, *_environment(name, True), *(given[name] or ())])
    if name == "kind":
        return _with_kinds(ctx.meta["columns"], given[name] or ())
    return given[name]


def typed(ctx: typer.Context, name: str) -> bool:
    """Whether an option was given on the command line itself."""
    source = ctx.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def dump(reading: Reading, search: Search, *, header: bool = True) -> str:
    """The file that gives these settings."""
    options = {
        flag(field.name, declared(field.type)[1]): getattr(settings, field.name)
        for settings in (reading, search)
        for field in fields(settings)
    }
    options["--no-header"], columns = not header, options.pop("--kind")
    lines = [f"{option[2:]} = {_toml(value)}" for option, value in options.items() if value]
    for name, column in columns.items():
        lines += ["", f"[columns.{_toml(name)}]"]
        lines += [
            f"{key} = {_toml(value)}"
            for key, value in asdict(column).items()
            if value != getattr(Column, key)
        ]
    return "\n".join(lines)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=spell)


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


def _environment(name: str, many: bool) -> list[str]:
    if text := os.environ.get(PREFIX + name.upper()):
        return [part.strip() for part in text.split(",")] if many else [text]
    return []


def _texts(value: object, name: str) -> list[str]:
    """A setting's values as they would be typed."""
    values = value if isinstance(value, list) else [value]
    if any(isinstance(value, dict | list) for value in values):
        raise SettingsError(f"{_key(name)} takes a value or a list of values, not a table.")
    return [_toml(value) if isinstance(value, bool) else str(value) for value in values]


def _columns(tables: object) -> dict[str, dict[str, Any]]:
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise SettingsError('Give each column a table of its own, as in [columns."age"].')
    return {name: _column(name, table) for name, table in tables.items()}


def _column(name: str, table: Mapping[str, Any]) -> dict[str, Any]:
    _refuse_unknown(
        table,
        [field.name for field in fields(Column)],
        f"for the column {name}",
        " Put options above the first [columns] table, and quote a column name that has a dot.",
    )
    return {key: value if key == "kind" else _texts(value, key) for key, value in table.items()}


def _with_kinds(columns: Mapping[str, Any], kinds: Iterable[str]) -> dict[str, Any]:
    columns = dict(columns)
    for setting in kinds:
        name, _, kind = setting.rpartition("=")
        if not name:
            raise SettingsError("--kind takes COL=KIND, as in ward=category.")
        columns[name] = {**columns.get(name, {}), "kind": kind}
    return columns


def _refuse_unknown(given: Iterable[str], known: Iterable[str], where: str, hint: str = "") -> None:
    known = set(known)
    for name in sorted(set(given) - known):
        advice = did_you_mean(_key(name), list(map(_key, known))) or hint
        raise SettingsError(f"There is no setting {_key(name)} {where}.{advice}")
