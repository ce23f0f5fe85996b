"""How a setting is declared: as a dataclass field whose type is `Annotated` with an `Option`.

The command-line option, the keys in the TOML file and the environment, `Stream`'s keyword and the
stored form all follow from that one field.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from stream_fs.model.errors import SettingsError, python_names
from stream_fs.model.units import Invalid


@dataclass(frozen=True)
class Option:
    metavar: str | None = None
    """What stands for the value in `--help`. A flag has none."""
    help: str = ""
    """Without it there is no such option on the command line."""
    parse: Callable[[Any], Any] | None = None
    """Turns text or a Python value into the field's type, or raises `Invalid`."""
    panel: str | None = None
    name: str | None = None
    """The option's name, where it is not the field's."""
    aliases: tuple[str, ...] = ()
    cumulative: bool = False
    """Whether values from the file, the environment and the command line all apply."""
    file_help: str = ""
    """For a secret: the help of `--NAME-file`, which names a file that holds it."""


def declared(annotation: Any) -> tuple[Any, Option | None]:
    """A field's type, with `| None` taken off, and its option."""
    kind, option = (
        get_args(annotation) if get_origin(annotation) is Annotated else (annotation, None)
    )
    if get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,):
        kind = get_args(kind)[0]
    return kind, option


def flag(name: str, option: Option | None = None) -> str:
    """A field's name as the command line spells it."""
    return f"--{(option and option.name) or name}".replace("_", "-")


def several(values: Any) -> tuple[Any, ...]:
    """One value, or any collection of them, as a tuple."""
    is_collection = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(values) if is_collection else (values,)


def converted(name: str, annotation: Any, value: Any) -> Any:
    """The value in the declared type. An error calls the setting `name`."""
    kind, option = declared(annotation)
    try:
        if value is None:
            return None
        return option.parse(value) if option and option.parse else _as_type(kind, value)
    except Invalid as problem:
        raise SettingsError(f"{name} {problem}.") from None


def _as_type(kind: Any, value: Any) -> Any:
    if get_origin(kind) is tuple:
        return tuple(_as_type(get_args(kind)[0], item) for item in several(value))
    if get_origin(kind) is Literal and value not in get_args(kind):
        raise Invalid(f"is one of {', '.join(get_args(kind))}")
    return kind(value) if kind in (str, bool, Path) else value


class Settings:
    """The base of a frozen dataclass of settings. Making one converts and checks every field."""

    @python_names()
    def __post_init__(self) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            name = flag(field.name, declared(field.type)[1])
            value = converted(name, field.type, getattr(self, field.name))
            object.__setattr__(self, field.name, value)
        self.check()

    def check(self) -> None:
        """Raise `SettingsError` if the fields contradict one another."""
