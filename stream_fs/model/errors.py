"""What can go wrong, named for the situation. No message holds a patient's value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class StreamFsError(Exception):
    """A situation that the user can put right. The message names the cause and the way out.

    Write settings as options (`--time-column`). `python_names` respells them for Python's users.
    """

    as_written = ""
    """The message before it was respelt, if it was."""


class SettingsError(StreamFsError, ValueError):
    """The settings are invalid, or contradict one another."""


class InputError(StreamFsError, ValueError):
    """The input cannot be read, is ambiguous, or is past a stated limit."""


class StateError(StreamFsError):
    """The state directory cannot be opened or written, or contradicts the settings."""


class BrokerError(StreamFsError):
    """Kafka refused us, or no longer holds what the stored state needs."""


class ClusterError(StreamFsError):
    """Ray cannot be reached, or cannot run the workers."""


def respelt(message: str) -> str:
    """With `--time-column` as `time_column`. Commands in backticks stay as they are."""
    options = r"`[^`]*`|(?<!\S)--([a-z-]+)"
    return re.sub(options, lambda m: m[1].replace("-", "_") if m[1] else m[0], message)


@contextmanager
def python_names() -> Iterator[None]:
    """Wraps each public Python entry point, so that its errors name keywords and not options."""
    try:
        yield
    except StreamFsError as error:
        error.as_written = error.as_written or str(error)
        error.args = (respelt(str(error)),)
        raise
