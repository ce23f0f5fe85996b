"""The one way kernels are compiled: cached on disk, without the GIL, with exact arithmetic."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: F) -> F:
    """For a helper in a kernel's inner loop, where a call that passes arrays would cost most."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))
