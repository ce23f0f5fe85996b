"""The one way kernels are compiled: cached on disk, without the GIL, with exact arithmetic."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _Cache(FunctionCache):
    """numba readies its whole compiler before it loads a kernel, which only needs the runtime.
    That would be a quarter of a short command's time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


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
        if started.data["dispatcher"].py_func.__module__.startswith("stream_fs."):
            _say_once()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _say_once() -> None:
    logging.getLogger("stream_fs").warning("Compiling kernels. This is done once, and then cached.")


event.register("numba:compile", _Notice())
