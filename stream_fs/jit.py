"""The one way kernels are compiled: cached on disk, without the GIL, with exact arithmetic."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F, **options: Any) -> F:
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    return _compiled(function, cache=True, nogil=True)


def tight(function: F) -> F:
    """For a hot kernel that makes no array. It counts no references, which can halve its time."""
    return _compiled(function, cache=True, nogil=True, _nrt=False)


def inlined(function: F) -> F:
    """For a helper in a kernel's inner loop, where a call that passes arrays would cost most."""
    return _compiled(function, inline="always")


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
