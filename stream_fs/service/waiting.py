"""Waiting for something that is away, and being asked to stop."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

log = logging.getLogger(__name__)

REMINDER_SECONDS = 60


class Stopped(Exception):
    """A stop came during a wait. What is not yet stored or published is taken up next time."""


class Outage:
    """Says when a peer goes away, now and then that it still is, and when it is back."""

    def __init__(self, kind: str, peer: str, reachable: dict[str, bool] | None = None) -> None:
        self.peer = peer
        self.count = 0
        self._kind = kind
        self._reachable = {} if reachable is None else reachable
        self._said: float | None = None

    def begin(self, reason: str) -> None:
        self._reachable[self._kind] = False
        self.count += self._said is None
        if self._said is None or time.monotonic() - self._said > REMINDER_SECONDS:
            log.warning("Waiting for %s: %s", self.peer, reason)
            self._said = time.monotonic()

    def end(self) -> None:
        self._reachable[self._kind] = True
        if self._said is not None:
            log.info("Done waiting for %s.", self.peer)
            self._said = None


@contextlib.contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that SIGTERM or Ctrl-C sets. A second signal has its usual, abrupt effect."""
    stop = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    before = {s: signal.getsignal(s) for s in (signal.SIGTERM, signal.SIGINT) if in_main}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: Any) -> None:
        # The interrupted code may hold the event's lock, so another thread has to set it.
        threading.Thread(target=stop.set).start()
        restore()

    for number in before:
        signal.signal(number, handle)
    try:
        yield stop
    finally:
        restore()
