"""The settings that cannot be had with workers."""

from collections.abc import Sequence

from stream_fs.model.errors import SettingsError
from stream_fs.model.settings import Reading
from stream_fs.service.config import RunConfig

KEYS_IN_FILES = (
    "--workers cannot apply corrections across files, since each file is read by one worker. "
    "Leave out --workers for files whose records have keys."
)


def check_run(config: RunConfig) -> None:
    if config.files:
        raise SettingsError(
            "`run --workers` shares out a topic's partitions. For files, use "
            "`select --workers`, or leave out --workers."
        )
    if len(config.topics) > 1:
        raise SettingsError(
            "--workers reads one --topic, since a record's messages on two topics would reach "
            "different workers. Send outcomes to the records' topic, with the same key."
        )
    _check_window(config.reading)


def check_select(files: Sequence[str], reading: Reading) -> None:
    if "-" in files:
        raise SettingsError("--workers cannot read standard input. Name the files.")
    if reading.key is not None:
        raise SettingsError(KEYS_IN_FILES)
    _check_window(reading)


def _check_window(reading: Reading) -> None:
    if isinstance(reading.window, int):
        raise SettingsError(
            "--workers cannot keep the last N records, since no worker knows their order. "
            "Give --window a span of time, with --time-column."
        )
