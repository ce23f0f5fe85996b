"""Waiting for a peer that is away, until it is back or a stop is asked for."""

import logging
import time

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
