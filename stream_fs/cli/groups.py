"""Lets commands share options: a parameter whose type is a dataclass stands for its fields."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer must see it, with one parameter for each option."""

    def call(**options: Any) -> None:
        _call(command, options)

    parameters = {parameter.name: parameter for parameter in _options(command)}
    call.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    call.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def _options(function: Any) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _options(parameter.annotation)
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _call(function: Any, options: dict[str, Any]) -> Any:
    return function(
        **{
            name: _call(group, options) if is_dataclass(group := p.annotation) else options[name]
            for name, p in signature(function).parameters.items()
        }
    )
