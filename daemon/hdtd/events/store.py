"""The event store: one SQLite file. A `Store` is one connection, for one thread at a time."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from hdtcore.plates.alphabet import fold
from hdtd.errors import CommandError
from hdtd.messages import Message

FORMAT_VERSION = 1
FILE_NAME = "events.db"
KINDS = ("confirmed", "ended", "access")

# `events` is narrow so that a search which no index helps can still read a million rows quickly.
# An open vehicle with no id was erased, and the rest of its events are not kept either.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (id INTEGER PRIMARY KEY, plate TEXT, time REAL, camera TEXT, kind TEXT,
                     vehicle INTEGER);
CREATE INDEX by_plate ON events (plate, id);
CREATE INDEX by_vehicle ON events (camera, vehicle);
CREATE TABLE bodies (id INTEGER PRIMARY KEY, clock REAL, body TEXT);
CREATE TABLE crops (id INTEGER PRIMARY KEY, jpeg BLOB);
CREATE TABLE open_vehicles (camera TEXT, vehicle INTEGER, id INTEGER,
                            PRIMARY KEY (camera, vehicle));
CREATE TABLE sightings (camera TEXT, plate TEXT, time REAL, key_id TEXT, until REAL);
CREATE INDEX by_expiry ON sightings (until);
CREATE TABLE gaps (last INTEGER PRIMARY KEY, first INTEGER);
CREATE TABLE marks (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_EVICTED_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Record:
    """A `vehicle` or `access` message with its `event_id`, and a crop to keep under `crop_id`."""

    message: Message
    crop_id: int | None = None
    crop: bytes | None = None


@dataclass(frozen=True, slots=True)
class Sighting:
    """A passage at another site's camera, kept for the links `until` it can no longer matter."""

    camera: str
    plate: str
    time: float
    key_id: str | None
    until: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """Which events to find. `plate` is a whole text, and `part` any part of one."""

    plate: str | None = None
    part: str | None = None
    camera: str | None = None
    kinds: Sequence[str] = ("confirmed", "ended")
    since: float | None = None
    until: float | None = None
    before: int | None = None
    limit: int | None = None


class Store:
    """Opens the store in a state directory, or makes it. Only its user can read it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = folder / FILE_NAME
        if not self.path.exists():
            self.path.touch(mode=0o600)
        try:
            self._db = sqlite3.connect(self.path, timeout=3, check_same_thread=False)
            if (version := self._one("PRAGMA user_version")) == 0:
                self._db.executescript(_SCHEMA)
            elif version != FORMAT_VERSION:
                raise CommandError(f"{self.path}: a store of format {version}, from a later hdtd")
            self._db.executescript("PRAGMA secure_delete = ON; PRAGMA mmap_size = 268435456;")
        except sqlite3.Error as error:
            raise CommandError(f"{self.path}: cannot open the event store: {error}") from error

    def close(self) -> None:
        """Close the connection."""
        self._db.close()

    def add(self, records: Sequence[Record], clock: float, gap: tuple[int, int] | None) -> set[int]:
        """Write events, and the first and last ids of any that were missed, all or nothing.

        Return the ids left out because their vehicle was erased while it was still in view.
        """
        withheld = set()
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            if gap is not None:
                db.execute("INSERT OR REPLACE INTO gaps (first, last) VALUES (?, ?)", gap)
            for record in records:
                if not self._insert(record, clock):
                    withheld.add(record.message["event_id"])
        return withheld

    def mark(self, name: str) -> float | None:
        """Return a number that was kept under a name."""
        row = self._db.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
        return None if row is None else row[0]

    def set_marks(self, marks: dict[str, float]) -> None:
        """Keep some numbers by name."""
        with self._db as db:
            db.executemany("REPLACE INTO marks VALUES (?, ?)", marks.items())

    def after(self, cursor: int, limit: int) -> list[Message]:
        """Return the events that follow an id, oldest first."""
        rows = self._db.execute(
            "SELECT body FROM bodies WHERE id > ? ORDER BY id LIMIT ?", (cursor, limit)
        )
        return [json.loads(body) for (body,) in rows]

    def count_after(self, cursor: int) -> int:
        """Return how many events follow an id."""
        return self._one("SELECT count(*) FROM events WHERE id > ?", cursor)

    def last_lost(self, cursor: int, through: float) -> int:
        """Return the last id between two whose event was evicted or never written, or 0."""
        gaps = "SELECT coalesce(max(last), 0) FROM gaps WHERE last > ? AND first <= ?"
        return self._one(gaps, cursor, through)

    def search(self, query: Query) -> Iterator[Message]:
        """Yield the events that fit, newest first."""
        tests = {
            "plate = ?": query.plate and fold(query.plate),
            "instr(plate, ?)": query.part and fold(query.part),
            "+camera = ?": query.camera,  # its index would need a sort
            "time >= ?": query.since,
            "time < ?": query.until,
            "id < ?": query.before,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        where = " AND ".join([*given, f"kind IN ({', '.join('?' * len(query.kinds))})"])
        rows = self._db.execute(
            f"SELECT (SELECT body FROM bodies WHERE bodies.id = events.id) FROM events "
            f"WHERE {where} ORDER BY id DESC LIMIT ?",
            (*given.values(), *query.kinds, -1 if query.limit is None else query.limit),
        )
        return (json.loads(body) for (body,) in rows)

    def crop(self, number: int) -> bytes | None:
        """Return a JPEG, unless it has been evicted."""
        row = self._db.execute("SELECT jpeg FROM crops WHERE id = ?", (number,)).fetchone()
        return None if row is None else bytes(row[0])

    def open_vehicles(self) -> list[tuple[Message, int | None]]:
        """Return each `confirmed` event that has no `ended`, and the id of its first `access`."""
        rows = self._db.execute(
            "SELECT body, (SELECT min(events.id) FROM events WHERE (camera, vehicle, kind) = "
            "(open.camera, open.vehicle, 'access')) "
            "FROM open_vehicles AS open JOIN bodies USING (id)"
        )
        return [(json.loads(body), access) for body, access in rows]

    def last_vehicles(self) -> dict[str, int]:
        """Return each camera's highest id of a vehicle."""
        rows = self._db.execute("SELECT name, value FROM marks WHERE name GLOB 'vehicle *'")
        return {name.removeprefix("vehicle "): int(value) for name, value in rows}

    def sightings(self) -> list[Sighting]:
        """Return those that are kept."""
        return [Sighting(*row) for row in self._db.execute("SELECT * FROM sightings")]

    def update_sightings(self, new: Sequence[Sighting], now: float) -> None:
        """Keep some more, and delete those whose time is over."""
        rows = [astuple(replace(own, plate=fold(own.plate))) for own in new]
        with self._db as db:
            db.executemany("INSERT INTO sightings VALUES (?, ?, ?, ?, ?)", rows)
            db.execute("DELETE FROM sightings WHERE until < ?", (now,))

    def erase(self, plate: str) -> int:
        """Delete every event and crop of each vehicle ever read as this plate. Return how many."""
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            found = db.execute(
                "SELECT id FROM events WHERE (camera, vehicle) IN "
                "(SELECT camera, vehicle FROM events WHERE plate = ?)",
                (fold(plate),),
            ).fetchall()
            self._delete(found)
            db.execute("DELETE FROM sightings WHERE plate = ?", (fold(plate),))
            db.executemany("UPDATE open_vehicles SET id = NULL WHERE id = ?", found)
        # Old pages linger in the log, and old keys in an index's inner pages.
        self._db.execute("VACUUM")
        if self._one("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise CommandError(
                f"{self.path}: another program is reading it; erase again after that"
            )
        return len(found)

    def evict(self, older_than: float, most_bytes: float) -> bool:
        """Delete a few of the events before a time on the store's clock, or else make room.

        Crops go before any event does. Return whether there may be more to delete.
        """
        with self._db as db:
            oldest = db.execute(
                "SELECT id, clock FROM bodies ORDER BY id LIMIT ?", (_EVICTED_AT_ONCE,)
            ).fetchall()
            doomed = [(number,) for number, clock in oldest if clock < older_than]
            crops = 0
            if not doomed and self.size() > most_bytes:
                crops = db.execute(
                    "DELETE FROM crops WHERE id IN (SELECT id FROM crops ORDER BY id LIMIT 20)"
                ).rowcount
                doomed = [] if crops else [(number,) for number, _ in oldest]
            if doomed:
                self._delete(doomed)
                db.execute("DELETE FROM open_vehicles WHERE id <= ?", doomed[-1])
                db.execute("DELETE FROM gaps WHERE last <= ?", doomed[-1])
                db.execute("INSERT INTO gaps (first, last) VALUES (0, ?)", doomed[-1])
        self._db.executescript("PRAGMA incremental_vacuum")
        return bool(doomed or crops)

    def size(self) -> int:
        """Return the bytes in use."""
        pages = self._one("PRAGMA page_count") - self._one("PRAGMA freelist_count")
        return pages * self._one("PRAGMA page_size")

    def _insert(self, record: Record, clock: float) -> bool:
        db, message = self._db, record.message
        number, camera, kind = message["event_id"], message["camera"], kind_of(message)
        vehicle = message["vehicle" if kind == "access" else "id"]
        self._raise_mark(f"vehicle {camera}", vehicle)
        self._raise_mark("event", number)
        its_row = "FROM open_vehicles WHERE (camera, vehicle) = (?, ?)"
        erased = db.execute(f"SELECT 1 {its_row} AND id IS NULL", (camera, vehicle)).fetchone()
        if kind == "confirmed":
            db.execute("REPLACE INTO open_vehicles VALUES (?, ?, ?)", (camera, vehicle, number))
        elif kind == "ended":
            db.execute(f"DELETE {its_row}", (camera, vehicle))
        if erased and kind != "confirmed":
            return False
        time = message.get("last_seen", message["published_at"])
        row = (number, fold(message["text"]), time, camera, kind, vehicle)
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)
        db.execute("INSERT INTO bodies VALUES (?, ?, ?)", (number, clock, json.dumps(message)))
        if record.crop is not None:  # without its event, nothing would ever erase or evict it
            db.execute(
                "REPLACE INTO crops SELECT id, ? FROM events WHERE id = ?",
                (record.crop, record.crop_id),
            )
        return True

    def _delete(self, numbers: list[tuple[int]]) -> None:
        for table in ("events", "bodies", "crops"):
            self._db.executemany(f"DELETE FROM {table} WHERE id = ?", numbers)

    def _raise_mark(self, name: str, value: int) -> None:
        self._db.execute(
            "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET value = max(value, ?)",
            (name, value, value),
        )

    def _one(self, statement: str, *values: float) -> int:
        return int(self._db.execute(statement, values).fetchone()[0])


def kind_of(message: Message) -> str:
    """Return "confirmed", "ended" or "access"."""
    return str(message.get("state", message["type"]))
