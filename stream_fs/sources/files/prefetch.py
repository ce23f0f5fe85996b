"""Runs an iterator in a thread, a few items ahead of whoever takes them."""

import queue
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_ITEMS = 8
_POLL_SECONDS = 0.1


class Prefetcher(Generic[T]):
    """The thread ends with the items, or once nothing refers to this object."""

    def __init__(self, items: Iterator[T]) -> None:
        self._ready: queue.Queue[Any] = queue.Queue(_ITEMS)
        abandoned = threading.Event()
        weakref.finalize(self, abandoned.set)
        threading.Thread(target=_run, args=(items, self._ready, abandoned), daemon=True).start()

    def take(self, wait: float | None = None) -> T | None:
        """The next item, or None at the end. Raises `queue.Empty` after `wait` seconds."""
        item = self._ready.get(timeout=wait)
        if isinstance(item, BaseException):
            raise item
        return item


def _run(items: Iterator[Any], ready: queue.Queue[Any], abandoned: threading.Event) -> None:
    def deliver(item: Any) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=_POLL_SECONDS)
                return True
        return False

    try:
        if all(map(deliver, items)):
            deliver(None)
    except BaseException as error:
        deliver(error)
