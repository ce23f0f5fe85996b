"""Turns an error into a message that holds no patient's value, and an exit code."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stream_fs.model.errors import (
    BrokerError,
    ClusterError,
    InputError,
    SettingsError,
    StateError,
    StreamFsError,
)
from stream_fs.model.phrases import printable
from stream_fs.service.logs import describe

UNEXPECTED = 1
EXIT_CODES = {SettingsError: 2, InputError: 3, StateError: 4, BrokerError: 5, ClusterError: 6}


@contextmanager
def reported(tell: Callable[[str], None]) -> Iterator[None]:
    def tell_unexpected(error: BaseException) -> None:
        tell(f"stream-fs failed unexpectedly. Please report this.\n{describe(error)}")

    usual = threading.excepthook
    threading.excepthook = lambda failure: tell_unexpected(failure.exc_value or failure.exc_type())
    try:
        yield
    except StreamFsError as error:
        tell(printable(describe(error)))
        codes = (code for kind, code in EXIT_CODES.items() if isinstance(error, kind))
        sys.exit(next(codes, UNEXPECTED))
    except (SystemExit, KeyboardInterrupt, BrokenPipeError):
        raise  # Typer ends quietly on these. A pipe breaks when a reader such as `head` has enough.
    except BaseException as error:  # A panic inside polars is no Exception.
        tell_unexpected(error)
        sys.exit(UNEXPECTED)
    finally:
        threading.excepthook = usual
