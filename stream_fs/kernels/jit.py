"""The one way kernels are compiled: cached on disk, without the GIL, with exact arithmetic."""

import logging
from collections.abc import Callable
from functools import cache
from inspect import isfunction, unwrap
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = "stream_fs."


class _Cache(FunctionCache):
    """numba's cache of one kernel, with two changes. It has no public way to make either."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Start only the runtime. Starting the compiler takes a quarter of a short command."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """numba watches only a kernel's own file, but compiles in what it uses from others."""
        return super()._index_key(sig, codegen), _fingerprint(self._py_func)


@cache
def _fingerprint(function: Any) -> int:
    """A checksum of a function's source file, and of the constants and functions that it uses."""
    names, scope = function.__code__.co_names, function.__globals__
    modules = (vars(scope[name]) for name in names if isinstance(scope.get(name), ModuleType))
    scopes = [scope, *(found for found in modules if found["__package__"].startswith(_PACKAGE))]
    used = [unwrap(found[name]) for found in scopes for name in names if name in found]
    constants = [value for value in used if isinstance(value, int | float | tuple)]
    called = [f for f in used if isfunction(f) and f.__module__.startswith(_PACKAGE)]
    parts = repr((constants, list(map(_fingerprint, called))))
    return crc32(parts.encode(), crc32(Path(function.__code__.co_filename).read_bytes()))


def _compiled(function: F, **options: Any) -> F:
    dispatcher: Any = numba.njit(error_model="numpy", nogil=True, **options)(function)
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    return _compiled(function)


def noalloc_kernel(function: F) -> F:
    """For a hot kernel that makes no array. It counts no references, which can halve its time."""
    return _compiled(function, _nrt=False)


def inlined(function: F) -> F:
    """For a helper in a kernel's inner loop, where a call that passes arrays would cost most."""
    return cast(F, numba.njit(error_model="numpy", inline="always")(function))


class _Notice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(_PACKAGE):
            _say_once()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _say_once() -> None:
    logging.getLogger("stream_fs").warning("Compiling kernels. This is done once, and then cached.")


event.register("numba:compile", _Notice())
