"""Delivery at least once: each sink has a thread that follows the store by a cursor."""

import contextlib
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Protocol

from hdtd.events.journal import Journal
from hdtd.events.store import Store
from hdtd.messages import Message
from hdtd.metrics import Metrics

log = logging.getLogger(__name__)

OUTCOMES = ("delivered", "failed", "refused", "expired")

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.25, 5.0
_BATCH = 200


class UnreachableError(Exception):
    """A sink did not take an event, and may later. The text holds no address and no plate."""


class RefusedError(Exception):
    """A sink will never take this event."""


class Outlet(Protocol):
    """The far end of a sink."""

    def connect(self) -> None:
        """Make sure of the connection, if there is one to keep, or raise UnreachableError."""

    def send(self, message: Message, seconds_left: float) -> None:
        """Return once the event has been taken, or raise one of the two errors."""

    def close(self) -> None:
        """Say goodbye."""


class Courier:
    """Sends one sink its events in order, and tries each until it is taken, refused or expired.

    Args:
        name: The sink's. A new name starts from now.
        outlet: Where to send.
        wanted: Which events.
        seconds_left: How long an event is still good for.
        on_expiry: Told its name and each event that it could not send in that time.
    """

    def __init__(
        self,
        name: str,
        outlet: Outlet,
        wanted: Callable[[Message], bool],
        *,
        seconds_left: Callable[[Message], float],
        on_expiry: Callable[[str, Message], None],
        journal: Journal,
        metrics: Metrics,
    ) -> None:
        self.name, self.fault = name, ""
        self._outlet, self._wanted, self._seconds_left = outlet, wanted, seconds_left
        self._journal, self._store = journal, Store(journal.store.path.parent)
        self._on_expiry = on_expiry
        saved = self._store.mark(f"sink {name}")
        self._cursor = self._saved = journal.released_through if saved is None else int(saved)
        if saved is None:
            self._store.set_marks({f"sink {name}": self._cursor})
        self._outcomes = {outcome: metrics.deliveries.labels(name, outcome) for outcome in OUTCOMES}
        self._backlog = metrics.backlog.labels(name)
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def nudge(self) -> None:
        """Note that there is a new event."""
        self._news.set()

    def stop(self) -> None:
        """Ask it to send what it can at once, and end."""
        self._stopping.set()
        self._news.set()

    def join(self, deadline: float) -> None:
        """Wait for that, up to a time on the monotonic clock."""
        self._thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self) -> None:
        pause, last_round = _FIRST_RETRY_SECONDS, False
        while not last_round:
            last_round = self._stopping.is_set()
            self._news.clear()
            try:
                self._catch_up()
            except (UnreachableError, sqlite3.Error) as error:
                if str(error) != self.fault:
                    log.warning("%s: %s; trying again", self.name, error)
                self.fault = str(error)
                self._outcomes["failed"].inc()
                self._stopping.wait(pause)
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
            else:
                if self.fault:
                    log.info("%s: working again", self.name)
                self.fault, pause = "", _FIRST_RETRY_SECONDS
                self._news.wait(0 if last_round else 1)
        self._outlet.close()
        self._store.close()

    def _catch_up(self) -> None:
        try:
            self._outlet.connect()
            while batch := self._next_batch():
                if lost := self._store.last_lost(self._cursor, batch[0]["event_id"] - 1):
                    log.error("%s: events up to %d left the store unsent", self.name, lost)
                for message in batch:
                    if self._wanted(message) and self.name in message.get("only_for", [self.name]):
                        self._outcomes[self._deliver(message)].inc()
                    self._cursor = message["event_id"]
                self._save()
        finally:
            self._save()

    def _next_batch(self) -> list[Message]:
        through = self._journal.released_through
        events = [*self._store.after(self._cursor, _BATCH), *self._journal.unstored.copy()]
        due = {own["event_id"]: own for own in events if self._cursor < own["event_id"] <= through}
        return [due[number] for number in sorted(due)[:_BATCH]]

    def _deliver(self, message: Message) -> str:
        if (seconds := self._seconds_left(message)) <= 0:
            self._on_expiry(self.name, message)
            return "expired"
        try:
            self._outlet.send(message, seconds)
        except RefusedError as error:
            log.error("%s: event %d is skipped: %s", self.name, message["event_id"], error)
            return "refused"
        return "delivered"

    def _save(self) -> None:
        # The journal reports a store that fails. A cursor left behind only repeats events.
        with contextlib.suppress(sqlite3.Error):
            self._backlog.set(self._store.count_after(self._cursor))
            if self._cursor != self._saved:
                self._store.set_marks({f"sink {self.name}": self._cursor})
                self._saved = self._cursor
