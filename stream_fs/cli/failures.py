"""Turns an error into a message that holds no patient's value, and an exit code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stream_fs.errors import BrokerError, InputError, SettingsError, StateError, StreamFsError
from stream_fs.phrases import printable
from stream_fs.service.logs import describe

UNEXPECTED = 1
EXIT_CODES = {SettingsError: 2, InputError: 3, StateError: 4, BrokerError: 5}


@contextmanager
def reported(tell: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except StreamFsError as error:
        tell(printable(str(error)))
        codes = (code for kind, code in EXIT_CODES.items() if isinstance(error, kind))
        sys.exit(next(codes, UNEXPECTED))
    except BrokenPipeError:
        raise  # The reader has had enough, as `head` does. Typer ends quietly.
    except Exception as error:
        tell(f"stream-fs failed unexpectedly. Please report this.\n{describe(error)}")
        sys.exit(UNEXPECTED)
