"""Writes events to the store before they go out, on a thread, so that no disk holds up a frame."""

import contextlib
import fcntl
import logging
import os
import queue
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from hdtd.errors import CommandError
from hdtd.events.privacy import KEY_NAME
from hdtd.events.store import FILE_NAME, Record, Sighting, Store
from hdtd.messages import Message
from hdtd.metrics import Metrics
from hdtd.sections import StoreSection

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 1.0
_TIDY_SECONDS = 5.0
_CLOCK_TRUSTED_AFTER = 600.0
_MOST_UNSTORED = 10_000
_RESERVE_BYTES = 2**18

_Span = tuple[int, int] | None


class Journal:
    """Numbers events, stores them, and then hands them to `release`, in order.

    One that cannot be written within a second is released with `stored: false`, and is kept in
    memory for the sinks.
    """

    def __init__(
        self,
        folder: Path,
        limits: StoreSection,
        release: Callable[[Message], None],
        metrics: Metrics,
    ) -> None:
        self._lock_file, self._limits = _claim(folder), limits
        try:
            self.store = Store(folder)
        except CommandError:
            self._lock_file.close()
            raise
        self._release, self._metrics = release, metrics
        self.released_through = self.last_id = int(self.store.mark("event") or 0)
        self.unstored: deque[Message] = deque(maxlen=_MOST_UNSTORED)
        self.failing = False
        self._waiting: deque[tuple[float, Message]] = deque()
        self._turn = threading.Lock()
        self._queue: queue.SimpleQueue[Record | Sighting | None] = queue.SimpleQueue()
        # The first and last ids that could not be written, and that were never tried.
        self._gap: _Span = None
        self._given_up: _Span = None
        self._clock = _StoreClock(self.store)
        self._thread = threading.Thread(target=self._write_all, name="store", daemon=True)

    def start(self) -> None:
        """Start writing. From now on `store` belongs to the journal's thread."""
        self._thread.start()

    def next_id(self) -> int:
        """Return a new id. It is the time in microseconds, so that no later store repeats one."""
        self.last_id = max(self.last_id + 1, time.time_ns() // 1000)
        return self.last_id

    def add(self, record: Record) -> None:
        """Take an event that has its id."""
        record = replace(record, message=record.message | {"stored": True})
        with self._turn:
            self._waiting.append((time.monotonic(), record.message))
        self._enqueue(record)

    def hurry(self) -> None:
        """Release the events that a hanging disk has kept waiting."""
        with self._turn:
            while self._waiting and time.monotonic() - self._waiting[0][0] > _PATIENCE_SECONDS:
                self._metrics.unstored.inc()
                self._release_next(stored=False)

    def keep(self, sighting: Sighting) -> None:
        """Take a passage at another site."""
        self._enqueue(sighting)

    def has_released(self, number: int) -> bool:
        """Say whether every event up to an id has gone out."""
        with self._turn:
            return self.released_through >= number

    def close(self) -> None:
        """Write and release what is waiting."""
        self._queue.put(None)
        if self._thread.is_alive():
            self._thread.join(_PATIENCE_SECONDS)
        self.hurry()
        self._lock_file.close()

    def _enqueue(self, item: Record | Sighting) -> None:
        """Hand over to the thread. If the disk has hung for long, the oldest item is given up."""
        with self._turn:
            self._queue.put(item)
            oldest = self._queue.get_nowait() if self._queue.qsize() > _MOST_UNSTORED else None
            if isinstance(oldest, Record):
                self._given_up = _widened(self._given_up, number := oldest.message["event_id"])
                while self._waiting and self._waiting[0][1]["event_id"] <= number:
                    self._metrics.unstored.inc()
                    self._release_next(stored=False)

    def _write_all(self) -> None:
        with contextlib.suppress(OSError):  # the disk is full already
            self._lock_file.write(os.urandom(_RESERVE_BYTES))
        tidy_at, closing = 0.0, False
        while not closing:
            records = []
            with contextlib.suppress(queue.Empty):
                records.append(self._queue.get(timeout=max(0.0, tidy_at - time.monotonic())))
                while len(records) < 500:
                    records.append(self._queue.get_nowait())
            closing = None in records
            if batch := [record for record in records if isinstance(record, Record)]:
                self._write(batch)
            if sightings := [record for record in records if isinstance(record, Sighting)]:
                try:
                    self.store.update_sightings(sightings, time.time())
                except sqlite3.Error as error:
                    self._complain(error)
            if closing or time.monotonic() >= tidy_at:
                tidy_at = time.monotonic() + (0 if self._tidy() else _TIDY_SECONDS)
        self.store.close()

    def _write(self, batch: list[Record]) -> None:
        first, last = batch[0].message["event_id"], batch[-1].message["event_id"]
        withheld: set[int] = set()
        with self._turn:
            self._gap, self._given_up = _widened(self._gap, *self._given_up or ()), None
        try:
            withheld = self.store.add(batch, self._clock.now(), self._gap)
            self._gap, self.failing = None, False
        except sqlite3.Error as error:
            self._gap = _widened(self._gap, first, last)
            self._complain(error)
        with self._turn:
            while self._waiting and (number := self._waiting[0][1]["event_id"]) <= last:
                self._metrics.unstored.inc(self.failing)
                self._release_next(stored=not self.failing and number not in withheld)

    def _release_next(self, *, stored: bool) -> None:
        _, message = self._waiting.popleft()
        if not stored:
            message = (
                message | {"stored": False} | ({"snapshot": None} if "snapshot" in message else {})
            )
            self.unstored.append(message)
        self.released_through = message["event_id"]
        self._release(message)

    def _tidy(self) -> bool:
        limits = self._limits
        try:
            if self._gap is not None:
                self.store.add([], 0, self._gap)
                self._gap = None
            more = self.store.evict(self._clock.now() - 86400 * limits.days, 1e6 * limits.megabytes)
            self.store.update_sightings([], time.time())
            self._clock.save()
            self._metrics.store_bytes.set(self.store.size())
        except sqlite3.Error as error:
            self._complain(error)
            return False
        return more

    def _complain(self, error: sqlite3.Error) -> None:
        self._metrics.store_errors.inc()
        if not self.failing:
            log.error("the store cannot write (%s); events go out with stored: false", error)
        self.failing = True


def _widened(span: _Span, *numbers: int) -> _Span:
    ends = (*(span or ()), *numbers)
    return (min(ends), max(ends)) if ends else None


def _claim(folder: Path) -> BinaryIO:
    """Lock a state directory, and make its files private. Return the open lock file.

    That file also holds a reserve of space. It is given up here, as SQLite needs some even to open
    a store, and a daemon must start on a full disk.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = os.fdopen(os.open(folder / "daemon.lock", os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise CommandError(
            f"{folder}: another daemon keeps its state here; give each its own"
        ) from None
    lock.truncate(0)
    # A backup may have been restored with wider modes.
    for path in [*folder.glob(f"{FILE_NAME}*"), *folder.glob(KEY_NAME)]:
        if (status := path.stat()).st_uid == os.geteuid() and status.st_mode & 0o077:
            path.chmod(0o600)
    return lock


class _StoreClock:
    """The seconds by which events age. A step of the system's clock does not move it.

    The time that the daemon was stopped is added late, when a clock that was wrong at boot has
    most likely been set.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._began, self._saved_at = store, time.monotonic(), -60.0
        self._base = store.mark("clock") or 0.0
        self._origin = store.mark("clock origin") or time.time()
        self._settled = False

    def now(self) -> float:
        running = time.monotonic() - self._began
        if not self._settled and running > _CLOCK_TRUSTED_AFTER:
            self._base, self._settled = max(self._base, time.time() - running - self._origin), True
        return self._base + running

    def save(self) -> None:
        if (now := self.now()) - self._saved_at >= 60:  # spare a memory card
            origin = time.time() - now if self._settled else self._origin
            self._store.set_marks({"clock": now, "clock origin": origin})
            self._saved_at = now
