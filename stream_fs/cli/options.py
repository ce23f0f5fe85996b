"""Makes a command's options from its parameters. A dataclass stands for all of its fields.

A group `G | None` is None unless its first option is given. A group `Callable[[], G]` is made and
checked only when the command calls it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from datetime import timedelta
from functools import partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import typer

from stream_fs.cli import settings_file
from stream_fs.model.options import Option, converted, declared, flag
from stream_fs.model.units import spell

Json = Annotated[bool, Option(help="Print JSON lines.")]


class Without(NamedTuple):
    """Annotates a group, one of whose fields the command does not offer."""

    name: str


def with_options(command: Callable[..., None], *, configurable: bool) -> Callable[..., None]:
    """`command` as Typer must see it, with one parameter for each option."""

    def call(ctx: typer.Context, **given: Any) -> None:
        _call(command, None, ctx, given)

    options = [_parameter("ctx", typer.Context), *_options(command, None)]
    if configurable:
        options.append(_parameter("config", settings_file.Config, None))
    call.__signature__ = Signature(options)  # type: ignore[attr-defined]
    call.__annotations__ = {option.name: option.annotation for option in options}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def option_names(*groups: type) -> list[str]:
    return [option.name for group in groups for option in _options(group, None)]


def _fields(function: Any, without: Any) -> Iterator[tuple[Parameter, Any, Any]]:
    for field in signature(function).parameters.values():
        if without != Without(field.name):
            yield field, *declared(field.annotation)


def _key(name: str, option: Option | None) -> str:
    return (option and option.name) or name


def _options(function: Any, without: Any) -> Iterator[Parameter]:
    for field, kind, option in _fields(function, without):
        if get_origin(kind) is Callable:
            yield from _options(get_args(kind)[1], option)
        elif is_dataclass(kind):
            yield from _options(kind, option)
        elif option:
            if option.help:
                yield _option(_key(field.name, option), kind, field.default, option)
            if option.file_help:
                file = Option("FILE", option.file_help, panel=option.panel)
                yield _option(f"{field.name}_file", Path, None, file)


def _option(name: str, kind: Any, default: Any, option: Option) -> Parameter:
    if get_origin(kind) in (tuple, Mapping):
        kind, default = list[get_args(kind)[0]], None  # type: ignore[misc]
    elif option.parse:
        kind, default = str, spell(default) if isinstance(default, timedelta) else default
    metavar = " " if kind is bool else option.metavar
    shown: Any = {"metavar": metavar, "help": option.help, "rich_help_panel": option.panel}
    if name == "files":
        return _parameter(name, Annotated[kind, typer.Argument(**shown)], default)
    flags = (flag(name), *option.aliases)
    return _parameter(name, Annotated[kind, typer.Option(*flags, **shown)], default)


def _parameter(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _call(function: Any, without: Any, ctx: typer.Context, given: Mapping[str, Any]) -> Any:
    arguments: dict[str, Any] = {}
    for field, kind, option in _fields(function, without):
        if kind is typer.Context:
            arguments[field.name] = ctx
        elif get_origin(kind) is Callable:
            arguments[field.name] = partial(_call, get_args(kind)[1], option, ctx, given)
        elif isinstance(kind, type) and is_dataclass(kind):
            if field.default is not None or given[option_names(kind)[0]]:
                arguments[field.name] = _call(kind, option, ctx, given)
        elif option:
            key = _key(field.name, option)
            if (value := settings_file.resolved(ctx, key, option, given)) is not None:
                arguments[field.name] = converted(flag(key), field.annotation, value)
    return function(**arguments)
